"""Encoding some shards' text again from the source, to see that it still gives their ids."""

import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.plan import Unit
from tokpipe.corpus.scan import Block, Scan
from tokpipe.dataset.manifest import Manifest, Shard
from tokpipe.dataset.reader import dataset_tokenizer
from tokpipe.dataset.shard import TokenDigest
from tokpipe.errors import UsageError
from tokpipe.runtime.output import Output
from tokpipe.settings import Corpus
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.arrays import id_lists, slices


def differences(output: Output, manifest: Manifest, shards: list[Shard], workers: int) -> Iterator[tuple[str, str]]:
    tokenizer = dataset_tokenizer(output.root, manifest)
    tokenizer._load_kernels(manifest.recipe["allow_special"])
    limit = manifest.reader["max_document_size"]
    corpus = Corpus.pick(manifest.recipe | {"paths": manifest.root, "on_error": "skip", "max_document_size": limit})
    wanted = {Block(shard.unit, shard.block): shard for shard in shards}
    numbers = {block.unit for block in wanted}
    parts = [part for part in manifest.parts if part.unit.number in numbers]
    others = {p.unit.number: [block for block in p.shards if (p.unit.number, block) not in wanted] for p in parts}
    units = [_as_it_is_now(part.unit, manifest.root) for part in parts]
    with tempfile.TemporaryDirectory(prefix="tokpipe-") as scratch:
        job = functools.partial(_token_digest, tokenizer, manifest)
        scan = Scan(job, corpus, manifest.recipe["shard_size"], Path(scratch))
        found = dict(scan.values("Encoding again", units, workers, done=others))
    for block, shard in wanted.items():
        if found.get(block) != shard.token_digest:
            yield str(shard.file), "its source now gives other ids"


def _as_it_is_now(unit: Unit, root: str) -> Unit:
    spans = []
    for span in unit.spans:
        path = os.path.join(root, span.source.name)
        if not os.path.isfile(path):
            raise UsageError(f"The source {path} is gone. Give --source with the folder where the corpus is now.")
        now = os.stat(path)
        stop = now.st_size if span.stop == span.source.size else span.stop
        spans.append(
            span._replace(source=span.source._replace(path=path, size=now.st_size, mtime=now.st_mtime_ns), stop=stop)
        )
    return Unit(unit.number, tuple(spans))


def _token_digest(tokenizer: Tokenizer, manifest: Manifest, block: Block, batches: Iterator[Batch]) -> str:
    digest, settings = TokenDigest(), [manifest.recipe[name] for name in ("allow_special", "bos_id", "eos_id")]
    for batch in batches:
        for rows in slices(batch.text):
            digest.add(id_lists(*tokenizer._encode(batch.text[rows], *settings)))
    return digest.hex()
