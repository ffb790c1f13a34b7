"""What a job is made of."""

import os
from dataclasses import dataclass
from typing import Any

from tokpipe import verbs
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.corpus import UNNAMED
from tokpipe.settings.entries import VocabPaths
from tokpipe.settings.examples import Examples
from tokpipe.settings.fields import Settings
from tokpipe.settings.jobs import CorpusTable, ExportSource, TrainingMix
from tokpipe.settings.running import Destination
from tokpipe.settings.tokenizers import TokenizerChoice, TokenizerChoices
from tokpipe.storage.locations import join

# The groups of settings in each section but the exports.
SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "corpus": (Corpus, CorpusTable, Examples),  # in [corpus], or in each of several [[corpus]]
    "train": (Destination, TrainingMix, *verbs.TRAIN_SETTINGS),
    "prune": (Destination, TokenizerChoice, TrainingMix, *verbs.PRUNE_SETTINGS),
    "count": (TokenizerChoices, *verbs.COUNT_SETTINGS),
    "encode": (Destination, TokenizerChoice, *verbs.ENCODE_SETTINGS),
    "report": (Destination, TokenizerChoices, *verbs.REPORT_SETTINGS),
    "vocab": (TokenizerChoice, VocabPaths, *verbs.VOCAB_SETTINGS),
}
EXPORT = (Destination, ExportSource, *verbs.EXPORT_SETTINGS)  # in [export], or in each of several [[export]]

_EXAMPLE_FIELDS = ("chat", "prompt_field", "completion_field")

Section = dict[str, Any]  # every setting of a section by name, checked, and with its paths resolved


@dataclass(frozen=True)
class Job:
    """The content of a job file. A section that it lacks is None."""

    resources: Resources
    corpora: dict[str, Section]  # by name; or one that is UNNAMED
    train: Section | None
    prune: Section | None
    count: Section | None
    encode: Section | None
    report: Section | None
    vocab: Section | None
    exports: list[Section]

    @property
    def makes_tokenizer(self) -> bool:
        """Whether the job has a tokenizer of its own: that of [prune], or else that of [train]."""
        return bool(self.train or self.prune)

    def stems_from_train(self, tokenizer: str | None) -> bool:
        """Return whether the tokenizer that a step after [prune] names is that of [train], or is pruned from it."""
        if self.prune and is_made_by(self.prune, tokenizer):
            tokenizer = self.prune["tokenizer"]
        return self.train is not None and is_made_by(self.train, tokenizer)

    def dataset_folders(self) -> dict[str, str]:
        """Return the folder that each corpus is encoded into."""
        if not self.encode:
            return {}
        output = self.encode["output"]
        return {name: output if name == UNNAMED else join(output, name) for name in self.corpora}

    def examples_of(self, corpus: str) -> dict[str, Any]:
        """Return a corpus's settings for conversations and pairs: its own, and else those of [encode]."""
        own = self.corpora[corpus]
        for_all = self.encode or own
        has_own_fields = Examples.pick(own).are_wanted
        if not has_own_fields and not Examples.pick(for_all).are_wanted:
            for_all = own  # a template that [encode] gives is for the other corpora
        values = {name: own[name] or for_all[name] for name in Examples.names()}
        return values | {name: own[name] for name in _EXAMPLE_FIELDS if has_own_fields}

    @property
    def has_examples(self) -> bool:
        """Whether any corpus is read as conversations or pairs."""
        return any(Examples.pick(self.examples_of(name)).are_wanted for name in self.corpora)

    def keep_of(self, corpus: str) -> tuple[str, ...]:
        """Return the fields that are kept of a corpus: those that [encode] names for all, and then its own."""
        for_all = self.encode["keep"] if self.encode else ()
        return tuple(dict.fromkeys([*for_all, *self.corpora[corpus]["keep"]]))


def is_made_by(section: Section, tokenizer: str | None) -> bool:
    """Return whether the next step takes the tokenizer of [train] or [prune], as it names that one or none."""
    return tokenizer is None or os.path.abspath(tokenizer) == os.path.abspath(section["output"])
