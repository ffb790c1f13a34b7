"""The manifest: what was read, with which recipe, into which shards. An unfinished run's plan has the same form."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokpipe.corpus.books import Books
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, Unit
from tokpipe.errors import InputError, UsageError
from tokpipe.storage.locations import Location, join
from tokpipe.version import __version__

FORMAT, VERSION = "tokpipe-dataset", 1
MANIFEST, SHARDS, TOKENIZER, REPORT = "manifest.json", "shards", "tokenizer", "report"
TOTALS = ("documents", "bytes", "characters", "guessed", "tokens")


def shard_name(unit: int, block: int) -> str:
    return f"{unit:07d}-{block:06d}.parquet"


@dataclass(frozen=True)
class Shard:
    """One block's outcome. A block without documents has no file."""

    unit: int
    block: int
    file: str | None
    size: int
    sha256: str | None
    token_digest: str | None  # of the ids alone, so it holds across library versions
    documents: int
    tokens: int  # with BOS and EOS
    records: dict[str, int]
    languages: dict[str, list[int]]  # TOTALS, without BOS and EOS

    @property
    def name(self) -> str:
        return shard_name(self.unit, self.block)

    def __str__(self) -> str:
        return self.name


class Placed(NamedTuple):
    """A shard, and what comes before it."""

    shard: Shard
    first: int  # documents
    offset: int  # tokens
    lines_before: int  # of its source, if it is from a later part of a file

    def __str__(self) -> str:
        return self.shard.name


@dataclass(slots=True)
class Part:
    """A unit of the plan, and as much of its outcome as there is."""

    unit: Unit
    reader: dict[str, Any]  # what, beside the recipe, decided where its blocks are cut
    shards: dict[int, Shard] = field(default_factory=dict)
    blocks: int | None = None  # known, like the next two, once the unit has been read to its end
    lines: Sequence[int] = ()
    digests: Sequence[str] = ()

    @property
    def is_done(self) -> bool:
        return len(self.shards) == self.blocks


@dataclass
class Manifest:
    recipe: dict[str, Any]
    tokenizer: dict[str, Any]
    root: str
    mounts: list[str]  # folders below the root that were other disks, or links
    parts: list[Part]  # in document order
    next_unit: int  # numbers are never used twice, so a new shard never replaces one that a manifest lists
    adds_up: bool = True  # as it was stored: no block is missing, and the sums and hashes are those of its lists

    def blocks(self) -> Iterator[Shard]:
        return (part.shards[block] for part in self.parts if part.shards for block in sorted(part.shards))

    def shards(self) -> list[Shard]:
        return [shard for shard in self.blocks() if shard.file]

    def placed(self) -> Iterator[Placed]:
        first = offset = lines = 0
        for part in self.parts:
            lines = lines if part.unit.spans[0].start else 0  # a file's parts follow each other
            for shard in (shard for _, shard in sorted(part.shards.items()) if shard.file):
                yield Placed(shard, first, offset, lines)
                first, offset = first + shard.documents, offset + shard.tokens
            lines += sum(part.lines)

    def books(self) -> Books:
        books = Books()
        for shard in self.blocks():
            books.add(Books(**shard.records))  # type: ignore[arg-type]
        return books

    def languages(self) -> dict[str, dict[str, int]]:
        sums: dict[str, dict[str, int]] = {}
        for shard in self.blocks():
            for lang, values in shard.languages.items():
                row = sums.setdefault(lang, dict.fromkeys(TOTALS, 0))
                for name, value in zip(TOTALS, values, strict=True):
                    row[name] += value
        return dict(sorted(sums.items()))

    def totals(self) -> dict[str, int]:
        shards, languages = self.shards(), self.languages().values()
        return {
            "documents": sum(shard.documents for shard in shards),
            "tokens": sum(shard.tokens for shard in shards),
            "bytes": sum(row["bytes"] for row in languages),
            "shards": len(shards),
            "stored_bytes": sum(shard.size for shard in shards),
        }

    def token_digest(self) -> str:
        return _hash([shard.token_digest for shard in self.shards()])

    def ranges(self) -> Iterator[tuple[Span, int]]:
        return (pair for part in self.parts for pair in zip(part.unit.spans, part.lines, strict=True))

    def content_digest(self) -> str:
        return _hash([self.recipe, [shard.sha256 for shard in self.shards()]])

    def derived(self) -> dict[str, Any]:
        sums = {"totals": self.totals(), "records": self.books().summary()}
        return {"recipe_hash": _hash(self.recipe), **sums, "token_digest": self.token_digest()}

    def to_json(self) -> Iterator[bytes]:
        """Indented at the top, with a line for each shard and unit."""
        head = {
            "format": FORMAT,
            "format_version": VERSION,
            "tokpipe": __version__,
            "recipe": self.recipe,
            "tokenizer": self.tokenizer,
            **self.derived(),
            "root": self.root,
            "mounts": self.mounts,
            "next_unit": self.next_unit,
        }
        lists = {
            "shards": map(vars, self.shards()),
            "blocks_without_documents": (vars(shard) for shard in self.blocks() if not shard.file),
            "units": map(_unit_json, self.parts),
        }
        yield json.dumps(head, indent=2).removesuffix("\n}").encode()
        for name, rows in lists.items():
            yield f',\n  "{name}": ['.encode()
            yield from (f"{',' * bool(k)}\n    {json.dumps(row)}".encode() for k, row in enumerate(rows))
            yield b"\n  ]"
        yield b"\n}\n"


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _unit_json(part: Part) -> dict[str, Any]:
    sources, starts, stops, _ = zip(*part.unit.spans, strict=True)
    names, _, sizes, mtimes, langs = zip(*sources, strict=True)
    # Columns, since a unit can hold many thousands of files.
    spans = {"sources": names, "sizes": sizes, "mtimes": mtimes, "langs": langs, "starts": starts, "stops": stops}
    outcome = {"blocks": part.blocks, "lines": part.lines, "digests": part.digests}
    return {"unit": part.unit.number, "reader": part.reader, **spans, **outcome}


def _part(row: dict[str, Any], root: str) -> Part:
    columns = (row[name] for name in ("sources", "sizes", "mtimes", "langs", "starts", "stops"))
    spans = tuple(
        Span(Source(name, join(root, name), size, mtime, lang), start, stop)
        for name, size, mtime, lang, start, stop in zip(*columns, strict=True)
    )
    return Part(Unit(row["unit"], spans), row["reader"], {}, row["blocks"], row["lines"], row["digests"])


def is_dataset(folder: Location) -> bool:
    """Whether a folder has a manifest that tokpipe wrote."""
    try:
        with (folder / MANIFEST).open("rb") as file:
            return f'"{FORMAT}"'.encode() in file.read(200)
    except OSError:
        return False


def parse_manifest(path: Location) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError("it has another format")
        if stored["format_version"] > VERSION:
            raise UsageError(f"{path} has format version {stored['format_version']}. Upgrade tokpipe to read it.")
        parts = {row["unit"]: _part(row, stored["root"]) for row in stored["units"]}
        for shard in (Shard(**row) for row in (*stored["shards"], *stored["blocks_without_documents"])):
            if shard.file not in (None, f"{SHARDS}/{shard.name}"):
                raise ValueError(f"it lists {shard.file!r} as a shard")
            parts[shard.unit].shards[shard.block] = shard
        recipe, tokenizer, root, mounts = (stored[name] for name in ("recipe", "tokenizer", "root", "mounts"))
        manifest = Manifest(recipe, tokenizer, root, mounts, list(parts.values()), stored["next_unit"])
        whole = all(part.is_done for part in manifest.parts)
        manifest.adds_up = whole and all(stored[name] == value for name, value in manifest.derived().items())
        return manifest
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or is not tokpipe's ({error!r}). Restore it, or encode into a new folder."
        ) from None


def load_manifest(folder: Location) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise UsageError(
            f"{folder} is not a finished dataset: it has no {MANIFEST}. "
            "Check the path, or run the encode command again to finish it."
        )
    return parse_manifest(folder / MANIFEST)


def load_sound_manifest(folder: Location) -> Manifest:
    manifest = load_manifest(folder)
    if not manifest.adds_up:
        raise InputError(f"The manifest in {folder} does not add up. Run tokpipe verify.")
    return manifest
