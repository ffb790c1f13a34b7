"""Signs that a corpus is read otherwise than its user means. sign_warnings.py has what is said of each.

Workers find them and the books sum them, so a warning comes once, and again on a rerun that reads nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

# The kinds of sign. A manifest stores these names. The comments say what a sign's `detail` is.
LABEL_LIKE_FIELD = "label_like_field"  # the field
REPLACED_LABELS = "replaced_labels"  # the field that --lang overrides
MANY_LINES = "many_lines"  # in a file that is one document
HUGE_DOCUMENT = "huge_document"
NUMBERED_LINES = "numbered_lines"  # the column with the text
MARKUP = "markup"  # the format that the file seems to have
UNKNOWN_FORMAT = "unknown_format"
ESCAPED_LINE_BREAKS = "escaped_line_breaks"
SWALLOWED_ROWS = "swallowed_rows"  # the line of the quote
SPECIAL_TOKENS = "special_tokens"  # the first, with any line breaks around it
MANY_SPECIAL_TOKENS = "many_special_tokens"  # the same
MEMBERS_PASSED_OVER = "members_passed_over"  # their names
HELD_OUT_MEMBERS = "held_out_members"  # the warning
TWIN_MEMBERS = "twin_members"  # their names
LANGUAGES_IN_MEMBERS = "languages_in_members"  # the advice
# Encoding finds these two, where a text's own BOS or EOS becomes an id. That id ends the kind's name.
STARTS_WITH = "starts_with_"  # the id
ENDS_WITH = "ends_with_"  # the id
LOST_CHARACTERS = "lost_characters"  # which encoding finds too: the tokenizer has no token for them
# Those of conversations and pairs, each of which counts examples.
MESSAGES_LEFT_OUT = "messages_left_out"
TOOLS_LEFT_OUT = "tools_left_out"
CALLS_LEFT_OUT = "calls_left_out"
REASONING_LEFT_OUT = "reasoning_left_out"
UNENDED_CALL = "unended_call"
ARGUMENTS_QUOTED = "arguments_quoted"
INPUT_LEFT_OUT = "input_left_out"
EMPTY_PROMPT = "empty_prompt"
SYSTEM_LEFT_OUT = "system_left_out"
SPELLED_IN_MESSAGE = "spelled_in_message"  # which counts messages
LACKS_PROMPT_FIELD = "lacks_prompt_field_"  # a further one, whose name ends the kind's
# These call for no warning, but a later check needs them.
KEPT_VALUES = "kept_values_"  # that are not null, in the column whose name ends the kind's
TRAINED_TOKENS = "trained_tokens"
RENAMED = "renamed"  # labels, by --lang-map
ARCHIVE = "archive"  # whose documents therefore depend on --exclude


class Sign(NamedTuple):
    """One kind of sign, where it was first seen, and how often. A manifest stores these fields as a list."""

    kind: str
    source: str
    detail: str = ""
    times: int = 1


def add_signs(sums: dict[str, Sign], signs: Iterable[Sign]) -> None:
    """Add some signs to those of their kinds. The example that is kept does not depend on the order."""
    for sign in signs:
        known = sums.get(sign.kind)
        sums[sign.kind] = sign if known is None else min(known, sign)._replace(times=known.times + sign.times)
