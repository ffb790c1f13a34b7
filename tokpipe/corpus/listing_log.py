"""Logging what a listing holds, and warning of files that its user surely did not mean to read, or to leave out."""

import contextlib
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from tokpipe.corpus.file_names import Role, role_of
from tokpipe.corpus.formats.table import format_by_extension, is_named_archive, without_compression
from tokpipe.corpus.held_out import held_out_warning
from tokpipe.corpus.listing import Listing, Source, list_corpus
from tokpipe.corpus.passed_over import Amount, is_most
from tokpipe.errors import TokpipeError
from tokpipe.log import about, counted, log, some
from tokpipe.settings import Corpus
from tokpipe.settings.corpus import Corpora
from tokpipe.settings.sizes import format_size

# What browsers and file managers add to a copy's name, and the Hub to that of an upload.
_COPY_MARK = re.compile(r"( \(\d+\)|( -)? [Cc]opy( \d+)?|-[0-9a-f]{16})(?=\.|$)")
_MOST_COMPARED = 5  # groups of files, and archives
_MOST_ACROSS_FOLDERS = 20_000  # files


def list_and_log(corpus: Corpus) -> Listing:
    """Find a corpus's data files, and log their size and anything odd about them."""
    listing = list_corpus(corpus)
    log.info("Input: %s, %s", counted(len(listing.sources), "file"), format_size(listing.size))
    if listing.excluded:
        log.info("Excluded: %s", some(listing.excluded))
    if listing.passed_over:
        log.warning("Passed over as not data: %s", some(listing.passed_over, 20), extra={"notice": True})
    for warning in _warnings(listing, corpus):
        log.warning("%s", warning)
    return listing


def list_each(corpora: Corpora) -> dict[str, Listing]:
    listings = {}
    for name, corpus in corpora.items():
        with about(name):
            listings[name] = list_and_log(corpus)
    return listings


def _warnings(listing: Listing, corpus: Corpus) -> Iterator[str]:
    names = [source.name for source in listing.sources]
    if empty := [source.name for source in listing.sources if not source.size]:
        yield f"Empty files in the input: {some(empty)}"
    if listing.linked:
        yield f"Some inputs are links to one file, which is read once for each: {some(listing.linked, 4)}"
    elif twins := _find_twins(listing, corpus):
        yield _twins_warning(twins)
    if listing.unused_patterns and not listing.has_archives:
        yield f"--exclude matches nothing with {some(list(map(repr, listing.unused_patterns)))}. Check the pattern."
    if is_most(Amount(len(listing.unknown), sum(listing.unknown.values())), Amount(len(names), listing.size)):
        yield _mostly_passed_over(listing)
    if held_out := held_out_warning(names):
        yield held_out
    if side_files := _side_files_among_records(names, corpus):
        yield f"These are read as documents, since they are named: {some(side_files, 4)}. --exclude leaves them out."


def _mostly_passed_over(listing: Listing) -> str:
    extensions = Counter(os.path.splitext(name)[1] for name in listing.unknown)
    ((commonest, _),) = extensions.most_common(1)
    glob = shlex.quote(f"FOLDER/**/*{commonest}")
    return (
        f"Most of the input is passed over, as the names tell no format: {some(sorted(listing.unknown), 3)}. "
        f"Only {counted(len(listing.sources), 'file')} will be read. To read the others, name them with a glob "
        f"such as {glob}, or give --input-format."
    )


def _side_files_among_records(names: list[str], corpus: Corpus) -> list[str]:
    """Return the READMEs and the like that a shell's * has put among files of records."""
    if len(names) == 1 or len(corpus.paths) == 1:
        return []
    loose = [name for name in names if not _holds_records(name)]
    if len(loose) == len(names):
        return []
    return [name for name in loose if role_of(os.path.basename(name), corpus) in (Role.ABOUT, Role.SIDE)]


def _holds_records(name: str) -> bool:
    named = format_by_extension(name)
    return is_named_archive(name) or (named is not None and not named.is_plain_text)


# The same data twice: compressed and not, in two formats, or packed and unpacked.


def _find_twins(listing: Listing, corpus: Corpus) -> list[tuple[str, str]]:
    """Return pairs of files whose names suggest the same data, and that do start with the same document."""
    by_stem: dict[str, list[Source]] = defaultdict(list)
    archives = []
    for source in listing.sources:
        if is_named_archive(source.name):
            archives.append(source)
        by_stem[_stem(source.name)].append(source)
    groups = [group for group in by_stem.values() if len(group) > 1] + _alike_across_folders(listing.sources)
    twins = []
    for first, *others in groups[:_MOST_COMPARED]:
        twins += _twins_of(first, others, corpus)
    for archive in archives[:_MOST_COMPARED] if len(archives) < len(listing.sources) else []:
        twins += _twins_of(archive, _named_as_first_member(archive, listing, corpus), corpus)
    return list({frozenset(pair): pair for pair in twins}.values())


def _alike_across_folders(sources: list[Source]) -> list[list[Source]]:
    """Return pairs of files of records with one stem, in two folders. They differ in format, or have the same size."""
    firsts: dict[str, Source] = {}
    pairs = []
    for source in sources[:_MOST_ACROSS_FOLDERS]:
        file_name = os.path.basename(source.name)
        first = firsts.setdefault(_stem(file_name), source)
        is_elsewhere = os.path.dirname(first.name) != os.path.dirname(source.name)
        is_alike = os.path.basename(first.name) != file_name or first.size == source.size
        if is_elsewhere and is_alike and _holds_records(file_name):
            pairs.append([first, source])
    return pairs


def _stem(name: str) -> str:
    name = _COPY_MARK.sub("", name)
    has_format = format_by_extension(name) or is_named_archive(name)
    name = without_compression(name)
    return name.rpartition(".")[0] if has_format else name


def _twins_of(source: Source, others: list[Source], corpus: Corpus) -> list[tuple[str, str]]:
    first = _first_document(source, corpus) if others else None
    if first is None:
        return []
    twins = []
    for other in others[:_MOST_COMPARED]:
        found = _first_document(other, corpus)
        if found is not None and found[1] == first[1]:
            twins.append((source.name, other.name))
    return twins


def _named_as_first_member(archive: Source, listing: Listing, corpus: Corpus) -> list[Source]:
    first = _first_document(archive, corpus)
    if first is None:
        return []
    member = os.path.basename(first[0])
    return [source for source in listing.sources if os.path.basename(source.name) == member]


def _first_document(source: Source, corpus: Corpus) -> tuple[str, str] | None:
    """Return the name of the file or member that a source's first document is in, and its text."""
    from tokpipe.corpus.first_look import first_batch  # which loads kernels, and most listings never get here

    with contextlib.suppress(TokpipeError):  # the run itself says what is wrong with the file
        if batch := first_batch(source, corpus):
            return batch.source[0].as_py(), batch.text[0].as_py()
    return None


def _twins_warning(twins: list[tuple[str, str]]) -> str:
    pairs = some([f"{first} and {second}" for first, second in twins], 2)
    return (
        f"These seem to hold the same documents, which are then read twice: {pairs}. "
        "Leave one of each out with --exclude."
    )
