"""Compiled patterns and the steps that cut, against the libraries that they come from."""

import itertools
import json
import random
import time

import numpy as np
import pytest
import tiktoken
from random_patterns import PUBLISHED, random_pattern, random_text
from tokenizers import Regex, pre_tokenizers

from tokpipe.kernels.buffers import padded
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import split_step
from tokpipe.tokenizer.pretokenize.cutters import match_finder, pattern_cutter, read_cutter
from tokpipe.tokenizer.pretokenize.splits import Pattern
from tokpipe.tokenizer.stretches import Stretches

BEHAVIORS = ["isolated", "removed", "contiguous", "merged_with_previous", "merged_with_next"]
STEPS = [
    pre_tokenizers.Digits(individual_digits=True),
    pre_tokenizers.Digits(individual_digits=False),
    pre_tokenizers.Whitespace(),
    pre_tokenizers.WhitespaceSplit(),
    pre_tokenizers.BertPreTokenizer(),
    pre_tokenizers.CharDelimiterSplit("é"),
    *map(pre_tokenizers.Punctuation, BEHAVIORS),
    *(pre_tokenizers.Split(string, behavior) for string in (" ", "a.", "aa", "") for behavior in BEHAVIORS),
]


def stretches_of(strings):
    """Return some byte strings with a letter between each two, which no cutter may look at."""
    sizes = np.array([len(string) for string in strings], np.int64)
    ends = np.cumsum(sizes + 1) - 1
    return Stretches(padded(b"a".join(strings)), ends - sizes, ends)


def cut(cutter, texts):
    parts, firsts = cutter.cut(stretches_of([text.encode() for text in texts]))
    data = parts.data.tobytes()
    strings = [data[start:end].decode() for start, end in zip(parts.starts.tolist(), parts.ends.tolist(), strict=True)]
    return [strings[first:past] for first, past in itertools.pairwise(firsts)]


def assert_cuts_alike(step, texts):
    as_json = json.loads(step.__getstate__())
    for text, parts in zip(texts, cut(read_cutter(as_json), texts), strict=True):
        assert parts == [part for part, _ in step.pre_tokenize_str(text)], (as_json, text)


def assert_matches_as_in_tiktoken(pattern, texts):
    cutter = pattern_cutter(Pattern(pattern, "tiktoken", keeps_rest=False))
    # With every substring as an entry, each match is one token.
    entries = {text[start:end].encode() for text in texts for end in range(len(text) + 1) for start in range(end)}
    ranks = {entry: rank for rank, entry in enumerate(entries)}
    encoding = tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    for text, parts in zip(texts, cut(cutter, texts), strict=True):
        assert parts == [encoding.decode([rank]) for rank in encoding.encode_ordinary(text)], (pattern, text)


@pytest.mark.parametrize("step", STEPS, ids=str)
def test_each_step_cuts_as_in_tokenizers(step):
    rng = random.Random(0)
    assert_cuts_alike(step, [random_text(rng) for _ in range(500)])


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_patterns(name):
    rng = random.Random(1)
    texts = [random_text(rng) for _ in range(1000)]
    assert_cuts_alike(pre_tokenizers.Split(Regex(PUBLISHED[name]), "isolated"), texts)
    if name != "superbpe-digits":  # whose matches are empty
        assert_matches_as_in_tiktoken(PUBLISHED[name], texts[:200])


@pytest.mark.parametrize("name", ["kimi-k2", "command", "superbpe-digits", "deepseek-tail"])
def test_runs_that_reach_across_lanes_and_tiles(name):
    rng = random.Random(2)
    runs = [rng.choice("1٣ \nA中😀a'") * rng.choice([1, 2, 270, 545, 1500]) for _ in range(200)]
    texts = ["".join(runs), "1" * 4400, *("a " * size for size in range(2170, 2180)), *runs]
    assert_cuts_alike(pre_tokenizers.Split(Regex(PUBLISHED[name]), "isolated"), texts)


def test_random_patterns_and_behaviors_cut_as_in_tokenizers():
    rng = random.Random(3)
    compared = 0
    for _ in range(400):
        pattern = random_pattern(rng, depth=rng.randrange(2))
        try:
            read_cutter(split_step(pattern))
        except UnsupportedError:
            continue
        step = pre_tokenizers.Split(Regex(pattern), rng.choice(BEHAVIORS), invert=rng.random() < 0.5)
        assert_cuts_alike(step, [random_text(rng, longest=14) for _ in range(30)])
        compared += 1
    assert compared > 300


def test_random_patterns_match_as_in_tiktoken():
    rng = random.Random(4)
    compared = 0
    for _ in range(400):
        pattern = random_pattern(rng, depth=rng.randrange(2))
        try:
            assert_matches_as_in_tiktoken(pattern, [random_text(rng, longest=14) for _ in range(30)])
        except UnsupportedError:
            continue
        compared += 1
    assert compared > 200


def test_a_finder_gives_the_matches_alone():
    assert cut(match_finder({"Regex": " {2,}"}), ["a  b   ", "", " "]) == [["  ", "   "], [], []]
    assert cut(match_finder({"String": "a."}), ["a.a.ab"]) == [["a.", "a."]]
    assert cut(match_finder({"String": "a"}), []) == []
    for pattern in ({"Regex": "a*"}, {"Regex": "a|^"}, {"String": ""}):
        with pytest.raises(UnsupportedError, match="empty"):
            match_finder(pattern)


@pytest.mark.parametrize("on_bytes", [False, True])
def test_parts_stay_inside_their_stretches_on_any_bytes(on_bytes):
    rng = random.Random(5)
    text = stretches_of([rng.randbytes(rng.choice([0, 1, 2, 3, 9, 5000])) for _ in range(300)])
    for pattern in (PUBLISHED["kimi-k2"], "(?m:.)"):
        parts, firsts = read_cutter(split_step(pattern), on_bytes).cut(text)
        stretch = np.repeat(np.arange(len(text.starts)), np.diff(firsts))
        assert (text.starts[stretch] <= parts.starts).all()
        assert (parts.starts < parts.ends).all()
        assert (parts.ends <= text.ends[stretch]).all()


@pytest.mark.parametrize(
    ("pattern", "character", "parts"),
    [
        (r"\s*[\r\n]|\s", " ", 2_000_000),
        (PUBLISHED["command"], "1", 666_667),
        (PUBLISHED["kimi-k2"], "A", 1),
        ("(?:a+)+b", "a", 1),
    ],
)
def test_a_long_run_takes_linear_time(pattern, character, parts):
    cutter = read_cutter(split_step(pattern))
    cut(cutter, ["loads the kernel"])
    started = time.process_time()
    found = cutter.cut(Stretches.from_string(character * 2_000_000))
    assert time.process_time() - started < 5
    assert len(found.text.starts) == parts
