"""What a job is made of."""

from dataclasses import dataclass
from typing import Any

from tokpipe import verbs
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.corpus import UNNAMED
from tokpipe.settings.fields import Settings
from tokpipe.settings.jobs import CorpusTable, ExportSource, TrainingMix
from tokpipe.settings.running import Destination
from tokpipe.settings.tokenizers import TokenizerChoice, TokenizerChoices
from tokpipe.storage.locations import join

# The groups of settings in each section but the exports.
SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "corpus": (Corpus, CorpusTable),  # in [corpus], or in each of several [[corpus]]
    "train": (Destination, TrainingMix, *verbs.TRAIN_SETTINGS),
    "count": (TokenizerChoices, *verbs.COUNT_SETTINGS),
    "encode": (Destination, TokenizerChoice, *verbs.ENCODE_SETTINGS),
    "report": (Destination, TokenizerChoices, *verbs.REPORT_SETTINGS),
}
EXPORT = (Destination, ExportSource, *verbs.EXPORT_SETTINGS)  # in [export], or in each of several [[export]]

Section = dict[str, Any]  # every setting of a section by name, checked, and with its paths resolved


@dataclass(frozen=True)
class Job:
    """The content of a job file. A section that it lacks is None."""

    resources: Resources
    corpora: dict[str, Section]  # by name; or one that is UNNAMED
    train: Section | None
    count: Section | None
    encode: Section | None
    report: Section | None
    exports: list[Section]

    def dataset_folders(self) -> dict[str, str]:
        """Return the folder that each corpus is encoded into."""
        if not self.encode:
            return {}
        output = self.encode["output"]
        return {name: output if name == UNNAMED else join(output, name) for name in self.corpora}

    def keep_of(self, corpus: str) -> tuple[str, ...]:
        """Return the fields that are kept of a corpus: those that [encode] names for all, and then its own."""
        for_all = self.encode["keep"] if self.encode else ()
        return tuple(dict.fromkeys([*for_all, *self.corpora[corpus]["keep"]]))
