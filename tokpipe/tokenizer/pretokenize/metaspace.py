"""Metaspace, which marks blanks with ▁, puts one more before a text, and may cut before each."""

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.normalize.characters import BlankMarker
from tokpipe.tokenizer.normalize.prefix import Prefix
from tokpipe.tokenizer.pretokenize.separators import before_each
from tokpipe.tokenizer.pretokenize.steps import Step

_PREPEND_SCHEMES = ("always", "first", "never")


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


def read_metaspace(step: Json) -> list[Step]:
    """Return what a Metaspace step does, in parts."""
    mark, scheme = mark_and_scheme(step)
    steps: list[Step] = [BlankMarker(mark)]
    if scheme != "never":
        steps.insert(0, Prefix(mark, unless=f" {mark}", only_first=scheme == "first"))
    if step.get("split") is not False:
        steps.append(before_each(mark))
    return steps
