"""From the inputs as given to a sorted list of data files."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tokpipe.corpus.file_names import language_of, printable
from tokpipe.corpus.trees import FileStatus
from tokpipe.corpus.walking import expand_input
from tokpipe.errors import InputChangedError, InputError, UsageError
from tokpipe.log import counted, log, some
from tokpipe.settings import Corpus
from tokpipe.settings.sizes import format_size
from tokpipe.settings.urls import hide_credentials, is_url
from tokpipe.storage.locations import full_path, join, listed_place, location
from tokpipe.text.decoding import file_as_utf8, without_utf8_mark


class Source(NamedTuple):
    """An input file, as it was when it was listed."""

    name: str  # the path below the inputs' common root
    path: str
    size: int
    mtime: int  # in nanoseconds
    lang: str | None  # from a flag or the path

    def check_unchanged(self) -> None:
        """Raise InputChangedError if the file is gone, or has another size or time."""
        try:
            now = listed_place(self.path).stat()
            is_unchanged = now.st_size == self.size and now.st_mtime_ns == self.mtime
        except FileNotFoundError:
            is_unchanged = False
        if not is_unchanged:
            raise InputChangedError(self.path)


@dataclass(frozen=True)
class Listing:
    """The files of a corpus. All names are relative to the root."""

    root: str
    sources: list[Source]
    passed_over: list[str]  # files and folders that were found, and are not data
    mounts: list[str] = field(default_factory=list)  # folders that are other disks, or links

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources)


def list_corpus(corpus: Corpus, quiet: bool = False) -> Listing:
    """Find a corpus's data files. Unless `quiet`, log their size and anything odd about them."""
    files: dict[str, FileStatus] = {}
    roots = []
    passed_over = []
    for given in [*corpus.paths, *_read_input_list(corpus.input_list)]:
        found = expand_input(given, corpus)
        files.update(found.files)
        roots.append(found.root)
        passed_over += found.passed_over
    if corpus.input_list:
        files.pop(full_path(location(corpus.input_list)), None)
    if not files:
        raise InputError(f"{corpus.input_list} lists no inputs. Put a file, folder or glob on each line.")
    listing = _make_listing(_common_root(roots), files, passed_over, corpus)
    if not quiet:
        _log_listing(listing)
        _warn_of_links(files)
    return listing


def check_unchanged(listing: Listing, corpus: Corpus) -> None:
    """Raise InputChangedError if any source has changed since it was listed."""
    in_doubt = set(listing.sources)
    if not _is_on_disk(listing.root):
        # Listing a store again takes a request for a thousand files, and not one for each.
        in_doubt -= set(list_corpus(corpus, quiet=True).sources)
    for source in sorted(in_doubt):
        source.check_unchanged()


def _read_input_list(list_path: str | None) -> list[str]:
    """Return the inputs that the file of --input-list names. Paths in it are relative to its folder."""
    if list_path is None:
        return []
    try:
        content = location(list_path).read_bytes()
    except FileNotFoundError:
        raise UsageError(f"The input list {list_path} does not exist. Check the path.") from None
    content = without_utf8_mark(file_as_utf8(content))  # a list that was converted to UTF-16 can have two marks
    inputs = []
    for raw_line in content.splitlines():
        line = os.fsdecode(raw_line).strip()  # a file's name need not be UTF-8
        if line and not line.startswith("#"):
            path = hide_credentials(line)
            inputs.append(path if is_url(path) else os.path.join(os.path.dirname(list_path), path))
    return inputs


def _common_root(roots: list[str]) -> str:
    """Return the deepest folder that holds all the roots: "" if they are in two buckets, or in one and on a disk."""
    common = []
    for names in zip(*(root.split("/") for root in roots), strict=False):
        if len(set(names)) > 1:
            break
        common.append(names[0])
    if not any(map(is_url, roots)):
        return "/".join(common) or "/"
    includes_bucket = len(common) > 2  # the names start with "s3:", "" and the bucket
    return "/".join(common) if includes_bucket else ""


def _is_on_disk(root: str) -> bool:
    return root.startswith("/")


def _make_listing(root: str, files: Mapping[str, FileStatus], passed_over: list[str], corpus: Corpus) -> Listing:
    """Return the listing of these full paths, naming each by its path below the root."""
    name_start = len(join(root, ""))
    sources = [
        Source(printable(path[name_start:]), path, status.st_size, status.st_mtime_ns, language_of(path, corpus))
        for path, status in files.items()
    ]
    # One input can name a file that another passes over.
    unread = {printable(path[name_start:]) for path in passed_over if path not in files}
    mounts = _find_mounts(files, root) if _is_on_disk(root) else []
    return Listing(root, sorted(sources), sorted(unread), [path[name_start:] for path in mounts])


def _find_mounts(paths: Iterable[str], root: str) -> list[str]:
    """Return the folders between the root and the files that are links or mount points."""
    folders = {root}
    for path in paths:
        folder = os.path.dirname(path)
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    folders.remove(root)
    return sorted(folder for folder in folders if os.path.islink(folder) or os.path.ismount(folder))


def _log_listing(listing: Listing) -> None:
    log.info("Input: %s, %s", counted(len(listing.sources), "file"), format_size(listing.size))
    if listing.passed_over:
        log.warning("Passed over as not data: %s", some(listing.passed_over, 20), extra={"notice": True})
    empty = [source.name for source in listing.sources if not source.size]
    if empty:
        log.warning("Empty files in the input: %s", some(empty))


def _warn_of_links(files: Mapping[str, FileStatus]) -> None:
    """Warn if several paths lead to the same file on a disk."""
    inodes = {
        path: (status.st_dev, status.st_ino)
        for path, status in files.items()
        if isinstance(status, os.stat_result) and status.st_ino  # some file systems number no files
    }
    path_counts = Counter(inodes.values())
    linked = sorted(path for path, inode in inodes.items() if path_counts[inode] > 1)
    if linked:
        log.warning("Some inputs are links to one file, which is read once for each: %s", some(linked, 4))
