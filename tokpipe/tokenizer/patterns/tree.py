"""The tree of a pattern, which means the same whatever dialect it was written in."""

from dataclasses import dataclass

from tokpipe.tokenizer.patterns import sets
from tokpipe.tokenizer.patterns.sets import CharacterSet


@dataclass(frozen=True)
class OneOf:
    """One character of a set."""

    characters: CharacterSet


@dataclass(frozen=True)
class Sequence:
    items: tuple["Tree", ...]


@dataclass(frozen=True)
class Choice:
    """The first alternative after which the rest of the pattern matches too."""

    alternatives: tuple["Tree", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Tree"
    least: int
    most: int | None  # None for no limit
    is_lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    """What the body matches on its own, of which nothing is given back."""

    body: "Tree"


@dataclass(frozen=True)
class LookAhead:
    body: "Tree"
    is_negative: bool = False


@dataclass(frozen=True)
class LookBehind:
    """A test of the one character before."""

    characters: CharacterSet
    is_negative: bool = False


Tree = OneOf | Sequence | Choice | Repeat | Atomic | LookAhead | LookBehind

TEXT_START = LookBehind(sets.EVERYTHING, is_negative=True)
TEXT_END = LookAhead(OneOf(sets.EVERYTHING), is_negative=True)


def literal(text: str) -> Tree:
    return Sequence(tuple(OneOf(sets.of(character)) for character in text))


def run_of(characters: CharacterSet) -> Tree:
    return Repeat(OneOf(characters), least=1, most=None)


def edge_of(characters: CharacterSet) -> Tree:
    """Return a test for a place that has one of these characters on just one side."""
    leaving = Sequence((LookBehind(characters), LookAhead(OneOf(characters), is_negative=True)))
    entering = Sequence((LookBehind(characters, is_negative=True), LookAhead(OneOf(characters))))
    return Choice((leaving, entering))


def may_be_empty(tree: Tree) -> bool:
    """Return whether a tree has a way to match without taking a character, supposing that its tests pass."""
    match tree:
        case OneOf():
            return False
        case Sequence(items):
            return all(map(may_be_empty, items))
        case Choice(alternatives):
            return any(map(may_be_empty, alternatives))
        case Repeat(body, least):
            return least == 0 or may_be_empty(body)
        case Atomic(body):
            return may_be_empty(body)
    return True
