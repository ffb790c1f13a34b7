"""The export verb: select, arrange, write in parallel, and publish when all is written."""

import bisect
import functools
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokpipe.dataset.manifest import MANIFEST, REPORT, SHARDS, TOKENIZER, Manifest, is_dataset, load_sound_manifest
from tokpipe.dataset.reader import dataset_tokenizer
from tokpipe.errors import InputError, UsageError
from tokpipe.exports.formats import FORMATS, LLMC_LIMIT, MEGATRON_IN_FILES, DataFile, Format
from tokpipe.exports.order import Piece, arrange
from tokpipe.exports.record import FORMAT, RECORD, VERSION, read_record
from tokpipe.exports.selection import TRAIN, VAL, Census, take_census
from tokpipe.exports.writing import Stretch, Writer, Written, read_index
from tokpipe.log import counted, log
from tokpipe.settings import Resources
from tokpipe.settings.exporting import Exporting
from tokpipe.settings.fields import flag_name
from tokpipe.storage.locations import LARGEST_OBJECT, Location, Url, full_path, too_large
from tokpipe.storage.output import Output
from tokpipe.tokenizer import Tokenizer
from tokpipe.version import __version__
from tokpipe.workers.executor import map_tasks


class _Beside(NamedTuple):
    name: str
    suffix: str
    parts: list[Written]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class ExportRun:
    dataset: Location
    folder: Location
    settings: Exporting
    resources: Resources

    def run(self) -> dict[str, Any]:
        manifest = load_sound_manifest(self.dataset)
        if self.folder.resolve() in ((self.dataset / name).resolve() for name in ("", SHARDS, TOKENIZER, REPORT)):
            raise UsageError(f"{self.folder} belongs to the dataset. Give the export a folder of its own.")
        tokenizer, output = dataset_tokenizer(self.dataset, manifest), Output(self.folder)
        writer = self._writer(output, manifest, tokenizer)
        with output.working():
            kept = self._kept(output, manifest)
            record = kept or self._export(writer, manifest, tokenizer)
        self._tell(record, bool(kept))
        about = {name: record[name] for name in ("dtype", "languages")}
        splits = {split: {k: v for k, v in row.items() if k != "index"} for split, row in record["splits"].items()}
        return {"output": str(self.folder), "format": self.settings.format, "written": not kept, **about, **splits}

    @property
    def _form(self) -> Format:
        is_cut = self.settings.format == "megatron" and self.settings.file_tokens
        return MEGATRON_IN_FILES if is_cut else FORMATS[self.settings.format]

    def _recipe(self, manifest: Manifest) -> dict[str, Any]:
        own = {name: value for name, value in asdict(self.settings).items() if name != "overwrite"}
        return dict(json.loads(json.dumps(own | {"tokenizer": manifest.tokenizer["fingerprint"]})))

    def _tokenizer_name(self) -> str | None:
        named = self.settings.tokenizer_name or full_path(self.folder / TOKENIZER)
        return named if self.settings.format == "datatrove" else None

    def _kept(self, output: Output, manifest: Manifest) -> dict[str, Any] | None:
        if output.claimed() & {MANIFEST, "tokenizer.json", "report.json"} or is_dataset(self.folder):
            raise UsageError(f"{self.folder} holds another of tokpipe's results. Give the export a folder of its own.")
        output.adopt(RECORD, f'"{FORMAT}"'.encode(), [RECORD])
        output.refuse_foreign([RECORD])
        old = read_record(self.folder)
        if old is None:
            return None
        output.adopt(RECORD, f'"{FORMAT}"'.encode(), old["sizes"])
        changes = [
            f"{flag_name(name)} was {old['recipe'].get(name)!r} and is {value!r}"
            for name, value in self._recipe(manifest).items()
            if old["recipe"].get(name) != value
        ]
        if changes and not self.settings.overwrite:
            raise UsageError(
                f"{self.folder} was exported with other settings: {'; '.join(changes)}. It is unchanged. "
                "Choose another output folder, or give --overwrite to replace it."
            )
        paths = {self.folder / name: size for name, size in old["sizes"].items()}
        is_whole = all(path.is_file() and path.stat().st_size == size for path, size in paths.items())
        is_current = (old["dataset"], old["tokenizer_name"]) == (manifest.content_digest(), self._tokenizer_name())
        return old if is_whole and is_current and old["source_root"] == manifest.root and not changes else None

    def _writer(self, output: Output, manifest: Manifest, tokenizer: Tokenizer) -> Writer:
        settings, bos, eos = self.settings, manifest.recipe["bos_id"], manifest.recipe["eos_id"]
        dtype = "<u2" if tokenizer.dtype.itemsize == 2 else FORMATS[settings.format].wide
        if dtype is None:
            raise UsageError(
                f"{settings.format} holds ids up to 65,535, and {tokenizer.name}'s go up to "
                f"{tokenizer.vocab_size - 1:,}. Export as llmc, or encode with a smaller vocabulary."
            )
        if settings.format in ("llmc", "nanogpt") and bos is None and eos is None:
            raise UsageError(f"{settings.format} needs a token between documents. Encode with --eos.")
        if settings.format == "llmc" and (settings.file_tokens or 0) > LLMC_LIMIT:
            raise UsageError(f"An llmc file holds at most {LLMC_LIMIT:,} tokens. Lower --file-tokens.")
        if {"|", "\n", "\r"} & set(self._tokenizer_name() or ""):
            raise UsageError("datatrove's metadata cannot hold a name with | or a line break. Give --tokenizer-name.")
        pad_id = eos if settings.pad is None else tokenizer.token_id(settings.pad)
        if settings.format == "packed" and settings.pad != "none" and pad_id is None:
            raise UsageError(f"The last row needs padding: give --pad with a token of {tokenizer.name}, or --pad none.")
        eos_first = settings.format == "llmc" and bos is None
        pad_id = None if settings.pad == "none" else pad_id
        return Writer(output, settings.format, np.dtype(dtype), eos_first, settings.length or 1, pad_id)

    def _export(self, writer: Writer, manifest: Manifest, tokenizer: Tokenizer) -> dict[str, Any]:
        output, workers = writer.output, self.resources
        census = take_census(self.dataset, manifest, self.settings, workers)
        own = {f"{TOKENIZER}/{name}": content for name, content in tokenizer._portable_files().items()}
        output.refuse_foreign([*own, self._form.name.format(split=TRAIN, number=0)])
        staged: dict[str, Location] = {}
        splits = {split: self._export_split(split, census, writer, workers, staged) for split in (TRAIN, VAL)}
        if not splits[TRAIN]["files"]:
            raise UsageError("Nothing is left to train on. Check --only-lang, --tokens, --validation and --length.")
        staged |= {name: output.stage(content) for name, content in own.items()}
        record = {
            "format": FORMAT,
            "format_version": VERSION,
            "tokpipe": __version__,
            "recipe": self._recipe(manifest),
            "dataset": manifest.content_digest(),
            "source_root": manifest.root,
            "tokenizer_name": self._tokenizer_name(),
            "dtype": writer.dtype.name,
            "languages": census.languages(),
            "splits": splits,
            "sizes": {name: path.stat().st_size for name, path in staged.items()},
        }
        output.replace_all(staged | {RECORD: output.stage(json.dumps(record, indent=1).encode() + b"\n")})
        return record

    def _export_split(
        self, split: str, census: Census, writer: Writer, workers: Resources, staged: dict[str, Location]
    ) -> dict[str, Any]:
        """Adds its files to `staged`, by the names that they will have."""
        form, output = self._form, writer.output
        pieces = arrange(self.dataset, census, split, self.settings.shuffle, output, workers)
        total = sum(piece.tokens for piece in pieces)
        rest = total % writer.length
        padded, dropped = (0, rest) if writer.pad_id is None else (-total % writer.length, 0)
        if dropped:
            ((_, lost),) = map_tasks("Dropping the last row", _last_tokens, [_ending(pieces, dropped)], workers)
            census.subtract(split, lost)
        stretches = list(self._stretches(pieces, total - dropped, writer))
        sizes = [stretch.end - stretch.start for stretch in stretches]
        done = dict(map_tasks(f"Writing {split}", writer, stretches, workers, sizes, "tokens"))
        parts = [done[k] for k in range(len(stretches)) if done[k].tokens]
        if sum(part.tokens for part in parts) != total - dropped:
            raise InputError(f"The shards of {self.dataset} do not hold the tokens that they list. Run tokpipe verify.")

        files, besides = [], list[_Beside]()
        for number, (data, group) in enumerate(itertools.groupby(parts, lambda part: part.data)):
            name, members = form.name.format(split=split, number=number), list(group)
            files.append({"file": name, "offset": members[0].offset, "tokens": sum(part.tokens for part in members)})
            besides += (_Beside(name.rpartition(".")[0] + suffix, suffix, members) for suffix in form.beside)
            staged[name] = data
        job = functools.partial(_write_beside, writer, self._tokenizer_name() or "")
        staged |= {besides[k].name: path for k, path in sorted(map_tasks(f"Indexing {split}", job, besides, workers))}
        index = {f"index/{split}_{k:05}.arrow": part for k, part in enumerate(part for part in parts if part.documents)}
        staged |= {name: part.index_file for name, part in index.items()}
        return {
            "documents": sum(part.documents for part in parts),
            "tokens": total - dropped,
            "padded": padded,
            "dropped": dropped,
            "files": files,
            "index": [{"file": name, "offset": part.offset} for name, part in index.items()],
        }

    def _stretches(self, pieces: list[Piece], total: int, writer: Writer) -> Iterator[Stretch]:
        firsts = [0, *itertools.accumulate(piece.tokens for piece in pieces)]
        most, shared = self.settings.file_tokens or FORMATS[writer.format].file_tokens, None
        if most:  # of even sizes, since trainers stumble over a tiny last file
            rows = math.ceil(total / writer.length)
            count = math.ceil(rows / max(1, most // writer.length))
            edges = [min(total, rows * k // count * writer.length) for k in range(count + 1)] if count else []
        elif isinstance(self.folder, Path) and self.resources.executor == "local":
            edges, shared = firsts, writer.output.stage(b"")
        else:  # where workers cannot write into one file together
            edges = [0, total] if total else []
        largest = max((end - start for start, end in itertools.pairwise(edges)), default=0) * writer.dtype.itemsize
        if isinstance(self.folder, Url) and largest > LARGEST_OBJECT:
            raise too_large(self.folder, largest)
        for start, end in itertools.pairwise(edges):
            low, high = bisect.bisect_right(firsts, start) - 1, bisect.bisect_left(firsts, end)
            yield Stretch(start, end, firsts[low], pieces[low:high], shared)

    def _tell(self, record: dict[str, Any], kept: bool) -> None:
        settings = self.settings
        for split, row in record["splits"].items():
            if row["files"] or row["dropped"]:
                packing = f"; {row['padded']:,} padded, {row['dropped']:,} dropped" if settings.length else ""
                amounts = counted(row["documents"], "document"), counted(row["tokens"], "token")
                log.info("%s: %s, %s in %s%s", split, *amounts, counted(len(row["files"]), "file"), packing)
        if not record["splits"][VAL]["files"] and (settings.validation or settings.format in ("nanogpt", "llmc")):
            log.warning("There is no validation file. For one, give --validation a larger share.")
        if settings.mix and settings.shuffle is None:
            log.warning("The languages stand in the dataset's order. --shuffle SEED would interleave them.")
        hint = self._form.hint.format(folder=full_path(self.folder), dtype=record["dtype"])
        log.info("Export: %s%s. To train on it: %s", self.folder, " (up to date)" if kept else "", hint)


def _ending(pieces: list[Piece], tokens: int) -> Stretch:
    held = list(itertools.accumulate(piece.tokens for piece in reversed(pieces)))
    count = bisect.bisect_left(held, tokens) + 1
    return Stretch(held[count - 1] - tokens, held[count - 1], 0, pieces[-count:], None)


def _last_tokens(stretch: Stretch) -> list[tuple[str, int, bool]]:
    """The language of each document in a stretch, its tokens there, and whether those are all of it."""
    found, end = [], 0
    for table in (table for piece in stretch.pieces for table in piece.tables()):
        for lang, tokens in zip(table["lang"].to_pylist(), table["tokens"].to_pylist(), strict=True):
            if (end := end + tokens) > stretch.start:
                found.append((lang, min(tokens, end - stretch.start), end - tokens >= stretch.start))
    return found


def _write_beside(writer: Writer, tokenizer: str, task: _Beside) -> Location:
    def documents() -> Iterator[Any]:
        return (table for part in task.parts for table in read_index(part.index_file))

    count, tokens = sum(part.documents for part in task.parts), sum(part.tokens for part in task.parts)
    make = FORMATS[writer.format].beside[task.suffix]
    return writer.output.stage(make(DataFile(documents, count, tokens, writer.dtype, tokenizer)))
