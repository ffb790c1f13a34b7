"""Split patterns that a user gives."""

import json

import pytest
import tokenizers
from handmade import GPT2_BYTE_LEVEL, document, sequence
from published_files import AWKWARD, json_text, train_with_hugging_face, write_unknown_ranks
from random_patterns import PUBLISHED
from references import openai_settings, read_ranks, with_tiktoken, with_tokenizers
from support import SAMPLE, cli, published, refused, sample_records, write

import tokpipe
from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.errors import RefusedByTiktokenError
from tokpipe.tokenizer.loading import Stored


def test_a_pattern_of_ones_own_is_translated(tmp_path):
    pattern = r"(?:\p{N}){1,3}+|[^\S\r\n]{2}+|\s++$|^.|\p{L}+|\s"
    source = write_unknown_ranks(tmp_path / "t.tiktoken")
    cli("convert", source, "--split", pattern, "-o", tmp_path / "t.json", "--format", "hf")
    expected = with_tiktoken(pattern, read_ranks(source.read_bytes()))(AWKWARD)
    assert with_tokenizers((tmp_path / "t.json").read_text())(AWKWARD) == expected


@pytest.mark.parametrize(
    ("pattern", "engine", "drops_text"),
    [(PUBLISHED["kimi-k2"], "tokpipe", False), (r"\p{L}+|\d", "tokpipe", True), (r"(\w)\1|\S", "tiktoken", True)],
)
def test_a_rank_file_with_any_pattern_gives_tiktokens_ids(tmp_path, pattern, engine, drops_text):
    source = write_unknown_ranks(tmp_path / "t.tiktoken")
    tokenizer = tokpipe.Tokenizer.load(source, split=pattern)
    assert tokenizer.engine.startswith(engine)
    assert bool(engine_of(tokenizer).definition.notes) == drops_text
    expected = with_tiktoken(pattern, read_ranks(source.read_bytes()))(AWKWARD)
    assert tokenizer.encode_batch(AWKWARD).to_pylist() == expected


def test_a_chain_can_be_extended_but_is_no_rank_file(tmp_path):
    chain = sequence([{"type": "Punctuation"}, GPT2_BYTE_LEVEL, {"type": "Digits", "individual_digits": True}])
    base = write(tmp_path / "base.json", json.dumps(document(pre_tokenizer=chain)))
    extended = tokpipe.train(SAMPLE, vocab_size=400, extend=base)
    assert json.loads(json_text(extended))["pre_tokenizer"] == chain
    assert extended.encode_batch(AWKWARD).to_pylist() == with_tokenizers(json_text(extended))(AWKWARD)
    refusal = cli("convert", base, "-o", tmp_path / "t.tiktoken", "--format", "tiktoken", code=2)
    assert "several steps" in refusal.stderr


@pytest.mark.parametrize(("pattern", "engine"), [(r"\p{L}+|\p{N}{2}", "tokpipe"), (r"\p{L}+|(\d)\1", "tokenizers")])
def test_training_with_any_pattern_gives_hugging_faces_merges(pattern, engine):
    texts = [record["text"] for record in sample_records()]
    split_step = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    theirs = train_with_hugging_face(texts, split_step, vocab_size=999)
    ours = tokpipe.train(SAMPLE, vocab_size=1000, classic=True, split=pattern)
    assert ours.engine.startswith(engine)
    assert json.loads(json_text(ours))["model"]["merges"] == theirs["merges"]
    with refused(2, "--split", "Mend the pattern"):
        tokpipe.train(SAMPLE, vocab_size=300, split="(a")


def test_a_pattern_means_the_same_wherever_it_is_named(tmp_path):
    source = write_unknown_ranks(tmp_path / "t.tiktoken")
    write(tmp_path / "t.tiktoken.json", json.dumps({"pattern": "cl100k"}))
    assert tokpipe.Tokenizer.load(source).encode("the 1") == published("cl100k_base.tiktoken").encode("the 1")

    tiktokens_own = openai_settings("cl100k_base")["pat_str"]
    trained = tokpipe.train(write(tmp_path / "a.txt", "1234567 " * 9), vocab_size=300, split=tiktokens_own)
    assert len(trained.encode("1234567")) == 3

    refusal = cli("convert", source, "--split", r" ?\w+|\s", "-o", tmp_path / "hf", "--format", "hf", code=2)
    assert "other ids" in refusal.stderr


def test_a_pattern_that_tiktoken_refuses_is_blamed_on_whoever_gave_it(tmp_path):
    source = write_unknown_ranks(tmp_path / "t.tiktoken")
    with pytest.raises(RefusedByTiktokenError):
        tokpipe.Tokenizer(Stored(source.read_bytes(), split="(a"), "test")
    with refused(2, "--split is refused by tiktoken", "Mend the pattern"):
        tokpipe.Tokenizer.load(source, split="(a")

    write(tmp_path / "t.tiktoken.json", json.dumps({"pattern": "(a"}))
    with refused(3, "t.tiktoken is refused by tiktoken", "Check the file"):
        tokpipe.Tokenizer.load(source)
