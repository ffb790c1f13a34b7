"""The steps of a pre-tokenizer that only cut. Each is a pattern, and a rule for what is made of its matches."""

import functools
import operator
from typing import NamedTuple

from tokpipe.kernels.pretokenize.automaton import cut_stretches, make_automaton, make_cuts, make_scratch
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import Json
from tokpipe.tokenizer.patterns import sets
from tokpipe.tokenizer.patterns.automata import Behavior, make_automata
from tokpipe.tokenizer.patterns.classes import make_symbols
from tokpipe.tokenizer.patterns.graph import make_graph
from tokpipe.tokenizer.patterns.parsing import parse
from tokpipe.tokenizer.patterns.tree import Choice, OneOf, Tree, literal, may_be_empty, run_of
from tokpipe.tokenizer.pretokenize.splits import Pattern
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


class _Rule(NamedTuple):
    """A pattern matches the delimiters. With `invert`, they are what it does not match."""

    tree: Tree
    behavior: str
    invert: bool = False


class PatternCutter(Cutter):
    """Cuts by a compiled pattern."""

    def __init__(self, rule: _Rule, on_bytes: bool) -> None:
        automata = make_automata(make_graph(rule.tree), _behavior_of(rule))
        symbol_table, symbol_classes = make_symbols(automata.classes, on_bytes)
        self._automaton = make_automaton(symbol_table, symbol_classes, automata.tables)
        self.keeps_all = automata.keeps_all

    def cut(self, text: Stretches) -> Parts:
        cuts = make_cuts(text.size, len(text.starts))
        scratch = make_scratch(text.longest, len(text.starts))
        count = cut_stretches(*text.for_kernels(), self._automaton, scratch, cuts)
        return Parts(text._replace(starts=cuts.starts[:count], ends=cuts.ends[:count]), cuts.firsts)


def read_cutter(step: Json, on_bytes: bool = False) -> PatternCutter:
    """Return the cutter for a step of a tokenizer.json, or raise UnsupportedError.

    `on_bytes` is for a step after ByteLevel, which sees each byte as its character in GPT-2's alphabet.
    """
    return _compiled(_read_rule(step), on_bytes)


def match_finder(pattern: Json) -> Cutter:
    """Return a cutter whose parts are the matches of a pattern, as a tokenizer.json gives one."""
    return _compiled(_only_matches(_never_empty(_read_pattern(pattern))))


def pattern_cutter(pattern: Pattern) -> PatternCutter:
    """Return the cutter for a split pattern, or raise UnsupportedError."""
    tree = parse(pattern.text, pattern.dialect)
    if pattern.dialect == "tiktoken":  # which takes an empty match for a pre-token, and cannot encode it
        tree = _never_empty(tree)
    return _compiled(_Rule(tree, "Isolated") if pattern.keeps_rest else _only_matches(tree))


def _read_rule(step: Json) -> _Rule:
    match step:
        case {"type": "Split", "pattern": pattern, "behavior": str(behavior)}:
            return _Rule(_read_pattern(pattern), behavior, bool(step.get("invert")))
        case {"type": "Digits", "individual_digits": individual}:
            return _Rule(OneOf(sets.named("numeric")), "Isolated" if individual else "Contiguous")
        case {"type": "Punctuation"}:
            return _Rule(OneOf(sets.named("punctuation")), str(step.get("behavior", "Isolated")))
        case {"type": "CharDelimiterSplit", "delimiter": str(delimiter)} if len(delimiter) == 1:
            return _Rule(literal(delimiter), "Removed")
    return _only_matches(_words_of(step["type"]))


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


def _never_empty(tree: Tree) -> Tree:
    if may_be_empty(tree):
        raise UnsupportedError("a pattern that may match the empty string")
    return tree


def _only_matches(tree: Tree) -> _Rule:
    return _Rule(tree, "Removed", invert=True)


def _behavior_of(rule: _Rule) -> Behavior:
    if rule.behavior not in _BEHAVIORS:
        raise UnsupportedError(f"the split behavior {rule.behavior}")
    plain = _BEHAVIORS[rule.behavior]
    if not rule.invert:
        return plain
    return Behavior(joins=lambda left, right: plain.joins(not left, not right), keeps=lambda run: plain.keeps(not run))


@functools.lru_cache(maxsize=64)
def _compiled(rule: _Rule, on_bytes: bool = False) -> PatternCutter:
    return PatternCutter(rule, on_bytes)
