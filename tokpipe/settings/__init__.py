"""Every setting, defined once. Nothing here loads a heavy library."""

from tokpipe.settings.corpus import Corpus
from tokpipe.settings.training import Training
from tokpipe.settings.verbs import Encoding, Resources, StrPath, WordCounting

__all__ = ["Corpus", "Encoding", "Resources", "StrPath", "Training", "WordCounting"]
