"""Finding the data files of one input: a file, a folder or a glob."""

import fnmatch
import os
from collections.abc import Iterator
from typing import NamedTuple

from tokpipe.corpus.file_names import OUTPUT_NAME, SHARD_NAME, is_data_file, is_data_folder
from tokpipe.corpus.trees import BucketTree, Child, DiskTree, FileStatus, Tree
from tokpipe.errors import InputError, UsageError
from tokpipe.log import some
from tokpipe.settings import Corpus
from tokpipe.settings.urls import is_url
from tokpipe.storage.locations import full_path, location

# The real paths of the folders that led to a place. A folder that is among its own is a link back up the tree.
Ancestors = tuple[str, ...]


class ExpandedInput(NamedTuple):
    """What one input holds, by full path."""

    root: str  # the folder in which the search started
    files: dict[str, FileStatus]
    passed_over: list[str]  # files and folders that are not data


def expand_input(given: str, corpus: Corpus) -> ExpandedInput:
    """Return the data files of an input, which must have some. A file that is named outright is always data."""
    if "\0" in given:
        raise UsageError(f"{given!r} is not a path. Check the input list.")
    tree = BucketTree() if is_url(given) else DiskTree()
    path = full_path(location(given))
    if tree.is_file(path):
        if _is_output(tree, path):
            raise UsageError(f"{given} is tokpipe's own output. Name the corpus instead.")
        return ExpandedInput(os.path.dirname(path), {path: tree.status(path)}, [])

    root, pattern = tree.start_search(path)
    walk = _Walk(tree, corpus)
    if pattern:
        matches = list(walk.glob(root, pattern.split("/"), ancestors=()))
        if not matches:
            raise UsageError(f"Nothing exists at {given}. Check the path, and that its disk is mounted.")
        found = [file for child, ancestors in matches for file in walk.visit(child, ancestors)]
    else:
        found = list(walk.files_in(root, ancestors=()))
    if not found:
        raise _no_data_files(given, root, walk.passed_over)
    return ExpandedInput(root, {file: tree.status(file) for file in found}, walk.passed_over)


def _no_data_files(given: str, root: str, passed_over: list[str]) -> InputError:
    if not passed_over:
        return InputError(f"{given} holds no data files. If it should, check that its disk is mounted.")
    names = [path[len(root) + 1 :] for path in passed_over]
    return InputError(
        f"{given} holds no data files. It holds {some(names)}. If those are data, name them or give --input-format."
    )


class _Walk:
    """A search of a tree for data files, which notes what it passes over."""

    def __init__(self, tree: Tree, corpus: Corpus) -> None:
        self._tree = tree
        self._corpus = corpus
        self.passed_over: list[str] = []

    def files_in(self, folder: str, ancestors: Ancestors) -> Iterator[str]:
        """Yield the data files at any depth below a folder."""
        real_path = self._tree.real_path(folder)
        if real_path in ancestors:
            return
        ancestors = (*ancestors, real_path)
        for child in self._tree.children(folder):
            yield from self.visit(child, ancestors)

    def visit(self, child: Child, ancestors: Ancestors) -> Iterator[str]:
        """Yield a file if it is data, or the data files below a folder."""
        if _is_output(self._tree, child.path):
            return
        if child.is_folder and is_data_folder(child.name):
            yield from self.files_in(child.path, ancestors)
        elif not child.is_folder and is_data_file(child.name, self._corpus):
            yield child.path
        else:
            self.passed_over.append(child.path)

    def glob(self, folder: str, pattern: list[str], ancestors: Ancestors) -> Iterator[tuple[Child, Ancestors]]:
        """Yield the files and folders that match a pattern, which has an item for each level.

        Unlike in Python's glob, a wildcard enters only the folders that `files_in` would, and no loop of links.
        """
        real_path = self._tree.real_path(folder)
        if real_path in ancestors:
            return
        wanted, *deeper = pattern
        if wanted == "**" and deeper:  # it may stand for no folder at all
            yield from self.glob(folder, deeper, ancestors)
        pattern_below = pattern if wanted == "**" else deeper
        ancestors = (*ancestors, real_path)
        for child in self._matching_children(folder, wanted):
            if not deeper:
                yield child, ancestors
            elif not child.is_folder:
                continue
            elif child.name == wanted or is_data_folder(child.name):
                yield from self.glob(child.path, pattern_below, ancestors)
            else:
                self.passed_over.append(child.path)

    def _matching_children(self, folder: str, wanted: str) -> Iterator[Child]:
        for child in self._tree.children(folder):
            name = child.name
            if name == wanted or fnmatch.fnmatchcase(name, wanted):  # a name with a [ need not match itself
                yield child


def _is_output(tree: Tree, path: str) -> bool:
    """Return whether tokpipe wrote this, directly in an output folder or one level down."""
    folder, _, name = path.rpartition("/")
    if OUTPUT_NAME.fullmatch(name) and name in tree.outputs_in(folder):
        return True
    outer_folder, _, folder_name = folder.rpartition("/")
    if not OUTPUT_NAME.fullmatch(folder_name):
        return False
    if folder_name == "shards" and SHARD_NAME.fullmatch(name):  # the manifest stands for all its shards
        return "manifest.json" in tree.outputs_in(outer_folder)
    return f"{folder_name}/{name}" in tree.outputs_in(outer_folder)
