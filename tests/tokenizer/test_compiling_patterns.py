"""What the pattern compiler takes and turns away, and its sets of characters."""

import contextlib
import random
import time

import make_unicode_sets
import pytest
from make_unicode_classes import EVERYTHING
from random_patterns import PUBLISHED
from tokenizers import Regex, pre_tokenizers

from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.patterns import sets
from tokpipe.tokenizer.pretokenize.cutters import pattern_cutter, read_cutter
from tokpipe.tokenizer.pretokenize.splits import Pattern
from tokpipe.tokenizer.stretches import Stretches, gather_stretches

LIBRARIES = {"tokenizers": make_unicode_sets.tokenizers_matches, "tiktoken": make_unicode_sets.tiktoken_matches}


def compiled(pattern, dialect="tokenizers"):
    return pattern_cutter(Pattern(pattern, dialect, keeps_rest=False))


def kept_by(cutter, text):
    data, starts, ends, _ = cutter.cut(Stretches.from_string(text)).text
    return gather_stretches(data, starts, ends)[: (ends - starts).sum()].tobytes().decode()


@pytest.mark.parametrize("dialect", LIBRARIES)
@pytest.mark.parametrize("pattern", [r"[\p{L}&&[^\p{Han}]]", r"\w", r"[\w]", r"[\d\s\p{P}]", r"\P{C}", "(?i:[a-zа-я])"])
def test_a_class_has_its_librarys_code_points(pattern, dialect):
    assert sets.of(kept_by(compiled(pattern, dialect), EVERYTHING)) == sets.of(LIBRARIES[dialect](pattern))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "theirs"),
    [
        ({"type": "Digits", "individual_digits": False}, pre_tokenizers.Digits()),
        ({"type": "Whitespace"}, pre_tokenizers.Whitespace()),
        ({"type": "BertPreTokenizer"}, pre_tokenizers.BertPreTokenizer()),
    ],
)
def test_a_step_cuts_every_code_point_as_in_tokenizers(step, theirs):
    parts = read_cutter(step).cut(Stretches.from_string(EVERYTHING)).text
    expected = [len(part.encode()) for part, _ in theirs.pre_tokenize_str(EVERYTHING)]
    assert (parts.ends - parts.starts).tolist() == expected


@pytest.mark.slow
def test_the_shipped_sets_are_the_libraries():
    assert make_unicode_sets.TARGET.read_text() == make_unicode_sets.render()


@pytest.mark.parametrize(
    ("pattern", "feature"),
    [
        (r"(a)\1", "a back-reference"),
        ("(?<=ab)c", "a look-behind"),
        ("(?:a*)+", "a repeat of what may be empty"),
        (r"\b.+a", "before an opening"),
        ("(?i:ss)", "fold"),
        ("(?i:ß)", "fold"),
        (r"(?i:\p{Lu})", r"\(\?i\) on"),
        (r"\p{Klingon}", "Klingon"),
        ("[[:alpha:]]", "alpha"),
        ("(a", "unfinished"),
        ("[ab]{30}a", "500,000 cells"),
        ("a{900}b{900}", "500,000 cells"),
        ("(?:a{999}){999}", "4,000 elements"),
        ("(" * 999 + "a" + ")" * 999, "nesting"),
        ("[" * 999 + "a" + "]" * 999, "nesting"),
        ("a" * 10_001, "10,000 characters"),
        ("|".join(map(chr, range(0x4E00, 0x4E50))), "kinds of character"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_compiled_is_turned_away_quickly(pattern, feature):
    started = time.process_time()
    with pytest.raises(UnsupportedError, match=feature):
        compiled(pattern)
    assert time.process_time() - started < 2


def test_a_jumble_of_signs_is_compiled_only_if_its_library_takes_it():
    rng = random.Random(0)
    signs = [*"ab-^$.|()[]{}?*+,12\\", "&&", "(?:", "(?i)", "(?=", "(?<=", r"\s", r"\p{L}", r"\b", "{1,2}", "[a", "b]"]
    text = "ab-^$.|()[]{}?*+,12\\& aabbAB\n11,a{b}"
    for _ in range(1500):
        pattern = "".join(rng.choices(signs, k=rng.randint(1, 6)))
        with contextlib.suppress(UnsupportedError):
            found = kept_by(compiled(pattern), text)
            step = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
            assert found == make_unicode_sets.kept_by(step, text), pattern
        with contextlib.suppress(UnsupportedError):
            found = kept_by(compiled(pattern, "tiktoken"), text)
            assert found == make_unicode_sets.tiktoken_matches(pattern, text), pattern


def test_a_pattern_is_known_to_match_all_text_or_not():
    assert compiled(PUBLISHED["kimi-k2"], "tiktoken").keeps_all
    assert compiled(r"\s|\S+").keeps_all
    assert not compiled(r"\S+|\s\s").keeps_all
    assert not compiled(".").keeps_all
