"""Reading the parts of a pattern that stand for one character: literals, escapes and classes in brackets."""

import re

from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.patterns import sets
from tokpipe.tokenizer.patterns.sets import CharacterSet, Dialect

DEEPEST_NESTING = 32

_CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_SURROGATES = range(0xD800, 0xE000)
# To Oniguruma, \x80 and above are bytes, not characters.
_CODE_POINT = {
    "tokenizers": r"\\(?:x\{([0-9a-fA-F]{1,6})\}|x([0-7][0-9a-fA-F])|u([0-9a-fA-F]{4}))",
    "tiktoken": r"\\(?:[xu]\{([0-9a-fA-F]{1,6})\}|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8}))",
}
_PROPERTY = {
    "tokenizers": r"\\([pP])(\{\^?[A-Za-z_ ]+\})",
    "tiktoken": r"\\([pP])(\{[A-Za-z_ ]+\}|[A-Z])",
}
# Inside brackets: POSIX classes, and the operators that only tiktoken has.
_UNSUPPORTED_IN_CLASS = {"tokenizers": r"\[:", "tiktoken": r"\[:|--|~~"}


def unsupported(feature: str) -> UnsupportedError:
    return UnsupportedError(f"a pattern with {feature}")


class Scanner:
    """A place in a pattern. Each method that reads something moves past it."""

    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self.pattern = pattern
        self.dialect = dialect
        self.place = 0

    def peek(self, regex: str) -> re.Match[str] | None:
        return re.compile(regex, re.DOTALL).match(self.pattern, self.place)

    def take(self, regex: str) -> re.Match[str] | None:
        found = self.peek(regex)
        if found:
            self.place = found.end()
        return found

    def unexpected(self) -> UnsupportedError:
        """Return the error for what stands here."""
        found = self.peek(r"\(\?<?.|\[:\^?\w*:\]|\\.|--|~~|.")
        return unsupported(found[0] if found else "an unfinished end")

    def character(self) -> str:
        """Read a character that stands for itself, or an escape for one."""
        if found := self.take(_CODE_POINT[self.dialect]):
            point = int("".join(found.groups("")), 16)
            if point >= sets.PAST_UNICODE or point in _SURROGATES:
                raise unsupported(found[0])
            return chr(point)
        if found := self.take(r"\\([aefnrtv])"):
            return _CONTROLS[found[1]]
        if self.peek(r"\\[1-9k]"):
            raise unsupported("a back-reference")
        is_word_edge = self.dialect == "tiktoken" and self.peek(r"\\[<>]")
        found = self.take(r"[^\\]|\\[^0-9A-Za-z]") if not is_word_edge else None
        if not found:
            raise self.unexpected()
        return found[0][-1]

    def named_set(self, ignores_case: bool, in_brackets: bool = False) -> CharacterSet | None:
        r"""Read an escape such as \s or \p{L}, if one stands here."""
        if found := self.take(r"\\([sdwSDW])"):
            name = found[0].lower()
            characters = sets.named(r"[\w]" if in_brackets and name == r"\w" else name, self.dialect)
            is_negated = found[1].isupper()
        elif found := self.take(_PROPERTY[self.dialect]):
            known = sets.with_property(found[2].strip("{^}"), self.dialect)
            if known is None:
                raise unsupported(found[0])
            characters = known
            is_negated = (found[1] == "P") != ("^" in found[2])
        else:
            return None
        if ignores_case:
            _check_has_all_cases(characters, found[0])
        return sets.complement(characters) if is_negated else characters

    def bracketed(self, ignores_case: bool, depth: int = 0) -> CharacterSet:
        """Read a class, from after its opening bracket."""
        if depth > DEEPEST_NESTING:
            raise unsupported(f"more than {DEEPEST_NESTING} levels of nesting")
        is_negated = self.take(r"\^")
        operands = [self._members(ignores_case, depth)]
        while self.take("&&"):
            operands.append(self._members(ignores_case, depth))
        self.take(r"\]")
        characters = sets.intersection(*operands)
        if ignores_case:
            if depth or len(operands) > 1:
                for operand in operands:
                    _check_has_all_cases(operand, "a class of classes")
            characters = self.in_any_case(characters)
        return sets.complement(characters) if is_negated else characters

    def in_any_case(self, characters: CharacterSet) -> CharacterSet:
        """Return what a set matches when case is ignored."""
        if self.dialect == "tokenizers" and sets.intersection(characters, sets.named("long_folds")):
            raise unsupported("(?i) on a character that folds to several, such as ß")
        return sets.in_any_case(characters)

    def _members(self, ignores_case: bool, depth: int) -> CharacterSet:
        """Read the members of a class up to its end, or up to &&."""
        members = set()
        while not self.peek(r"\]|&&"):
            if self.peek(_UNSUPPORTED_IN_CLASS[self.dialect]):
                raise self.unexpected()
            if self.take(r"\["):
                member: CharacterSet | None = self.bracketed(ignores_case, depth + 1)
            else:
                member = self.named_set(ignores_case, in_brackets=True)
            if member is not None and self.peek(r"-[^\]]"):
                raise unsupported("a range that starts at a class")
            members.add(self._range() if member is None else member)
        if not members:
            raise unsupported("an empty class")
        return sets.union(*members)

    def _range(self) -> CharacterSet:
        """Read a range of characters, or a single one."""
        first = last = self.character()
        if self.peek(r"-(?:[-\[]|&&)"):
            raise unsupported("a hyphen in a class that may or may not make a range")
        if self.take(r"-(?!\])"):
            last = self.character()
        if last < first:
            raise unsupported("a range that runs backwards")
        return ord(first), ord(last) + 1


def _check_has_all_cases(characters: CharacterSet, description: str) -> None:
    """Refuse a set that ignoring case would change. The libraries differ in which sets they then widen, and when."""
    if sets.in_any_case(characters) != characters:
        raise unsupported(f"(?i) on {description}")
