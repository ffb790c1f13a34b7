"""The tokenizers of a job's steps: those that its file names, and those that it makes itself."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from tokpipe import verbs
from tokpipe.job.sections import Job, Section

if TYPE_CHECKING:
    from tokpipe.tokenizer import Tokenizer


class _Named(NamedTuple):
    """A tokenizer as a section names it. Two sections may give one rank file different split patterns."""

    path: str
    split: str | None


class JobTokenizers:
    """Making it loads all that the job does not make, so that a wrong path stops the job before hours of training."""

    def __init__(self, job: Job) -> None:
        self._own_folders = [os.path.abspath(step["output"]) for step in (job.train, job.prune) if step]
        self._loaded: dict[_Named, Tokenizer] = {}
        self._made: dict[str, Tokenizer] = {}  # so far, by their absolute folders
        for section in (job.prune, job.encode):
            if section:
                self._load([section["tokenizer"]], section)
        for section in (job.count, job.report):
            if section:
                self._load(section["tokenizers"], section)
        if job.vocab:
            self._load([job.vocab["tokenizer"], job.vocab["against"]], job.vocab)

    def add_made(self, folder: str, tokenizer: "Tokenizer") -> None:
        self._made[os.path.abspath(folder)] = tokenizer

    def of(self, section: Section, key: str = "tokenizer") -> "Tokenizer":
        """Return the tokenizer that a section names, or else the last that the job has made."""
        return self._find(section[key], section)

    def all_of(self, section: Section) -> list["Tokenizer"]:
        """Return the tokenizers of a section that takes several, with the same default."""
        return [self._find(path, section) for path in section["tokenizers"] or [None]]

    def _load(self, paths: Iterable[str | None], section: Section) -> None:
        others = [path for path in paths if path and os.path.abspath(path) not in self._own_folders]
        for path, tokenizer in zip(others, verbs.load_tokenizers(others, section), strict=True):
            self._loaded[_Named(path, section["split"])] = tokenizer

    def _find(self, path: str | None, section: Section) -> "Tokenizer":
        if path is None:
            return list(self._made.values())[-1]
        return self._loaded.get(_Named(path, section["split"])) or self._made[os.path.abspath(path)]
