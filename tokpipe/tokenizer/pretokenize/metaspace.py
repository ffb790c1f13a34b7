"""Reading the steps of a pre-tokenizer, of which Metaspace alone also rewrites text."""

from dataclasses import dataclass
from string import punctuation

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.normalize.characters import BlankMarker
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.pretokenize.cutters import read_cutter
from tokpipe.tokenizer.pretokenize.steps import Cutter, Parts, Step
from tokpipe.tokenizer.stretches import Stretches

_PREPEND_SCHEMES = ("always", "first", "never")
_WHITE_SPACE = " \t\n\r"
# By a step's type: characters that it always cuts before.
_SURE_CUTS = {
    "WhitespaceSplit": _WHITE_SPACE,
    "Whitespace": _WHITE_SPACE,
    "BertPreTokenizer": _WHITE_SPACE + punctuation,
}


@dataclass(frozen=True)
class Separator(Cutter):
    """A cutter that always cuts before some characters, and on each side cuts as it would without the other."""

    cutter: Cutter
    cuts_before: str

    def cut(self, text: Stretches) -> Parts:
        return self.cutter.cut(text)


def read_steps(step: Json) -> list[Step]:
    """Return what one step of a tokenizer.json's pre-tokenizer does, or raise UnsupportedError."""
    if step["type"] == "Metaspace":
        return _read_metaspace(step)
    cutter = read_cutter(step)
    return [Separator(cutter, _SURE_CUTS[step["type"]]) if step["type"] in _SURE_CUTS else cutter]


def mark_and_scheme(step: Json) -> tuple[str, str]:
    """Return the mark for a blank that a Metaspace step has, and before which stretches it puts one."""
    mark = step["replacement"]
    scheme = step.get("prepend_scheme", "always")
    if not isinstance(mark, str) or len(mark) != 1 or scheme not in _PREPEND_SCHEMES:
        raise BadTokenizerError(
            "has a Metaspace step whose replacement is not one character, or whose scheme is unknown"
        )
    mark.encode()  # refuses a surrogate
    return mark, "never" if step.get("add_prefix_space") is False else scheme


def _read_metaspace(step: Json) -> list[Step]:
    mark, scheme = mark_and_scheme(step)
    steps: list[Step] = [BlankMarker(mark)]
    if scheme != "never":
        steps.insert(0, Prefix(mark, unless=f" {mark}", only_first=scheme == "first"))
    if step.get("split") is not False:
        split = {"type": "Split", "pattern": {"String": mark}, "behavior": "MergedWithNext", "invert": False}
        steps.append(Separator(read_cutter(split), mark))
    return steps
