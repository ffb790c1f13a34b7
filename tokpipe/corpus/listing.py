"""From the inputs as given to a sorted list of data files."""

import fnmatch
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tokpipe.corpus.trees import Bucket, Disk
from tokpipe.errors import InputChangedError, InputError, UsageError
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus
from tokpipe.settings.fields import format_size
from tokpipe.settings.urls import is_url, set_aside
from tokpipe.storage import compression
from tokpipe.storage.locations import full_path, join, listed_place, location
from tokpipe.storage.stores import Status

FORMATS = {
    **dict.fromkeys(("jsonl", "ndjson", "jsonlines"), "jsonl"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "arrow"),
    **dict.fromkeys(("txt", "text", "dev", "devtest"), "text"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    "json": "json",
    "csv": "csv",
}
_NOT_DATA = re.compile(
    r"\..*|~\$.*|_[^.]*|_(success|metadata|manifest|committed|started).*|.*\.(md5|sha\d+|crc|sig|asc)(sums?)?(\.txt)?"
    r"|((md5|sha\d+)(sums?)?|checksums?|manifest)(\.(txt|json|csv|tsv))?"
    r"|(dataset_infos?|dataset_dict|state|metadata|tokenizer|tokenizer_config)\.json|cache-[0-9a-f]{16}\w*\.arrow"
    r"|metadata_(dev|devtest)\.tsv",
    re.IGNORECASE | re.DOTALL,
)
_PROSE = re.compile(r"(readme([-_.][\w-]+)?|licen[cs]e(-[\w.]+)?|copying|notice|changelog|citation)(\.\w+)?", re.I)
_NOT_DATA_FOLDER = re.compile(r"\..*|_temporary|_delta_log|__pycache__|__MACOSX", re.DOTALL)
SHARD_NAME = re.compile(r"(\d{7,})-\d{6,}\.parquet")
_OUTPUT_NAME = re.compile(
    r"shards|index|(tokenizer|report|train|val).*|(curve|vocabulary)\.csv|(manifest|export)\.json|rejected\.jsonl"
)

Above = tuple[str, ...]  # the real paths of the folders that lead to one


class Source(NamedTuple):
    name: str  # the path below the inputs' common root
    path: str
    size: int
    mtime: int
    lang: str | None  # from a flag or the path

    def check_unchanged(self) -> None:
        try:
            now = listed_place(self.path).stat()
            if (now.st_size, now.st_mtime_ns) == (self.size, self.mtime):
                return
        except FileNotFoundError:
            pass
        raise InputChangedError(f"{self.path} changed while it was read. Run the command again once it is written.")


@dataclass(frozen=True)
class Listing:
    root: str
    sources: list[Source]
    passed_over: list[str]
    mounts: list[str] = field(default_factory=list)  # folders below the root that are other disks, or links

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources)


def format_of(path: str) -> str | None:
    """The format that a file's name states."""
    name = path.lower()
    if name.endswith(compression.SUFFIXES):
        name = name.rpartition(".")[0]
    return FORMATS.get(name.rpartition(".")[2]) if "." in name else None


def is_flores(path: str) -> bool:
    """Whether it is named as FLORES names its files, which have a language each and a sentence per line."""
    return ".dev" in path and re.search(r"\.dev(test)?(\.(gz|zst|bz2|xz))?$", path) is not None


def list_corpus(corpus: Corpus, quiet: bool = False) -> Listing:
    files: dict[str, Status | os.stat_result] = {}
    roots: list[str] = []
    passed: list[str] = []
    for given in (*corpus.paths, *_listed_inputs(corpus.input_list)):
        walk = _Walk(Bucket() if is_url(given) else Disk(), corpus, [])
        root, found = walk.expand(given)
        if not found:
            others = [path[len(root) + 1 :] for path in walk.passed]
            remedy = f"It holds {some(others)}. If those are data, name them or" if others else "If it should,"
            raise InputError(
                f"{given} holds no data files. {remedy} "
                + ("give --input-format." if others else "check that its disk is mounted.")
            )
        roots.append(root)
        passed += walk.passed
        files.update((path, walk.tree.status(path)) for path in found)
    if corpus.input_list:
        files.pop(full_path(location(corpus.input_list)), None)
    if not files:
        raise InputError(f"{corpus.input_list} lists no inputs. Put a file, folder or glob on each line.")
    root = _common_root(roots)
    cut = len(join(root, ""))
    sources = sorted(
        Source(_printable(path[cut:]), path, status.st_size, status.st_mtime_ns, _language(path, corpus))
        for path, status in files.items()
    )
    passed_over = sorted({_printable(path[cut:]) for path in passed if path not in files})
    mounts = _mounts(files, root) if root.startswith("/") else []
    listing = Listing(root, sources, passed_over, [path[cut:] for path in mounts])
    if not quiet:
        _describe(listing, {path: status for path, status in files.items() if isinstance(status, os.stat_result)})
    return listing


def check_unchanged(listing: Listing, corpus: Corpus) -> None:
    """On a store by listing again, which takes a request for a thousand files and not for each."""
    sources = set(listing.sources)
    if not listing.root.startswith("/"):
        sources -= set(list_corpus(corpus, quiet=True).sources)
    for source in sorted(sources):
        source.check_unchanged()


def _common_root(roots: list[str]) -> str:
    """Empty for inputs in different buckets, or in one and on a disk."""
    levels = zip(*(root.split("/") for root in roots), strict=False)
    common = [names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels)]
    if not any(map(is_url, roots)):
        return "/".join(common) or "/"
    return "/".join(common) if len(common) > 2 else ""


def _mounts(files: Iterable[str], root: str) -> list[str]:
    folders = {root}
    for path in files:
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    return sorted(path for path in folders - {root} if os.path.islink(path) or os.path.ismount(path))


def _describe(listing: Listing, files: dict[str, os.stat_result]) -> None:
    log.info("Input: %s, %s", counted(len(listing.sources), "file"), format_size(listing.size))
    if listing.passed_over:
        log.warning("Passed over as not data: %s", some(listing.passed_over, 20), extra={"notice": True})
    if empty := [source.name for source in listing.sources if not source.size]:
        log.warning("Empty files in the input: %s", some(empty))
    names = Counter((status.st_dev, status.st_ino) for status in files.values() if status.st_ino)
    if linked := [path for path, status in files.items() if names[status.st_dev, status.st_ino] > 1]:
        log.warning("Some inputs are links to one file, which is read once for each: %s", some(sorted(linked), 4))


def _printable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _listed_inputs(list_path: str | None) -> list[str]:
    if list_path is None:
        return []
    try:
        content = location(list_path).read_bytes()
    except FileNotFoundError:
        raise UsageError(f"The input list {list_path} does not exist. Check the path.") from None
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content.decode("utf-16", "replace").encode()
    lines = (os.fsdecode(line).strip() for line in content.removeprefix(b"\xef\xbb\xbf").splitlines())
    paths = (set_aside(line) for line in lines if line and not line.startswith("#"))
    return [path if is_url(path) else os.path.join(os.path.dirname(list_path), path) for path in paths]


@dataclass(frozen=True)
class _Walk:
    tree: Disk
    corpus: Corpus
    passed: list[str]

    def expand(self, given: str) -> tuple[str, list[str]]:
        """An input's own root, and its data files. A file that is named outright is data, whatever it is called."""
        if "\0" in given:
            raise UsageError(f"{given!r} is not a path. Check the input list.")
        path = full_path(location(given))
        if self.tree.is_file(path):
            if self._is_output(path):
                raise UsageError(f"{given} is tokpipe's own output. Name the corpus instead.")
            return os.path.dirname(path), [path]
        root, pattern = self.tree.split(path)
        if not pattern:
            return root, list(self._walk(root, ()))
        matches = list(self._glob(root, pattern.split("/"), ()))
        if not matches:
            raise UsageError(f"Nothing exists at {given}. Check the path, and that its disk is mounted.")
        return root, [file for match in matches for file in self._visit(*match)]

    def _glob(self, folder: str, pattern: list[str], above: Above) -> Iterator[tuple[str, bool, Above]]:
        """Unlike Python's glob, a wildcard enters only the folders that a walk would, and no link loop."""
        (first, *rest), real = pattern, self.tree.real(folder)
        if real in above:
            return
        if first == "**" and rest:
            yield from self._glob(folder, rest, above)
        for path, is_folder in self.tree.entries(folder):
            name = path.rpartition("/")[2]
            if name != first and not fnmatch.fnmatchcase(name, first):
                continue
            if not rest:
                yield path, is_folder, (*above, real)
            elif is_folder and name != first and _NOT_DATA_FOLDER.fullmatch(name):
                self.passed.append(path)
            elif is_folder:
                yield from self._glob(path, pattern if first == "**" else rest, (*above, real))

    def _walk(self, folder: str, above: Above) -> Iterator[str]:
        if (real := self.tree.real(folder)) not in above:  # or it is a link back up the tree
            for path, is_folder in self.tree.entries(folder):
                yield from self._visit(path, is_folder, (*above, real))

    def _visit(self, path: str, is_folder: bool, above: Above) -> Iterator[str]:
        name = path.rpartition("/")[2]
        if self._is_output(path):
            return
        if is_folder and not _NOT_DATA_FOLDER.fullmatch(name):
            yield from self._walk(path, above)
        elif is_folder or not _is_data(name, self.corpus):
            self.passed.append(path)
        else:
            yield path

    def _is_output(self, path: str) -> bool:
        """Whether tokpipe wrote this, directly in an output folder or one level down."""
        folder, _, name = path.rpartition("/")
        above, _, parent = folder.rpartition("/")
        if _OUTPUT_NAME.fullmatch(name) and name in self.tree.claimed(folder):
            return True
        if not _OUTPUT_NAME.fullmatch(parent):
            return False
        is_shard = parent == "shards" and SHARD_NAME.fullmatch(name)
        return ("manifest.json" if is_shard else f"{parent}/{name}") in self.tree.claimed(above)


def _is_data(name: str, corpus: Corpus) -> bool:
    named = format_of(name)
    is_prose = named in (None, "text") and _PROSE.fullmatch(name)
    return bool(corpus.input_format or named) and not is_prose and not _NOT_DATA.fullmatch(name)


def _language(path: str, corpus: Corpus) -> str | None:
    rule = corpus.lang_from_path or ("stem" if not corpus.lang and is_flores(path) else None)
    if rule is None:
        return corpus.lang
    match = re.search({"stem": r"/([^/.]+)[^/]*$", "folder": r"([^/]+)/[^/]+$"}.get(rule, rule), _printable(path))
    if not match or not match[1]:
        raise UsageError(f"--lang-from-path {rule} finds no language in {path}. Change it, or leave the file out.")
    return match[1]
