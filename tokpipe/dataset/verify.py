"""Checking a dataset against its manifest, and on request against its source."""

import contextlib
import functools
import hashlib
import os
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tokpipe.corpus.rejected import REJECTED
from tokpipe.dataset.journal import Journal
from tokpipe.dataset.manifest import MANIFEST, SHARDS, Manifest, Shard, load_manifest
from tokpipe.dataset.reader import dataset_tokenizer, open_shard
from tokpipe.dataset.shard import flat_ids
from tokpipe.dataset.token_digest import TokenDigest
from tokpipe.errors import CheckError, InputError, TokpipeError
from tokpipe.log import counted, log
from tokpipe.settings import Resources
from tokpipe.settings.verbs import Verifying
from tokpipe.storage.locations import Location, Url, full_path, location
from tokpipe.storage.output import STATE, Output
from tokpipe.workers.executor import run_tasks
from tokpipe.workers.progress import stage
from tokpipe.workers.tasks import Link


def verify(folder: Location, settings: Verifying, workers: Resources) -> dict[str, Any]:
    """Returns a summary with every problem found. Bad shards are marked, so that the next run redoes them."""
    if not (folder / MANIFEST).exists() and (folder / STATE).exists():
        raise CheckError(f"{folder} has no {MANIFEST}, so it is not finished. Run the encode command again.")
    journal, writable = Journal(Output(folder)), isinstance(folder, Url) or os.access(folder, os.W_OK)
    try:
        load_manifest(folder)
    except InputError as error:
        raise CheckError(str(error)) from None
    # Under the lock, no run can replace a shard between reading the manifest and checking it.
    with journal.output.locked() if writable else contextlib.nullcontext():
        manifest = load_manifest(folder)
        problems = dict(_folder_problems(journal, manifest))
        shards = manifest.shards()
        with (
            stage("Verifying", sum(shard.size for shard in shards)) as advance,
            contextlib.closing(run_tasks(functools.partial(_check, folder, manifest), shards, workers, advance)) as bad,
        ):
            problems.update(bad)
        drawn: list[Shard] = []
        if settings.reencode and "tokenizer" not in problems:
            from tokpipe.dataset.reencode import comparable, differences

            source = replace(manifest, root=full_path(location(settings.source))) if settings.source else manifest
            sound = [shard for shard in comparable(source, shards) if shard.file not in problems]
            drawn = random.Random(settings.seed).sample(sound, min(settings.reencode, len(sound)))
            problems.update(differences(journal.output, source, drawn, workers))
        damaged = [shard for shard in shards if shard.file in problems]
        for shard in damaged if writable else []:
            journal.mark_damaged(shard)
    for name, problem in sorted(problems.items()):
        log.error("%s: %s", folder / name, problem)
    if damaged:
        marked = "Marked %s" if writable else "The folder is read-only. Where it is not, verify marks the %s"
        log.error(f"{marked}; running the encode command again repairs that.", counted(len(damaged), "bad shard"))
    if not problems:
        again = f", {len(drawn):,} also against the source" if drawn else ""
        log.info("Verified %s%s: no problems.", counted(len(shards), "shard"), again)
    return {"ok": not problems, "shards": len(shards), "reencoded": len(drawn), "problems": problems}


def _folder_problems(journal: Journal, manifest: Manifest) -> Iterator[tuple[str, str]]:
    folder, books = journal.output.root, manifest.books()
    if not manifest.adds_up or books.read != books.written + books.empty + books.rejected:
        yield MANIFEST, "its totals or hashes do not match its own lists. Run the encode command again."
    try:
        dataset_tokenizer(folder, manifest)
    except TokpipeError as error:
        yield "tokenizer", str(error)
    listed = {shard.name for shard in manifest.shards()}
    for name in journal.shard_files():
        if name.lower().endswith(".parquet") and name not in listed:
            yield f"{SHARDS}/{name}", "it is not in the manifest. Finish the run that wrote it, or see tokpipe gc."
    lines = 0
    with contextlib.suppress(FileNotFoundError), (folder / REJECTED).open("rb") as file:
        lines = sum(1 for _ in file)
    if lines != books.rejected:
        yield REJECTED, f"it has {counted(lines, 'line')}, not {books.rejected:,}. Run the encode command again."


def _check(folder: Location, manifest: Manifest, shard: Shard, link: Link) -> Iterator[tuple[str, str]]:
    try:
        problem = _shard_problem(folder, manifest, shard)
    except FileNotFoundError:
        problem = "it is missing"
    except InputError as error:
        problem = f"it cannot be read ({error.__context__})"
    link.advance(shard.size)
    if problem:
        yield str(shard.file), problem


def _shard_problem(folder: Location, manifest: Manifest, shard: Shard) -> str | None:
    path = folder / str(shard.file)
    if path.stat().st_size != shard.size or hashlib.sha256(path.read_bytes()).hexdigest() != shard.sha256:
        return "its size or SHA-256 is not the manifest's"
    digest, tokens, languages = TokenDigest(manifest.layout), 0, Counter[str]()
    with open_shard(folder, shard) as file:
        if not file.schema_arrow.equals(manifest.layout.schema):
            return "its columns are not a shard's"
        for group in range(file.num_row_groups):
            lists = file.column(group, "input_ids")  # by Arrow, and so not by the code that wrote it
            if problem := _id_problem(lists, manifest):
                return problem
            if not lists.value_lengths().equals(file.column(group, "tokens")):
                return "its column of token counts is wrong"
            digest.add(pa.record_batch({"input_ids": lists}))
            tokens += len(flat_ids(lists))
            languages.update(file.column(group, "lang").to_pylist())
    ends = sum(manifest.recipe[name] is not None for name in ("bos_id", "eos_id")) * shard.documents
    expected = {lang: documents for lang, (documents, *_) in shard.languages.items()}
    text_tokens = sum(row[-1] for row in shard.languages.values())
    if (
        not tokens == shard.tokens == text_tokens + ends
        or languages != expected
        or shard.records["written"] != shard.documents
    ):
        return "its documents and tokens do not add up to the manifest's totals"
    return None if digest.hex() == shard.token_digest else "its ids do not match the manifest's token digest"


def _id_problem(lists: pa.Array, manifest: Manifest) -> str | None:
    if lists.null_count or lists.flatten().null_count:
        return "it holds nulls"
    ids, bounds = flat_ids(lists), lists.offsets.to_numpy()
    if len(ids) and ids.max() >= manifest.tokenizer["vocab_size"]:
        return f"it holds the id {ids.max()}, which is past the vocabulary"
    for name, places in (("bos", bounds[:-1]), ("eos", bounds[1:] - 1)):
        token = manifest.recipe[f"{name}_id"]
        if token is not None and (not np.diff(bounds).all() or (ids[places] != token).any()):
            return f"a document lacks its {name.upper()}"
    return None
