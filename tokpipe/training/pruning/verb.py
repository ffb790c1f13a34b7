"""The prune verb: a run of train whose tokenizer is chosen from another's entries."""

import json
from dataclasses import dataclass, field
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.recipe import Recipe
from tokpipe.storage.files import hash_of
from tokpipe.storage.output import Output
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.configuration import OWN_KEY
from tokpipe.tokenizer.file_names import CONFIG_FILE
from tokpipe.tokenizer.saving import portable_files
from tokpipe.training.extension.base import holds
from tokpipe.training.metadata import PRUNED_FROM, Metadata, sampling_recipe
from tokpipe.training.pruning.trainer import PruneTrainer
from tokpipe.training.trainer import Trainer
from tokpipe.training.verb import Trained, TrainRun


@dataclass(frozen=True)
class PruneRun(TrainRun):
    """One run of prune. Its `settings` are only those of the sample."""

    trainer: PruneTrainer = field(kw_only=True)

    def run(self) -> Trained:
        base = self.trainer.base
        if self.folder is not None and holds(self.folder, base):
            raise UsageError(
                f"{self.folder} holds the tokenizer that is to be pruned, to whose ids id_map.json will refer. "
                "Choose another output folder."
            )
        return super().run()

    @property
    def _has_base(self) -> bool:
        return True

    def _make_trainer(self) -> Trainer:
        return self.trainer

    def _recipe(self) -> Recipe:
        base = self.trainer.base
        identity = {"fingerprint": base.fingerprint, "configuration": _hash_of_configuration(base)}
        return sampling_recipe(self.trainer.settings, self.corpora, self.mix) | {PRUNED_FROM: identity}

    def _refuse_before_writing(self, output: Output) -> None:
        super()._refuse_before_writing(output)
        self.trainer.prepare()

    def _summarize(self, metadata: Metadata) -> dict[str, Any]:
        return self.trainer.summarize(metadata)


def _hash_of_configuration(tokenizer: Tokenizer) -> str:
    """Return a hash of what goes into the result and the fingerprint does not cover.

    It is taken as saved, so that a tokenizer that was just trained has the same as when it is loaded again.
    """
    configuration = json.loads(portable_files(engine_of(tokenizer))[CONFIG_FILE])
    configuration.pop(OWN_KEY, None)
    return hash_of(configuration)
