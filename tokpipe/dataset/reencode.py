"""Encoding some shards' text again from the source, to see that it still gives their ids."""

import functools
from collections.abc import Iterator

from tokpipe.corpus.batches import Batch
from tokpipe.corpus.plan import Unit
from tokpipe.corpus.scan import Block, Scan
from tokpipe.dataset.column_values import encode_documents
from tokpipe.dataset.manifest import Manifest, Shard
from tokpipe.dataset.reader import dataset_tokenizer
from tokpipe.dataset.token_digest import TokenDigest
from tokpipe.errors import UsageError
from tokpipe.log import log, some
from tokpipe.settings import Corpus, Resources
from tokpipe.storage.locations import join, listed_place
from tokpipe.storage.output import Output, for_each
from tokpipe.text.arrays import slices
from tokpipe.tokenizer import Tokenizer


def comparable(manifest: Manifest, shards: list[Shard]) -> list[Shard]:
    """The shards whose files still have their sizes. The next run sees the others' changes by itself."""
    paths = {listed_place(join(manifest.root, span.source.name)) for part in manifest.parts for span in part.unit.spans}
    sizes = dict(for_each(lambda path: (str(path), path.stat().st_size if path.is_file() else None), paths))
    changed = {
        part.unit.number: path
        for part in manifest.parts
        for span in part.unit.spans
        if sizes.get(path := join(manifest.root, span.source.name)) != span.source.size
    }
    kept = [shard for shard in shards if shard.unit not in changed]
    names = some(sorted(set(changed.values())), 3)
    if changed and not kept:
        raise UsageError(
            f"No shard can be compared, as the source is gone or has changed: {names}. "
            "Give --source with the folder where the corpus is now, or run the encode command again."
        )
    if changed:
        log.warning("Not compared, as they are gone or have changed since they were encoded: %s", names)
    return kept


def differences(
    output: Output, manifest: Manifest, shards: list[Shard], workers: Resources
) -> Iterator[tuple[str, str]]:
    tokenizer = dataset_tokenizer(output.root, manifest)
    tokenizer._load_kernels(manifest.recipe["allow_special"])
    wanted = {Block(shard.unit, shard.block): shard for shard in shards}
    numbers = {block.unit for block in wanted}
    parts = [part for part in manifest.parts if part.unit.number in numbers]
    others = {p.unit.number: [block for block in p.shards if (p.unit.number, block) not in wanted] for p in parts}
    job, found = functools.partial(_token_digest, tokenizer, manifest), dict[Block, str]()
    for limit in {part.reader["max_document_size"] for part in parts}:  # it has a say in where blocks are cut
        corpus = Corpus.pick(
            manifest.recipe | {"paths": manifest.root or "/", "on_error": "skip", "max_document_size": limit}
        )
        units = [_as_it_is_now(part.unit, manifest.root) for part in parts if part.reader["max_document_size"] == limit]
        scan = Scan(job, corpus, manifest.recipe["shard_size"], None)
        found.update(scan.values("Encoding again", units, workers, done=others))
    for block, shard in wanted.items():
        if found.get(block) != shard.token_digest:
            yield str(shard.file), "its source now gives other ids"


def _as_it_is_now(unit: Unit, root: str) -> Unit:
    spans = []
    for span in unit.spans:
        path = join(root, span.source.name)
        spans.append(span._replace(source=span.source._replace(path=path, mtime=listed_place(path).stat().st_mtime_ns)))
    return Unit(unit.number, tuple(spans))


def _token_digest(tokenizer: Tokenizer, manifest: Manifest, block: Block, batches: Iterator[Batch]) -> str:
    digest, settings = (
        TokenDigest(manifest.layout),
        [manifest.recipe[name] for name in ("allow_special", "bos_id", "eos_id")],
    )
    for batch in batches:
        for rows in slices(batch.text):
            digest.add(encode_documents(batch.rows(rows), tokenizer, manifest.recipe).token_columns(manifest.layout))
    return digest.hex()
