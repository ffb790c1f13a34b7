"""Reading the steps of a tokenizer.json's pre-tokenizer."""

from string import punctuation

from tokpipe.tokenizer.formats.tokenizer_json import Json, split_step
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.pretokenize import splits
from tokpipe.tokenizer.pretokenize.cutters import read_cutter
from tokpipe.tokenizer.pretokenize.metaspace import read_metaspace
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE, Separator, at_white_space
from tokpipe.tokenizer.pretokenize.steps import Step

# By a step's type: characters that it always cuts before.
_SURE_CUTS = {"Whitespace": WHITE_SPACE, "BertPreTokenizer": WHITE_SPACE + punctuation}


def read_steps(step: Json) -> list[Step]:
    """Return what one listed step other than ByteLevel does, or raise UnsupportedError."""
    if step["type"] == "Metaspace":
        return read_metaspace(step)
    if step["type"] == "WhitespaceSplit":
        return [at_white_space()]
    cutter = read_cutter(step)
    return [Separator(cutter.cut, _SURE_CUTS[step["type"]]) if step["type"] in _SURE_CUTS else cutter]


def read_byte_level_steps(listed: list[Json]) -> list[Step]:
    """Return the steps of a chain with one ByteLevel step. If that is the first, `prepare` adds its prefix space."""
    place = [step["type"] for step in listed].index("ByteLevel")
    steps = [step for earlier in listed[:place] for step in read_steps(earlier)]
    if steps and listed[place]["add_prefix_space"]:
        steps.append(Prefix(" ", unless=" "))
    if listed[place]["use_regex"]:
        steps.append(read_cutter(split_step(splits.spell(splits.GPT2))))
    return steps + [read_cutter(step, on_bytes=True) for step in listed[place + 1 :]]
