"""Parsing a pattern, as tokenizers' regex engine (Oniguruma) or tiktoken's (fancy-regex) would."""

from typing import NamedTuple

from tokpipe.tokenizer.patterns import sets
from tokpipe.tokenizer.patterns.scanning import DEEPEST_NESTING, Scanner, unsupported
from tokpipe.tokenizer.patterns.sets import Dialect
from tokpipe.tokenizer.patterns.tree import (
    TEXT_END,
    TEXT_START,
    Atomic,
    Choice,
    LookAhead,
    LookBehind,
    OneOf,
    Repeat,
    Sequence,
    Tree,
    edge_of,
    may_be_empty,
)

LONGEST_PATTERN = 10_000  # characters

_NOT_LINE_FEED = sets.complement(sets.of("\n"))
_LINE_START = LookBehind(_NOT_LINE_FEED, is_negative=True)
_LINE_END = LookAhead(OneOf(_NOT_LINE_FEED), is_negative=True)
_BEFORE_LAST_LINE_FEED = LookAhead(Sequence((Repeat(OneOf(sets.of("\n")), least=0, most=1), TEXT_END)))

_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_COUNT = r"\{(?=,?[0-9])([0-9]{0,6})(,?)([0-9]{0,6})\}"
_FLAGS = {
    "tokenizers": {"i": "ignores_case", "m": "dot_takes_all"},
    "tiktoken": {"i": "ignores_case", "s": "dot_takes_all", "m": "anchors_lines"},
}


class _Mode(NamedTuple):
    """What holds inside a group."""

    anchors_lines: bool  # ^ and $ match at each line
    ignores_case: bool = False
    dot_takes_all: bool = False
    depth: int = 0


def parse(pattern: str, dialect: Dialect) -> Tree:
    if len(pattern) > LONGEST_PATTERN:
        raise unsupported(f"more than {LONGEST_PATTERN:,} characters")
    tree = _Parser(pattern, dialect).whole()
    # Oniguruma tries a pattern that opens with .* only once in a line, even if a test before that is what failed.
    if dialect == "tokenizers" and _opens_with_tested_dots(tree, is_tested=False):
        raise unsupported("an anchor or a look-around before an opening .* or .+")
    return tree


class _Parser(Scanner):
    _last_folded = ""  # the literal before this one, if its case is ignored

    def whole(self) -> Tree:
        mode = _Mode(anchors_lines=self.dialect == "tokenizers")
        # Anywhere but at the start, the libraries disagree on how far such flags reach.
        if found := self.take(r"\(\?([a-z]+)\)"):
            mode = self._with_flags(mode, found[1], True)
        tree = self._choice(mode)
        if self.place < len(self.pattern):
            raise self.unexpected()
        return tree

    def _choice(self, mode: _Mode) -> Tree:
        alternatives = [self._sequence(mode)]
        while self.take(r"\|"):
            self._last_folded = ""
            alternatives.append(self._sequence(mode))
        return alternatives[0] if len(alternatives) == 1 else Choice(tuple(alternatives))

    def _sequence(self, mode: _Mode) -> Tree:
        items = []
        while self.peek(r"[^|)]"):
            items.append(self._anchor(mode) or self._repeated(self._atom(mode)))
        return items[0] if len(items) == 1 else Sequence(tuple(items))

    def _repeated(self, body: Tree) -> Tree:
        """Read the repeat after an atom, if there is one."""
        if found := self.take(r"[?*+]"):
            repeat = _repeat(body, *_SIGNS[found[0]], is_lazy=bool(self.take(r"\?")))
            return Atomic(repeat) if not repeat.is_lazy and self.take(r"\+") else repeat
        found = self.take(_COUNT)
        if not found:
            return body
        low, comma, high = found.groups()
        least = int(low or 0)
        upper_limit = int(high) if high else None
        most = upper_limit if comma else int(low + high)
        if self.dialect == "tokenizers" and self.peek(r"\+" if comma else r"[+?]"):  # a repeat of the repeat
            return self._repeated(_repeat(body, least, most))
        repeat = _repeat(body, least, most, is_lazy=bool(self.take(r"\?")))
        return Atomic(repeat) if not repeat.is_lazy and self.take(r"\+") else repeat

    def _anchor(self, mode: _Mode) -> Tree | None:
        found = self.take(r"[$^]|\\[AzbB]|\\Z" if self.dialect == "tokenizers" else r"[$^]|\\[AzbB]")
        if not found:
            return None
        if found[0] in (r"\b", r"\B"):
            edge = edge_of(sets.named(r"\w", self.dialect))
            return edge if found[0] == r"\b" else LookAhead(edge, is_negative=True)
        anchors: dict[str, Tree] = {"^": TEXT_START, "$": TEXT_END}
        if mode.anchors_lines:
            anchors = {"^": _LINE_START, "$": _LINE_END}
        if self.dialect == "tokenizers":  # where no line starts after a last line feed
            anchors["^"] = Choice((TEXT_START, Sequence((_LINE_START, LookAhead(OneOf(sets.EVERYTHING))))))
        anchors |= {r"\A": TEXT_START, r"\z": TEXT_END, r"\Z": _BEFORE_LAST_LINE_FEED}
        return anchors[found[0]]

    def _atom(self, mode: _Mode) -> Tree:
        if self.peek(r"\("):
            return self._group(mode)
        if self.peek(r"[?*+]|\{[0-9,]" if self.dialect == "tokenizers" else r"[?*+{]"):
            raise unsupported("a repeat of a repeat, or of nothing")
        if self.take(r"\."):
            return OneOf(sets.EVERYTHING if mode.dot_takes_all else _NOT_LINE_FEED)
        if self.take(r"\["):
            return OneOf(self.bracketed(mode.ignores_case))
        characters = self.named_set(mode.ignores_case)
        return self._literal(mode) if characters is None else OneOf(characters)

    def _literal(self, mode: _Mode) -> Tree:
        character = self.character()
        if not mode.ignores_case:
            self._last_folded = ""
            return OneOf(sets.of(character))
        pair = self._last_folded + character.casefold()
        if self.dialect == "tokenizers" and self._last_folded and pair in sets.long_fold_starts():
            raise unsupported(f"(?i) on {pair}, which one character may fold to")
        self._last_folded = character.casefold()
        return OneOf(self.in_any_case(sets.of(character)))

    def _group(self, mode: _Mode) -> Tree:
        if mode.depth >= DEEPEST_NESTING:
            raise unsupported(f"more than {DEEPEST_NESTING} levels of nesting")
        mode = mode._replace(depth=mode.depth + 1)
        kind = ""
        if found := self.take(r"\(\?([a-z]*)(?:-([a-z]+))?:"):
            mode = self._with_flags(mode, found[1], True)
            mode = self._with_flags(mode, found[2] or "", False)
        elif found := self.take(r"\(\?(>|<?[=!])"):
            kind = found[1]
        elif not self.take(r"\((?!\?)|\(\?<[A-Za-z_][A-Za-z_0-9]*>"):
            raise self.unexpected()
        body = self._choice(mode)
        if not self.take(r"\)"):
            raise self.unexpected()
        return _group_of(kind, body)

    def _with_flags(self, mode: _Mode, letters: str, value: bool) -> _Mode:
        for letter in letters:
            if letter not in _FLAGS[self.dialect]:
                raise unsupported(f"the flag (?{letter})")
            mode = mode._replace(**{_FLAGS[self.dialect][letter]: value})
        return mode


def _repeat(body: Tree, least: int, most: int | None, is_lazy: bool = False) -> Repeat:
    if most is not None and most < least:
        raise unsupported("a count that runs backwards")
    if may_be_empty(body):  # each engine has its own way to get out of such a loop
        raise unsupported("a repeat of what may be empty")
    return Repeat(body, least, most, is_lazy)


def _group_of(kind: str, body: Tree) -> Tree:
    """Return the group that opens with `(?` and these signs."""
    if not kind:
        return body
    if kind == ">":
        return Atomic(body)
    is_negative = kind.endswith("!")
    if not kind.startswith("<"):
        return LookAhead(body, is_negative)
    if not isinstance(body, OneOf):
        raise unsupported("a look-behind at other than one character")
    return LookBehind(body.characters, is_negative)


def _opens_with_tested_dots(tree: Tree, is_tested: bool) -> bool:
    """Return whether a match may open with an unlimited run of any characters, after a test."""
    match tree:
        case Repeat(OneOf(characters), most=None, is_lazy=False):
            return is_tested and characters in (sets.EVERYTHING, _NOT_LINE_FEED)
        case Repeat(body) | Atomic(body):
            return _opens_with_tested_dots(body, is_tested)
        case Choice(alternatives):
            return any(_opens_with_tested_dots(alternative, is_tested) for alternative in alternatives)
        case Sequence(items):
            for item in items:
                if _opens_with_tested_dots(item, is_tested):
                    return True
                if not _takes_nothing(item):
                    break
                is_tested = True
    return False


def _takes_nothing(tree: Tree) -> bool:
    match tree:
        case Sequence(parts) | Choice(parts):
            return all(map(_takes_nothing, parts))
        case Repeat(most=most):
            return most == 0
        case Atomic(body):
            return _takes_nothing(body)
    return not isinstance(tree, OneOf)
