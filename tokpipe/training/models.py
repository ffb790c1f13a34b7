"""The models that can be trained."""

from tokpipe.settings import Training
from tokpipe.training.bpe.trainer import BpeTrainer
from tokpipe.training.trainer import Trainer


def choose_trainer(settings: Training) -> type[Trainer]:
    """Return the trainer's class. BPE is the only model, so no setting decides it."""
    return BpeTrainer
