"""The steps of a pre-tokenizer that only cut. Each is a pattern, and a rule for what is made of its matches."""

import functools
import operator

import numpy as np

from tokpipe.kernels.pretokenize.automaton import cut_stretches, make_automaton, make_class_table
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.patterns import sets
from tokpipe.tokenizer.patterns.automata import Behavior, make_automata
from tokpipe.tokenizer.patterns.graph import make_graph
from tokpipe.tokenizer.patterns.parsing import parse
from tokpipe.tokenizer.patterns.tree import Choice, OneOf, Tree, literal, may_be_empty, run_of
from tokpipe.tokenizer.pretokenize.steps import Cutter, Parts
from tokpipe.tokenizer.stretches import Stretches

# By their names in tokenizer.json. Each function is told of a run whether it is a delimiter.
_BEHAVIORS = {
    "Isolated": Behavior(joins=lambda left, right: False, keeps=lambda run: True),
    "Removed": Behavior(joins=lambda left, right: False, keeps=operator.not_),
    "Contiguous": Behavior(joins=operator.eq, keeps=lambda run: True),
    "MergedWithPrevious": Behavior(joins=lambda left, right: right and not left, keeps=lambda run: True),
    "MergedWithNext": Behavior(joins=lambda left, right: left and not right, keeps=lambda run: True),
}


class PatternCutter(Cutter):
    """Cuts at the delimiters that a pattern matches. With `invert`, the delimiters are what it does not match."""

    def __init__(self, tree: Tree, behavior: str, invert: bool = False) -> None:
        if behavior not in _BEHAVIORS:
            raise UnsupportedError(f"the split behavior {behavior}")
        rule = _BEHAVIORS[behavior]
        classes, *tables = make_automata(make_graph(tree), _inverted(rule) if invert else rule)
        self._automaton = make_automaton(make_class_table(classes.firsts, classes.numbers), *tables)

    def cut(self, text: Stretches) -> Parts:
        starts = np.ascontiguousarray(text.starts, np.int64)
        ends = np.ascontiguousarray(text.ends, np.int64)
        sizes = ends - starts
        notes = np.empty(sizes.max(initial=0), np.int64)
        # There is room for a part at each byte. Memory that is never written to costs nothing.
        room = int(sizes.sum()) + 1
        part_starts = np.empty(room, np.int64)
        part_ends = np.empty(room, np.int64)
        firsts = np.empty(len(starts) + 1, np.int64)
        count = cut_stretches(text.data, starts, ends, self._automaton, notes, part_starts, part_ends, firsts)
        firsts[-1] = count
        return Parts(text._replace(starts=part_starts[:count], ends=part_ends[:count]), firsts)


def read_cutter(step: Json) -> Cutter:
    """Return the cutter for a step of a tokenizer.json, or raise UnsupportedError."""
    match step:
        case {"type": "Split", "pattern": pattern, "behavior": str(behavior)}:
            return _compiled(_read_pattern(pattern), behavior, bool(step.get("invert")))
        case {"type": "Digits", "individual_digits": individual}:
            return _compiled(OneOf(sets.named("numeric")), "Isolated" if individual else "Contiguous")
        case {"type": "Punctuation"}:
            return _compiled(OneOf(sets.named("punctuation")), str(step.get("behavior", "Isolated")))
        case {"type": "CharDelimiterSplit", "delimiter": str(delimiter)} if len(delimiter) == 1:
            return _compiled(literal(delimiter), "Removed")
    return _only_matches(_words_of(step["type"]))


def match_finder(pattern: Json) -> Cutter:
    """Return a cutter whose parts are the matches of a pattern, as a tokenizer.json gives one."""
    tree = _read_pattern(pattern)
    if may_be_empty(tree):
        raise UnsupportedError("a pattern that may match the empty string")
    return _only_matches(tree)


def _words_of(kind: str) -> Tree:
    """Return the pattern of the parts of a step that drops white space."""

    def run_without(characters: sets.CharacterSet) -> Tree:
        return run_of(sets.complement(sets.union(characters, sets.named(r"\s"))))

    if kind == "WhitespaceSplit":
        return run_without(())
    if kind == "Whitespace":
        return Choice((run_of(sets.named("word")), run_without(sets.named("word"))))
    if kind == "BertPreTokenizer":
        return Choice((OneOf(sets.named("punctuation")), run_without(sets.named("punctuation"))))
    raise UnsupportedError(f"the pre-tokenizer {kind}")


def _read_pattern(pattern: Json) -> Tree:
    match pattern:
        case {"Regex": str(text)}:
            return parse(text, "tokenizers")
        case {"String": str(text)}:
            return literal(text)
    raise UnsupportedError("a pattern that is neither a Regex nor a String")


def _only_matches(tree: Tree) -> PatternCutter:
    return _compiled(tree, "Removed", invert=True)


@functools.lru_cache(maxsize=64)
def _compiled(tree: Tree, behavior: str, invert: bool = False) -> PatternCutter:
    return PatternCutter(tree, behavior, invert)


def _inverted(rule: Behavior) -> Behavior:
    return Behavior(joins=lambda left, right: rule.joins(not left, not right), keeps=lambda run: rule.keeps(not run))
