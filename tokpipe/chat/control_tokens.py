"""The tokens that give a conversation its structure, and keeping those that a message spells as text.

They are the special tokens, and any other added token that the template writes, such as DeepSeek's `<｜User｜>`. Tags
that come in pairs, such as `<think>` and `</think>`, are markup within a message, and are not among them.
"""

import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

from tokpipe.chat.messages import Conversation
from tokpipe.corpus.chunks import BadRecordError
from tokpipe.corpus.formats.json_values import without_surrogates
from tokpipe.tokenizer.engine import Engine

_OPENING = 2  # characters, by which the pattern's alternatives are grouped
_NEVER = "(?!)"
_PRIVATE_USE = range(0xF0000, 0xFFFFE)


def added_tokens(engine: Engine) -> set[str]:
    """Return the texts that become one id wherever they stand, but for those of white space."""
    added = [token.text for token in engine.stages.added] if engine.stages else engine.definition.added_names
    return {text for text in (*added, *engine.vocabulary.special) if text.strip()}


def pattern_of(tokens: Iterable[str]) -> str:
    """Return a pattern for the longest of some tokens. Grouping them makes it fail soon at each `<` in a text."""
    groups = []
    for opening, group in itertools.groupby(sorted(tokens, reverse=True), key=lambda token: token[:_OPENING]):
        rests = "|".join(re.escape(token.removeprefix(opening)) for token in group)
        groups.append(f"{re.escape(opening)}(?:{rests})")
    return "|".join(groups) or _NEVER


class ControlTokens:
    """Those of one tokenizer under one template."""

    def __init__(self, engine: Engine, template_text: str) -> None:
        added = added_tokens(engine)
        written = {text for text in added if text in template_text and _twin_tag(text) not in added}
        self.texts = written | (added & engine.vocabulary.special.keys())
        self.pattern = re.compile(pattern_of(self.texts))
        self._before_each = re.compile(f"(?={self.pattern.pattern})")
        self._first_characters = {text[0] for text in self.texts}
        self._engine = engine
        self._normalize = _normalizer_of(engine, self.texts)

    def are_spelled_in(self, value: Any) -> bool:
        """Return whether any string in some JSON spells one. Raise BadRecordError if that cannot be kept as text."""
        text = value if type(value) is str else "\n".join(_strings_in(value))
        if self._normalize:
            self._refuse_disguised(text, self._normalize(text))
        return self._has_one(text)

    def may_be_spelled_in(self, text: str) -> bool:
        """Return whether a text spells one, as it is or once it is normalized."""
        return self._has_one(text) or (self._normalize is not None and self._has_one(self._normalize(text)))

    def _has_one(self, text: str) -> bool:
        for character in self._first_characters:
            if character in text:  # which is far quicker than the pattern
                return bool(self.pattern.search(text))
        return False

    def _refuse_disguised(self, text: str, normalized: str) -> None:
        if len(self.pattern.findall(normalized)) > len(self.pattern.findall(text)):
            raise BadRecordError(
                "it has text that the tokenizer would normalize into a special token (--allow-special lets it)"
            )

    def places_of_spelled(
        self, conversation: Conversation, text: str, render: Callable[[Conversation], str]
    ) -> list[int]:
        """Return where those that a conversation spells start in its text.

        It is rendered once more, with a mark before each. That must give the same text but for the marks.
        """
        if self._engine.unsupported:
            raise BadRecordError(
                f"it spells a special token, which {self._engine.name} cannot keep as text (--allow-special takes "
                "it as that token)"
            )
        characters = set(text)
        mark = next(character for character in map(chr, _PRIVATE_USE) if character not in characters)
        marked = _rewritten(conversation, lambda one: self._before_each.sub(mark, one))
        stretches = render(marked).split(mark)
        if "".join(stretches) != text:
            raise BadRecordError(
                "it spells a special token that the chat template acts on, so that cannot stay text "
                "(--allow-special takes it as that token)"
            )
        return list(itertools.accumulate(map(len, stretches[:-1])))

    def refuse_forged(
        self, conversation: Conversation, text: str, as_text: list[int], render: Callable[[Conversation], str]
    ) -> None:
        """Raise BadRecordError if a template has made one of a message's text, as by deleting from its middle.

        The template's own are those that it still writes once no message has a character that one starts with.
        """
        strings = _strings_in(conversation.messages)
        suspects = [one for character in self._first_characters for one in strings if character in one]
        if all(one.strip() in text for one in suspects):
            return
        blanked = dict.fromkeys(map(ord, self._first_characters), "?")
        try:
            own = len(self.pattern.findall(render(_rewritten(conversation, lambda one: one.translate(blanked)))))
        except BadRecordError:
            return
        if len({match.start() for match in self.pattern.finditer(text)}.difference(as_text)) > own:
            raise BadRecordError("the chat template makes a special token of its text (--allow-special lets it)")


def _rewritten(conversation: Conversation, rewrite: Callable[[str], str]) -> Conversation:
    """Return a conversation with each of its strings rewritten."""

    def rewritten(value: Any) -> Any:
        if isinstance(value, str):
            return rewrite(value)
        if isinstance(value, dict):
            return {rewritten(key): rewritten(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(rewritten, value))
        return value

    return Conversation(rewritten(conversation.messages), rewritten(conversation.tools))


def _twin_tag(text: str) -> str | None:
    """Return the tag that closes an opening one, or that opens a closing one."""
    if not text.startswith("<"):
        return None
    return "<" + text[2:] if text.startswith("</") else "</" + text[1:]


def _normalizer_of(engine: Engine, texts: set[str]) -> Callable[[str], str] | None:
    """Return the tokenizer's normalizer, if any of some tokens is matched only after that has changed the text."""
    stages = engine.stages
    if stages is None or engine.unsupported or stages.normalizer.is_lossless:
        return None
    is_needed = any(token.normalized and token.text in texts for token in stages.added)
    return (lambda text: stages.normalizer.normalize_string(without_surrogates(text)[0])) if is_needed else None


def _strings_in(value: Any) -> list[str]:
    strings = []
    waiting = [value]
    for member in waiting:  # which grows on the way
        kind = type(member)
        if kind is str:
            strings.append(member)
        elif kind is dict:
            strings += member
            waiting += member.values()
        elif kind is list:
            waiting += member
    return strings
