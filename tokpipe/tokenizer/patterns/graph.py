"""A pattern as a graph, which is walked from its start to MATCH without ever going back.

A node *succeeds* at a place in a text if the walk from there reaches MATCH. Where a regex engine would try one way and
come back for another, the graph has a `Branch` that asks whether the first way succeeds. The same node does for
look-aheads and atomic groups. automata.py has the answers before the walk begins.
"""

from typing import NamedTuple

from tokpipe.tokenizer.patterns import tree as trees
from tokpipe.tokenizer.patterns.scanning import unsupported
from tokpipe.tokenizer.patterns.sets import CharacterSet
from tokpipe.tokenizer.patterns.tree import Tree

MOST_NODES = 4000
FAIL, MATCH = 0, 1  # the numbers of the two nodes at which a walk ends


class Take(NamedTuple):
    """Takes one character of a set, or fails."""

    characters: CharacterSet
    then: int


class Branch(NamedTuple):
    """Goes on by whether another node succeeds at this place."""

    test: int
    then: int
    otherwise: int


class Behind(NamedTuple):
    """Goes on by whether the character before this place is in a set."""

    characters: CharacterSet
    then: int
    otherwise: int


Node = Take | Branch | Behind


class Graph(NamedTuple):
    nodes: dict[int, Node]  # by number. A Branch or Behind comes after those that it leads to.
    start: int


# An atomic group chooses as if the pattern ended with it, and only then goes on to the rest. So it is built in copies:
# the first ends in MATCH, and the others make the choices that the first makes. These are the same node in each copy.
_Copies = tuple[int, ...]


def make_graph(tree: Tree) -> Graph:
    builder = _Builder()
    (start,) = builder.build(tree, (MATCH,))
    return Graph(builder.in_order(), start)


class _Builder:
    def __init__(self) -> None:
        self._nodes: dict[int, Node] = {}

    def build(self, tree: Tree, rest: _Copies) -> _Copies:
        """Add the nodes that match a tree and go on to `rest`. Return the first."""
        match tree:
            case trees.OneOf(characters):
                return tuple(self._add(Take(characters, then)) for then in rest)
            case trees.Sequence(items):
                for item in reversed(items):
                    rest = self.build(item, rest)
                return rest
            case trees.Choice(alternatives):
                return self._first_of([self.build(alternative, rest) for alternative in alternatives])
            case trees.Repeat():
                return self._repeat(tree, rest)
            case trees.Atomic(body):
                return self.build(body, (MATCH, *rest))[1:]
        return self._look(tree, rest)

    def in_order(self) -> dict[int, Node]:
        """Return the nodes, each after those that it leads to without taking a character. No such way is a circle."""
        ordered: dict[int, Node] = {}
        waiting = list(reversed(self._nodes))
        while waiting:
            node = self._nodes[waiting[-1]]
            needed = [number for number in _asked_by(node) if number > MATCH and number not in ordered]
            if needed:
                waiting += needed
            else:
                ordered[waiting.pop()] = node
        return ordered

    def _add(self, node: Node) -> int:
        if len(self._nodes) >= MOST_NODES:
            raise unsupported(f"more than {MOST_NODES:,} elements, once its counts are written out")
        number = MATCH + 1 + len(self._nodes)
        self._nodes[number] = node
        return number

    def _first_of(self, ways: list[_Copies]) -> _Copies:
        chosen = ways[-1]
        for way in reversed(ways[:-1]):
            chosen = tuple(self._add(Branch(way[0], *ends)) for ends in zip(way, chosen, strict=True))
        return chosen

    def _look(self, look: trees.LookAhead | trees.LookBehind, rest: _Copies) -> _Copies:
        ends = [(FAIL, then) if look.is_negative else (then, FAIL) for then in rest]
        if isinstance(look, trees.LookBehind):
            return tuple(self._add(Behind(look.characters, *pair)) for pair in ends)
        (test,) = self.build(look.body, (MATCH,))
        return tuple(self._add(Branch(test, *pair)) for pair in ends)

    def _repeat(self, repeat: trees.Repeat, rest: _Copies) -> _Copies:
        def again_or_rest(again: _Copies) -> _Copies:
            return self._first_of([rest, again] if repeat.is_lazy else [again, rest])

        if repeat.most is None:
            # The body leads back to the loop's nodes, so they need their numbers before they can be filled in.
            loop = tuple(self._add(Branch(FAIL, FAIL, FAIL)) for _ in rest)
            body = self.build(repeat.body, loop)
            for number, choice in zip(loop, again_or_rest(body), strict=True):
                self._nodes[number] = self._nodes[choice]
            first = body if repeat.least else loop
            required = repeat.least - 1
        else:
            first = rest
            for _ in range(repeat.most - repeat.least):
                first = again_or_rest(self.build(repeat.body, first))
            required = repeat.least
        for _ in range(required):
            first = self.build(repeat.body, first)
        return first


def _asked_by(node: Node) -> tuple[int, ...]:
    """Return the nodes that a node turns to at the same place in the text."""
    if isinstance(node, Take):
        return ()
    if isinstance(node, Behind):
        return node.then, node.otherwise
    return node.test, node.then, node.otherwise
