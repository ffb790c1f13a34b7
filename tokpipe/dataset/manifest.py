"""The manifest: what was read, with which recipe, into which shards. An unfinished run's plan has the same form."""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tokpipe.chat.stored import TEMPLATE_KEY, Templates
from tokpipe.corpus.books import Books
from tokpipe.corpus.language_total import LanguageTotal
from tokpipe.corpus.listing import Source
from tokpipe.corpus.plan import Span, Unit
from tokpipe.corpus.signs import Sign, add_signs
from tokpipe.dataset.folder import MANIFEST, SHARDS, shard_name
from tokpipe.dataset.layout import COLUMNS, KEPT_SINCE, Layout, layout_of
from tokpipe.errors import InputError, UsageError
from tokpipe.log import some
from tokpipe.settings import Corpus, Encoding
from tokpipe.settings.corpus import FIRST_RULES
from tokpipe.settings.examples import Examples
from tokpipe.settings.keeping import KEPT_TYPES, KeptField
from tokpipe.settings.recipe import Difference, Recipe, differences, with_defaults
from tokpipe.storage.files import has_format, hash_of
from tokpipe.storage.locations import Location, join
from tokpipe.storage.owners import Owner
from tokpipe.version import __version__

FORMAT = Owner.DATASET.format_name
VERSION = max(KEPT_SINCE, *(column.since for column in COLUMNS))  # the newest format version that can be read
_ID_TYPES = ("uint16", "uint32")
_RECIPE_SETTINGS = (Encoding, Examples, Corpus)
_HEAD_SIZE = 1 << 16


@dataclass(frozen=True)
class BlockResult:
    """What became of one block: a shard, or no file if it has no documents. The manifest stores these fields."""

    unit: int
    block: int
    file: str | None  # below the dataset's folder
    size: int
    sha256: str | None
    token_digest: str | None  # of the token columns alone, so it holds across library versions
    documents: int
    tokens: int  # with BOS and EOS
    records: dict[str, int]  # how many were read, written, empty and rejected: see Books
    languages: dict[str, list[int]]  # the numbers of a LanguageTotal by label, without BOS and EOS
    signs: Sequence[Sequence[Any]] = ()  # the fields of each Sign. The manifest lists these apart

    @classmethod
    def without_documents(cls, unit: int, block: int) -> "BlockResult":
        return cls(
            unit,
            block,
            file=None,
            size=0,
            sha256=None,
            token_digest=None,
            documents=0,
            tokens=0,
            records={},
            languages={},
        )

    @property
    def name(self) -> str:
        return shard_name(self.unit, self.block)

    def in_unit(self, unit: int) -> "BlockResult":
        """Return the same outcome for the block of this number in another unit."""
        return replace(self, unit=unit, file=f"{SHARDS}/{shard_name(unit, self.block)}" if self.file else None)

    def language_totals(self) -> dict[str, LanguageTotal]:
        return {lang: LanguageTotal(*numbers) for lang, numbers in self.languages.items()}

    def as_row(self) -> dict[str, Any]:
        """Return the fields that its row in the manifest has, which are those that the first release can read."""
        return {name: value for name, value in vars(self).items() if name != "signs"}

    def __str__(self) -> str:
        return self.name


Shard = BlockResult  # where it is known to have a file


class PlacedShard(NamedTuple):
    """A shard, and how much of the dataset comes before it."""

    shard: Shard
    documents_before: int
    tokens_before: int
    lines_before: int  # in its source, if it is from a later span of that

    def __str__(self) -> str:
        return self.shard.name


@dataclass(slots=True)
class PlannedUnit:
    """A unit of the input, and as much of its outcome as there is."""

    unit: Unit
    conditions: dict[str, Any]  # the versions and limits that, beside the recipe, decided where its blocks are cut
    results: dict[int, BlockResult] = field(default_factory=dict)  # by block
    # These are known once the unit has been read to its end.
    block_count: int | None = None
    lines: Sequence[int] = ()  # of each span
    digests: Sequence[str] = ()  # of each span's bytes

    @property
    def number(self) -> int:
        return self.unit.number

    @property
    def spans(self) -> tuple[Span, ...]:
        return self.unit.spans

    @property
    def is_done(self) -> bool:
        return len(self.results) == self.block_count

    def results_in_order(self) -> list[BlockResult]:
        return [self.results[block] for block in sorted(self.results)]


@dataclass
class Manifest:
    """The content of manifest.json."""

    stored_recipe: Recipe  # as it is on disk and in hashes: it lacks any setting that is newer than the dataset
    tokenizer: dict[str, Any]  # its name, fingerprint, vocab_size and dtype
    version: int  # of the format, which decides the columns
    root: str = ""  # the folder that the names of sources start from
    mounts: list[str] = field(default_factory=list)  # folders below the root that were other disks, or links
    units: list[PlannedUnit] = field(default_factory=list)  # in document order
    next_unit: int = 0  # numbers are never used twice, so a new unit never replaces a listed shard
    adds_up: bool = True  # as it was stored: no block is missing, and the sums and hashes are those of its lists
    is_from_copy: bool = False  # its own file is missing or damaged
    input_rules: int = FIRST_RULES  # which its sources are found and read under
    exclude: list[str] = field(default_factory=list)  # the patterns that its archives were read with
    kept_types: dict[str, str] = field(default_factory=dict)  # by the name of each kept column, in their order
    chat: dict[str, Any] = field(default_factory=dict)  # any chat templates, and the BOS and the EOS that they write

    @functools.cached_property
    def recipe(self) -> Recipe:
        """The settings that decide the output, with the default of each that is not stored."""
        return with_defaults(self.stored_recipe, *_RECIPE_SETTINGS)

    @functools.cached_property
    def layout(self) -> Layout:
        """The columns of this dataset's shards."""
        return layout_of(self.version, self.tokenizer["dtype"], self.recipe, self.kept_types)

    @property
    def kept_fields(self) -> list[KeptField]:
        """The fields that its kept columns come from, with their types."""
        fields = map(KeptField.parse, self.recipe["keep"])
        return [kept._replace(type=self.kept_types[kept.name], is_inferred=not kept.type) for kept in fields]

    @property
    def has_mask(self) -> bool:
        """Whether its documents are examples, with a loss mask."""
        return bool(self.recipe["loss"])

    @property
    def templates(self) -> Templates:
        return Templates(self.chat.get("sources", {}), self.chat.get("variables", {}))

    @property
    def is_done(self) -> bool:
        """Whether every unit has been read to its end, and every block of it is finished."""
        return all(planned.is_done for planned in self.units)

    def is_made_like(self, wanted: "Manifest") -> bool:
        """Return whether `wanted` has the same recipe and input rules, so that it can keep this one's shards."""
        return self.input_rules == wanted.input_rules and not self.recipe_differences(wanted)

    def recipe_differences(self, wanted: "Manifest") -> list[Difference]:
        """List the settings that have another value in `wanted`. One that is not stored counts as its default."""
        return differences(self.stored_recipe, wanted.stored_recipe, *_RECIPE_SETTINGS)

    def block_results(self) -> Iterator[BlockResult]:
        """Yield what became of each finished block, in document order, whether or not it has a file."""
        for planned in self.units:
            if planned.results:
                yield from planned.results_in_order()

    def shards(self) -> list[Shard]:
        """Return the blocks that have a file, in document order."""
        return [result for result in self.block_results() if result.file]

    def placed_shards(self) -> Iterator[PlacedShard]:
        documents = tokens = lines = 0
        for planned in self.units:
            if planned.spans[0].start == 0:  # otherwise it goes on with the source of the unit before
                lines = 0
            for result in planned.results_in_order():
                if result.file:
                    yield PlacedShard(result, documents, tokens, lines)
                    documents += result.documents
                    tokens += result.tokens
            lines += sum(planned.lines)

    def sources(self) -> list[Source]:
        """Return each source once, in order."""
        return [span.source for planned in self.units for span in planned.spans if not span.start]

    def source_names(self) -> set[str]:
        return {span.source.name for planned in self.units for span in planned.spans}

    def span_lines(self) -> Iterator[tuple[Span, int]]:
        """Yield each span with its number of lines."""
        for planned in self.units:
            yield from zip(planned.spans, planned.lines, strict=True)

    def books(self) -> Books:
        """Return the counts of records, summed over all blocks."""
        books = Books()
        for result in self.block_results():
            books.add(Books(**result.records))  # type: ignore[arg-type]
            add_signs(books.signs, map(Sign._make, result.signs))
        return books

    def languages(self) -> dict[str, dict[str, int]]:
        """Return each language's total as a dict, sorted by label."""
        sums: dict[str, LanguageTotal] = {}
        for result in self.block_results():
            for lang, total in result.language_totals().items():
                sums[lang] = sums.get(lang, LanguageTotal()).plus(total)
        return {lang: sums[lang]._asdict() for lang in sorted(sums)}

    def totals(self) -> dict[str, int]:
        shards = self.shards()
        return {
            "documents": sum(shard.documents for shard in shards),
            "tokens": sum(shard.tokens for shard in shards),
            "bytes": sum(total.bytes for result in self.block_results() for total in result.language_totals().values()),
            "shards": len(shards),
            "stored_bytes": sum(shard.size for shard in shards),
        }

    def token_digest(self) -> str:
        """Return a hash of all the tokens, which is the same across library versions."""
        return hash_of([shard.token_digest for shard in self.shards()])

    def content_digest(self) -> str:
        """Return a hash of the recipe and the shards' bytes, by which a report or an export knows its dataset."""
        return hash_of([self.stored_recipe, [shard.sha256 for shard in self.shards()]])

    def to_json(self) -> Iterator[bytes]:
        """Yield the file's content: indented at the top, and then with a line for each shard and unit."""
        head = {
            "format": FORMAT,
            "format_version": self.version,
            "tokpipe": __version__,
            "recipe": self.stored_recipe,
            "tokenizer": self.tokenizer,
            **_sums_and_hashes(self),
            "root": self.root,
            "mounts": self.mounts,
            "next_unit": self.next_unit,
        }
        if self.input_rules != FIRST_RULES:
            head["input_rules"] = self.input_rules
        if self.exclude:
            head["exclude"] = self.exclude
        if self.kept_types:
            head["kept"] = self.kept_types
        if self.chat:
            head["chat"] = self.chat
        yield json.dumps(head, indent=2).removesuffix("\n}").encode()
        yield from _json_list("shards", map(BlockResult.as_row, self.shards()))
        without_file = (result for result in self.block_results() if not result.file)
        yield from _json_list("blocks_without_documents", map(BlockResult.as_row, without_file))
        if with_signs := [result for result in self.block_results() if result.signs]:
            rows = ({"unit": result.unit, "block": result.block, "signs": result.signs} for result in with_signs)
            yield from _json_list("signs", rows)
        yield from _json_list("units", map(_unit_to_json, self.units))
        yield b"\n}\n"


def is_dataset(folder: Location) -> bool:
    """Return whether a folder has a manifest that tokpipe wrote."""
    return has_format(folder / MANIFEST, FORMAT)


def load_manifest(folder: Location) -> Manifest:
    """Read the manifest of a finished dataset."""
    if not (folder / MANIFEST).is_file():
        if (folder / Owner.EXPORT.json_file).is_file():
            raise UsageError(f"{folder} is an export, and this needs a dataset. Name the one that it was made from.")
        if isinstance(folder, Path) and (inside := sorted(str(path.parent) for path in folder.glob(f"*/{MANIFEST}"))):
            raise UsageError(f"{folder} is no dataset, but holds some: {some(inside, 3)}. Name those.")
        raise UsageError(
            f"{folder} is not a finished dataset: it has no {MANIFEST}. "
            "Check the path, or run the encode command again to finish it."
        )
    return parse_manifest(folder / MANIFEST)


def load_sound_manifest(folder: Location) -> Manifest:
    """Read the manifest of a finished dataset, and refuse one that does not add up."""
    manifest = load_manifest(folder)
    if not manifest.adds_up:
        raise InputError(f"The manifest in {folder} does not add up. Run tokpipe verify.")
    return manifest


def parse_manifest(path: Location) -> Manifest:
    """Read a file that holds a manifest or a plan."""
    return manifest_from(path.read_bytes(), path)


def manifest_from(content: bytes, path: Location) -> Manifest:
    """Parse the content of a manifest or a plan, which is called `path` in errors."""
    try:
        stored = json.loads(content)
        if stored["format"] != FORMAT:
            raise ValueError("it has another format")
        if stored["format_version"] > VERSION:
            raise UsageError(f"{path} has format version {stored['format_version']}. Upgrade tokpipe to read it.")
        return _manifest_from_json(stored)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not tokpipe's ({type(error).__name__}: {error}). "
            "Restore it, or run the encode command again."
        ) from None


def states_input_rules(path: Location, input_rules: int) -> bool:
    """Return whether the head of a manifest or a plan has these input rules. The rest of it can have gigabytes."""
    with path.open("rb") as file:
        return f'"input_rules": {input_rules},'.encode() in file.read(_HEAD_SIZE)


def _manifest_from_json(stored: dict[str, Any]) -> Manifest:
    if stored["format_version"] < 1:
        raise ValueError("its format version is below 1")
    if stored["tokenizer"]["dtype"] not in _ID_TYPES:
        raise ValueError("its ids have an unknown type")
    units = {row["unit"]: _unit_from_json(row, stored["root"]) for row in stored["units"]}
    signs = {(row["unit"], row["block"]): row["signs"] for row in stored.get("signs", [])}
    for row in [*stored["shards"], *stored["blocks_without_documents"]]:
        result = BlockResult(**row, signs=signs.get((row["unit"], row["block"]), ()))
        if result.file not in (None, f"{SHARDS}/{result.name}"):
            raise ValueError(f"it lists {result.file!r} as a shard")
        units[result.unit].results[result.block] = result
    manifest = Manifest(
        stored_recipe=stored["recipe"],
        tokenizer=stored["tokenizer"],
        root=stored["root"],
        mounts=stored["mounts"],
        units=list(units.values()),
        next_unit=stored["next_unit"],
        version=stored["format_version"],
        input_rules=stored.get("input_rules", FIRST_RULES),
        exclude=stored.get("exclude", []),
        kept_types=stored.get("kept", {}),
        chat=stored.get("chat", {}),
    )
    if not all(kept.type in KEPT_TYPES for kept in manifest.kept_fields):
        raise ValueError("a kept column has an unknown type")
    if manifest.stored_recipe.get(TEMPLATE_KEY) != manifest.templates.digest:
        raise ValueError("its chat template is not that of its recipe")
    if manifest.input_rules < FIRST_RULES or (manifest.input_rules == FIRST_RULES and manifest.version >= KEPT_SINCE):
        raise ValueError("its input rules are older than its format")
    _check_units(manifest)
    manifest.adds_up = _adds_up(manifest, stored)
    return manifest


def _check_units(manifest: Manifest) -> None:
    """Raise ValueError for damage that no stored hash shows, and by which a rerun would lose documents."""
    spans = [span for planned in manifest.units for span in planned.spans]
    for before, span, after in zip([None, *spans], spans, [*spans[1:], None], strict=False):
        starts_right = not span.start or (before and (before.source, before.stop) == (span.source, span.start))
        ends_right = span.stop == span.source.size or (
            after and (after.source, after.start) == (span.source, span.stop)
        )
        if not (starts_right and ends_right):
            raise ValueError(f"it lacks a part of {span.source.name}")
    for planned in manifest.units:
        lengths = {len(planned.lines), len(planned.digests)}
        if planned.number >= manifest.next_unit or "max_document_size" not in planned.conditions:
            raise ValueError(f"unit {planned.number} is garbled")
        if lengths != {0 if planned.block_count is None else len(planned.spans)}:
            raise ValueError(f"unit {planned.number} does not describe each of its files")
    for records in (result.records for result in manifest.block_results()):
        if records["read"] != records["written"] + records["empty"] + records["rejected"] or records["longest"] < 0:
            raise ValueError("a shard's records do not add up")


def _adds_up(manifest: Manifest, stored: dict[str, Any]) -> bool:
    if not manifest.is_done:
        return False
    return all(stored[name] == value for name, value in _sums_and_hashes(manifest).items())


def _sums_and_hashes(manifest: Manifest) -> dict[str, Any]:
    """Return the stored values that follow from the rest."""
    return {
        "recipe_hash": hash_of(manifest.stored_recipe),
        "totals": manifest.totals(),
        "records": manifest.books().summary(),
        "token_digest": manifest.token_digest(),
    }


def _unit_to_json(planned: PlannedUnit) -> dict[str, Any]:
    """Return a unit with its spans as columns, since it can hold many thousands of files."""
    sources = [span.source for span in planned.spans]
    return {
        "unit": planned.number,
        "reader": planned.conditions,  # their name in the stored format
        "sources": [source.name for source in sources],
        "sizes": [source.size for source in sources],
        "mtimes": [source.mtime for source in sources],
        "langs": [source.lang for source in sources],
        "starts": [span.start for span in planned.spans],
        "stops": [span.stop for span in planned.spans],
        "blocks": planned.block_count,
        "lines": planned.lines,
        "digests": planned.digests,
    }


def _unit_from_json(row: dict[str, Any], root: str) -> PlannedUnit:
    columns = [row[key] for key in ("sources", "sizes", "mtimes", "langs", "starts", "stops")]
    spans = tuple(
        Span(Source(name, join(root, name), size, mtime, lang), start, stop)
        for name, size, mtime, lang, start, stop in zip(*columns, strict=True)
    )
    unit = Unit(row["unit"], spans)
    return PlannedUnit(unit, row["reader"], block_count=row["blocks"], lines=row["lines"], digests=row["digests"])


def _json_list(key: str, rows: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """Yield one more member of the manifest's JSON object: a list with a row on each line."""
    yield f',\n  "{key}": ['.encode()
    separator = ""
    for row in rows:
        yield f"{separator}\n    {json.dumps(row)}".encode()
        separator = ","
    yield b"\n  ]"
