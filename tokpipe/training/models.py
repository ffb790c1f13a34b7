"""The models that can be trained."""

from tokpipe.settings import Training
from tokpipe.settings.training import BPE, UNIGRAM, WORDPIECE
from tokpipe.training.bpe.trainer import BpeTrainer
from tokpipe.training.trainer import Trainer
from tokpipe.training.unigram.trainer import UnigramTrainer
from tokpipe.training.wordpiece.trainer import WordPieceTrainer

_TRAINERS: dict[str, type[Trainer]] = {BPE: BpeTrainer, UNIGRAM: UnigramTrainer, WORDPIECE: WordPieceTrainer}


def choose_trainer(settings: Training) -> type[Trainer]:
    return _TRAINERS[settings.model]
