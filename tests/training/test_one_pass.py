"""The sampler's short cuts give what the long way does."""

import itertools
import random

import numpy as np
import pyarrow as pa
import pytest
from support import contents, write
from training_support import use_small_units

import tokpipe
from tokpipe.training.sampling import buckets, one_pass, passages


def prose(rng, words):
    return " ".join(f"w{rng.randrange(3000):x}" + rng.choice(["", "", ".\n", ","]) for _ in range(words))


def records(with_repeats):
    """Return enough of one language to hold some out, with a few documents of several passages."""
    rng = random.Random(0)
    long_texts = [prose(rng, 25_000) for _ in range(3)]
    texts = [prose(rng, 200) for _ in range(300)] + long_texts
    rng.shuffle(texts)
    listed = [{"lang": "en", "text": text} for text in texts] + [{"lang": "de", "text": "Nur ein Satz."}]
    if with_repeats:
        listed.append({"lang": "en", "text": long_texts[0][:100_000] + " and another end"})
        listed.append({"lang": "fr", "text": texts[0]})  # a language that is left with nothing
    return listed


@pytest.mark.parametrize(
    ("with_repeats", "changed", "is_read_again"),
    [
        (False, {}, False),
        (True, {}, True),
        (False, {"MOST_DOUBTFUL": 0}, True),
        (False, {"FIRST_SURE_BUCKET": 0}, True),
    ],
)
def test_one_pass_gives_the_files_of_two(with_repeats, changed, is_read_again, tmp_path, monkeypatch):
    use_small_units(monkeypatch)
    for name, value in changed.items():
        monkeypatch.setattr(one_pass, name, value)
    mended = []
    mend = one_pass.GuessedSample.mend
    monkeypatch.setattr(one_pass.GuessedSample, "mend", lambda *arguments: mended.append(mend(*arguments)))
    corpus = write(tmp_path / "a.jsonl", records(with_repeats))

    tokpipe.train(corpus, tmp_path / "one" / "t", vocab_size=600, workers=2)
    monkeypatch.setattr("tokpipe.training.sampling.sampler.MOST_GUESSED", 0)
    tokpipe.train(corpus, tmp_path / "two" / "t", vocab_size=600, workers=2)
    assert contents(tmp_path / "one" / "t") == contents(tmp_path / "two" / "t")
    assert bool(mended) == is_read_again


def test_doubtful_documents_count_with_their_junk_and_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(one_pass, "MOST_DOUBTFUL", 100_000)
    monkeypatch.setattr(one_pass, "FIRST_SURE_BUCKET", buckets.BUCKETS)
    kept_sizes = []
    add = one_pass.GuessedSample.add

    def measure_and_add(self, block, guessed):
        kept_sizes.append(sum(bucketed.documents.nbytes for bucketed in guessed.doubtful))
        add(self, block, guessed)

    monkeypatch.setattr(one_pass.GuessedSample, "add", measure_and_add)
    corpus = write(tmp_path / "a.jsonl", [{"text": "spam and eggs " * 50_000}])
    tokpipe.train(corpus, tmp_path / "t", vocab_size=265, workers=1)
    assert max(kept_sizes) <= one_pass.MOST_DOUBTFUL


def test_a_head_never_passes_junk_off_as_text(monkeypatch):
    rng = random.Random(1)
    texts = []
    for _ in range(300):
        size = rng.randrange(1000, 60_000)
        period = size // rng.randrange(8, 40)  # on both sides of the limit
        unit = rng.choice([rng.randbytes(period // 2).hex(), prose(rng, period // 3)])
        texts.append((unit * 80)[:size])
    # A run that begins just before the head's end is not matched there, and these compress to only a few bytes.
    for size, lead in itertools.product(range(5800, 6200, 50), range(1, 16)):
        texts.append(("-" * (size // 4 - lead)).ljust(size, "="))
    whole = passages.Passages(pa.array(texts, pa.large_string()), np.arange(len(texts)))
    shortened = passages.shorten_junk(whole).text
    monkeypatch.setattr(passages, "_compressed_head_size", lambda text, compressor: 0)
    assert shortened == passages.shorten_junk(whole).text
    assert shortened != whole.text


def test_keys_beside_the_edges_fall_into_their_buckets():
    edges = buckets.EDGES
    keys = np.concatenate([edges - np.uint64(1), edges, edges + np.uint64(1), np.array([0, 2**64 - 1], np.uint64)])
    assert buckets.buckets_of(keys).tolist() == np.searchsorted(edges, keys).tolist()
