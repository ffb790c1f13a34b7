"""Reading any step of a tokenizer.json's pre-tokenizer, but for ByteLevel."""

from string import punctuation

from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.pretokenize.cutters import read_cutter
from tokpipe.tokenizer.pretokenize.metaspace import read_metaspace
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE, Separator, at_white_space
from tokpipe.tokenizer.pretokenize.steps import Step

# By a step's type: characters that it always cuts before.
_SURE_CUTS = {"Whitespace": WHITE_SPACE, "BertPreTokenizer": WHITE_SPACE + punctuation}


def read_steps(step: Json) -> list[Step]:
    """Return what one listed step does, or raise UnsupportedError."""
    if step["type"] == "Metaspace":
        return read_metaspace(step)
    if step["type"] == "WhitespaceSplit":
        return [at_white_space()]
    cutter = read_cutter(step)
    return [Separator(cutter.cut, _SURE_CUTS[step["type"]]) if step["type"] in _SURE_CUTS else cutter]
