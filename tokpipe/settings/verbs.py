# SHIM # ruff: noqa
from tokpipe.settings.auditing import WordCounting as WordCounting
from tokpipe.settings.datasets import Collecting as Collecting, Encoding as Encoding, Verifying as Verifying
from tokpipe.settings.running import Destination as Destination, Resources as Resources
from tokpipe.settings.tokenizers import (
    BYTE_TOKENS as BYTE_TOKENS,
    LARGEST_VOCABULARY as LARGEST_VOCABULARY,
    TokenizerChoice as TokenizerChoice,
    RankSplit as RankSplit,
    Converting as Converting,
)
