"""Every setting, defined once. Nothing here loads a heavy library."""

from tokpipe.settings.auditing import WordCounting
from tokpipe.settings.corpus import Corpus
from tokpipe.settings.datasets import Encoding
from tokpipe.settings.fields import StrPath
from tokpipe.settings.running import Resources
from tokpipe.settings.training import Training

__all__ = ["Corpus", "Encoding", "Resources", "StrPath", "Training", "WordCounting"]
