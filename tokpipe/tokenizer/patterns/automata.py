"""The two automata that cut a text by a pattern. kernels/pretokenize/automaton.py says how they run.

The backward automaton's state at a character is its *outlook*: the `Take` nodes that succeed there. That follows from
the character and the next outlook, and it answers every `Branch` at that place.

The forward automaton's state is the node that the walk has reached. With the outlook, it gives the next node, and so
where matches start and end.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tokpipe.kernels.pretokenize.automaton import ENDS_PART, MOST_FORWARD_STATES, STARTS_PART, Tables
from tokpipe.kernels.pretokenize.symbols import SYMBOLS
from tokpipe.tokenizer.patterns.classes import Classes, make_classes
from tokpipe.tokenizer.patterns.graph import FAIL, MATCH, Behind, Branch, Graph, Take
from tokpipe.tokenizer.patterns.scanning import unsupported

MOST_CELLS = 500_000  # in the automata's tables, and in what is worked out to make them
_LEAST_CELLS_PER_POSITION = MOST_CELLS // MOST_FORWARD_STATES + 1  # so the kernel can number all that are afforded

T = TypeVar("T")
_Context = frozenset[int]  # the `Behind` nodes that a character passes
_NO_CHARACTER: _Context = frozenset()

# In place of a node, for the forward automaton.
_TEXT_START = -1
_NO_MATCH = -2


class Behavior(NamedTuple):
    """What is made of the runs that a pattern finds: its matches, and the text between them.

    Each function is told of a run whether it is a match.
    """

    joins: Callable[[bool, bool], bool]  # whether a run and the next are one part
    keeps: Callable[[bool], bool]


class Automata(NamedTuple):
    classes: Classes
    tables: Tables
    keeps_all: bool  # whether no text is ever dropped


class _Outlook(NamedTuple):
    succeeding: frozenset[int]
    context: _Context  # of the character that it is at


class _Position(NamedTuple):
    node: int
    context: _Context  # of the character before


class _Numbering(Generic[T]):
    """The states that are found so far. A loop over `states` also meets those that are found on its way."""

    def __init__(self, first: T) -> None:
        self.states = [first]
        self._numbers = {first: 0}

    def number(self, state: T) -> int:
        if state not in self._numbers:
            self._numbers[state] = len(self.states)
            self.states.append(state)
        return self._numbers[state]


def make_automata(graph: Graph, behavior: Behavior) -> Automata:
    return _Builder(graph, behavior).build()


class _Builder:
    def __init__(self, graph: Graph, behavior: Behavior) -> None:
        self._graph = graph
        self._behavior = behavior
        self._takes = {number: node for number, node in graph.nodes.items() if isinstance(node, Take)}
        self._tests = {number: node for number, node in graph.nodes.items() if not isinstance(node, Take)}
        self._outlooks = _Numbering(_Outlook(frozenset(), _NO_CHARACTER))
        self._known_stops: dict[tuple[int, _Context], list[int]] = {}
        self._cells = 0

    def build(self) -> Automata:
        classes, kinds = self._classes()
        backward = self._backward(kinds)
        positions = _Numbering(_Position(_TEXT_START, _NO_CHARACTER))
        forward = []
        marks = []
        for position in positions.states:
            self._spend(max(len(backward), _LEAST_CELLS_PER_POSITION))
            moves = [self._move(position, outlook) for outlook in range(len(backward))]
            forward.append([positions.number(following) for following, _ in moves])
            marks.append([mark for _, mark in moves])
        in_part = [self._is_in_part(position.node) for position in positions.states]
        tables = Tables(np.array(backward), np.array(forward).T, np.array(marks).T, np.array(in_part))
        # The first outlook is that of the text's end. It counts here only if a character can have it too.
        after_characters = tables.forward[np.unique(tables.backward)]
        return Automata(classes, tables, keeps_all=bool(tables.in_part[after_characters].all()))

    def _spend(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MOST_CELLS:
            raise unsupported(f"an automaton of more than {MOST_CELLS:,} cells")

    def _classes(self) -> tuple[Classes, list[_Outlook]]:
        """Return the classes, and for each the `Take` nodes and the `Behind` nodes that have it."""
        readers: dict[tuple[int, ...], list[int]] = {}
        for number, node in self._graph.nodes.items():
            if not isinstance(node, Branch):
                readers.setdefault(node.characters, []).append(number)
        classes = make_classes(list(readers))
        by_place = list(readers.values())
        kinds = []
        for places in classes.sets.values():
            numbers = frozenset(number for place in places for number in by_place[place])
            kinds.append(_Outlook(numbers.intersection(self._takes), numbers.difference(self._takes)))
        return classes, kinds

    def _backward(self, kinds: list[_Outlook]) -> list[list[int]]:
        contexts = {kind.context for kind in kinds}
        rows = []
        for outlook, _ in enumerate(self._outlooks.states):
            self._spend(SYMBOLS)
            leading_on = {context: self._leading_on(outlook, context) for context in contexts}
            earlier = [_Outlook(takes & leading_on[context], context) for takes, context in kinds]
            rows.append([self._outlooks.number(found) for found in earlier])
        return rows

    def _leading_on(self, outlook: int, context: _Context) -> set[int]:
        """Return the `Take` nodes whose next node succeeds at a place."""
        stops = self._stops(outlook, context)
        return {number for number, take in self._takes.items() if stops[take.then] != FAIL}

    def _stops(self, outlook: int, context: _Context) -> list[int]:
        """Return, by node, where a walk from it stops at a place: at the `Take` that goes on, or at MATCH or FAIL."""
        if (outlook, context) in self._known_stops:
            return self._known_stops[outlook, context]
        self._spend(len(self._graph.nodes))
        stops = [FAIL, MATCH] + [FAIL] * len(self._graph.nodes)
        for number in self._outlooks.states[outlook].succeeding:
            stops[number] = number
        for number, node in self._tests.items():
            passes = number in context if isinstance(node, Behind) else stops[node.test] != FAIL
            stops[number] = stops[node.then if passes else node.otherwise]
        self._known_stops[outlook, context] = stops
        return stops

    def _move(self, position: _Position, outlook: int) -> tuple[_Position, int]:
        """Return the position after the character that has an outlook, and the marks before that character."""
        stops = self._stops(outlook, position.context)
        context = self._outlooks.states[outlook].context
        was_match = position.node >= MATCH
        if was_match and stops[position.node] > MATCH:  # the match goes on
            return _Position(self._takes[stops[position.node]].then, context), 0

        joins = self._behavior.joins
        stop = stops[self._graph.start]
        is_match = stop > MATCH
        if position.node == _TEXT_START:
            is_joined = False
        elif was_match or is_match:
            is_joined = joins(was_match, is_match)
        else:  # An empty match counts only between two characters that are in no match.
            is_joined = stop == FAIL or (joins(False, True) and joins(True, False))
        node = self._takes[stop].then if is_match else _NO_MATCH
        marks = ENDS_PART * self._is_in_part(position.node) | STARTS_PART * self._is_in_part(node)
        return _Position(node, context), 0 if is_joined else marks

    def _is_in_part(self, node: int) -> bool:
        return node != _TEXT_START and self._behavior.keeps(node != _NO_MATCH)
