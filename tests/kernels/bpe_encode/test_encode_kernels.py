"""Encoding against Hugging Face's library and the textbook algorithm."""

import json
import random

import pyarrow as pa
import pytest
import tokenizers
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_support import SPECIAL_TOKENS, count_pretokens
from support import SPLITS, awkward_texts, from_json, unchecked_ids, write_learned

from tokpipe.kernels.bpe_encode import cache, characters
from tokpipe.training.bpe.merges import Rules, learn_merges


def learn_pairs(texts, split, wanted):
    """Return the merges that some texts give, as (left, right) in rank order."""
    return [merge.pair for merge in learn_merges(count_pretokens(texts, split), wanted, 1, Rules())]


def train_json(texts, split, wanted):
    """Return the content of a tokenizer.json that is trained on some texts."""
    return write_learned(learn_pairs(texts, split, wanted), split, SPECIAL_TOKENS)


def ids_from(library_tokenizer, texts):
    """Return the ids that one of Hugging Face's tokenizers gives each text."""
    return [encoding.ids for encoding in library_tokenizer.encode_batch_fast(texts)]


@pytest.mark.parametrize("name", SPLITS)
@pytest.mark.parametrize("cache_lines", [2, 1 << 12])
def test_ids_agree_with_hugging_face(name, cache_lines, monkeypatch):
    """The tokenizer is trained until whole pre-tokens are tokens, so that any wrong cut shows as other ids."""
    monkeypatch.setattr(cache, "CACHE_LINES", {0: cache_lines})
    texts = awkward_texts(6000, seed=cache_lines) + awkward_texts(30, longest=3000)
    content = train_json(texts[::2], name, 20_000)
    ours = from_json(content)
    theirs = tokenizers.Tokenizer.from_str(content.decode())
    for allow_special in (False, True):
        theirs.encode_special_tokens = not allow_special
        assert ours.encode_batch(texts, allow_special=allow_special).to_pylist() == ids_from(theirs, texts)


@settings(max_examples=60)
@given(
    corpus=st.lists(st.text("abc", min_size=1, max_size=40), min_size=1, max_size=8),
    text=st.text("abc", min_size=1, max_size=300) | st.integers(1, 3000).map(lambda size: "a" * size),
)
def test_merging_agrees_on_short_and_long_pretokens(corpus, text):
    pairs = learn_pairs(corpus, "gpt2", 25)
    tokenizer = from_json(write_learned(pairs, "gpt2", SPECIAL_TOKENS))
    assert tokenizer.encode(text) == twins.merge(text.encode(), pairs)


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32), letters=st.sampled_from(["a中丫", "éèф ", "กข中é😀a"]), is_shuffled=st.booleans())
def test_starting_from_characters_changes_no_id(seed, letters, is_shuffled):
    """Merges cross characters at every stage, and may rank before those that make their halves."""
    rng = random.Random(seed)

    def random_text():
        longest = rng.choice([4, 30, 500])
        return "".join(rng.choices(letters, k=rng.randint(1, longest)))

    texts = [random_text() for _ in range(30)]
    corpus = texts[: rng.randint(1, 9)]
    content = json.loads(train_json(corpus, "o200k", rng.randint(1, 60)))
    merges = content["model"]["merges"]
    if is_shuffled and merges:
        for _ in range(rng.randint(1, 9)):
            new_rank = rng.randrange(len(merges))
            old_rank = rng.randrange(len(merges))
            merges.insert(new_rank, merges.pop(old_rank))
    theirs = tokenizers.Tokenizer.from_str(json.dumps(content))
    assert from_json(content).encode_batch(texts).to_pylist() == ids_from(theirs, texts)


def test_wide_ids_agree_with_hugging_face():
    rng = random.Random(2)

    def random_word():
        return "".join(rng.choices("abcdéф中", k=rng.randint(3, 12)))

    texts = [" ".join(random_word() for _ in range(99)) for _ in range(500)]
    content = train_json(texts, "o200k", 70_000)
    ids = from_json(content).encode_batch(texts)
    assert ids.type == pa.list_(pa.uint32())
    assert max(ids.values.to_pylist()) > 65_535
    assert ids.to_pylist() == ids_from(tokenizers.Tokenizer.from_str(content.decode()), texts)


def test_ids_that_differ_only_in_their_high_bits_are_told_apart():
    """A slot of the table of pairs has the high bits of a left id apart from the rest."""
    texts = awkward_texts(300)
    content = json.loads(train_json(texts, "gpt2", 700))
    content["added_tokens"] = []
    vocab = content["model"]["vocab"]
    content["model"]["vocab"] = {name: entry_id << 11 for name, entry_id in vocab.items()}
    theirs = tokenizers.Tokenizer.from_str(json.dumps(content))
    assert from_json(content).encode_batch(texts).to_pylist() == ids_from(theirs, texts)


def test_characters_whose_threats_have_no_room_are_merged_from_bytes(monkeypatch):
    monkeypatch.setattr(characters, "_MOST_THREAT_SETS", 3)
    texts = awkward_texts(300)
    content = train_json(texts, "o200k", 700)
    theirs = tokenizers.Tokenizer.from_str(content.decode())
    theirs.encode_special_tokens = True
    assert from_json(content).encode_batch(texts).to_pylist() == ids_from(theirs, texts)


def test_a_cache_that_grows_keeps_each_line_where_its_hash_leads(monkeypatch):
    monkeypatch.setattr(cache, "CACHE_LINES", {0: 2, 100: 8, 200: 16})
    growing = cache.GrowingCache("uint32")
    small_lines = growing.lines_for(99).reshape(2, -1)
    small_lines[:] = [[1], [2]]
    large_lines = growing.lines_for(1).reshape(8, -1)
    assert large_lines.tolist() == small_lines[[0, 1] * 4].tolist()
    large_lines[:] = [[line] for line in range(8)]
    assert growing.lines_for(100).reshape(16, -1)[:, 0].tolist() == [*range(8), *range(8)]


def test_a_text_is_encoded_alike_whatever_lies_around_it(small):
    texts = awkward_texts(400)
    all_in_one_buffer = pa.array(texts, pa.large_string())
    for index, text in enumerate(texts):
        among_others = all_in_one_buffer.slice(index, 1)
        assert small.encode_batch(among_others).to_pylist() == [small.encode(text)]


def test_bytes_that_are_not_utf8_stay_inside_their_buffers(small):
    rng = random.Random(3)
    contents = [rng.randbytes(rng.randrange(200)) for _ in range(500)]
    contents += [b"\xf0", b"a\xe2", b"\xff" * 99]
    unchecked_strings = pa.array(contents, pa.large_binary()).view(pa.large_string())
    id_lists = unchecked_ids(small, unchecked_strings)
    assert [b"".join(map(small.token_bytes, ids)) for ids in id_lists] == contents
