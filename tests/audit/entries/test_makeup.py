"""What a vocabulary holds, and which of its entries can be reached, in every family."""

import collections
import json

import polars as pl
import pytest
import sentencepiece
import tokenizers
from entries_support import built, numbered, row_of, summary_of, tokens, word_list, wordpiece
from support import cli, from_hub, from_json, inflate, published, refused, shared
from tokenizers import models, normalizers, pre_tokenizers

import tokpipe
from tokpipe import verbs
from tokpipe.tokenizer import engine_of

ORDINARY = pl.col("kind") == "ordinary"


def inventory(tokenizer):
    return verbs.vocab(tokenizer, None, None, None, {})


def library_twin(tokenizer):
    return tokenizers.Tokenizer.from_str(engine_of(tokenizer).definition.files["tokenizer.json"].decode())


@pytest.mark.parametrize(("name", "partial", "unreachable"), [("gpt2", 216, 0), ("gpt-neox-olmo", 369, 221)])
def test_the_counts_of_land_and_bartolo(name, partial, unreachable):
    summary, frame = inventory(published(f"{name}.tokenizer.json"))
    assert (summary["partial_entries"], summary["unreachable_entries"]) == (partial, unreachable)
    assert (frame["partial"].sum(), frame["unreachable"].sum()) == (partial, unreachable)
    assert summary["undecided_entries"] == 0


def test_the_figures_agree_with_a_plain_count(gpt2):
    summary, frame = inventory(gpt2)
    entries = engine_of(gpt2).vocabulary.entries.to_pylist()[: gpt2.eos_id]
    texts = [entry.decode(errors="replace") for entry in entries]
    for row in summary["lengths"]:
        assert row["entries"] == sum(row["least_bytes"] <= len(entry) <= row["most_bytes"] for entry in entries)
    for table in ("lengths", "scripts", "contents"):
        assert sum(row["entries"] for row in summary[table]) == len(entries)
    numbers = [text.removeprefix(" ") for text in texts if text.removeprefix(" ").isdecimal()]
    by_digits = collections.Counter(min(5, len(number)) for number in numbers)
    assert {row["least_digits"]: row["entries"] for row in summary["digits"]} == by_digits
    assert summary["white_space"]["line_break"] == sum("\n" in text or "\r" in text for text in texts)
    assert summary["longest"][0]["bytes"] == max(map(len, entries))
    assert list(map(bytes.fromhex, frame["hex"])) == [*entries, b"<|endoftext|>"]


def test_scripts_and_contents():
    expected = {
        "ªﬁ": ("Latin", "letters"),  # whose names start with FEMININE and LATIN
        "ｶー": ("Katakana", "letters"),
        "々": ("Han", "letters"),
        "e\u0301": ("Latin", "letters"),
        "𞤀": ("Adlam", "letters"),
        "aа": ("mixed", "letters"),
        "٣٤": ("Arabic", "digits"),
        "12": ("none", "digits"),
        "1st": ("Latin", "other"),
        "→😀": ("none", "punctuation"),
        "\u3000\n": ("none", "white space"),
    }
    frame = tokpipe.vocab(word_list(*expected)).filter(ORDINARY)
    assert dict(zip(frame["token"], frame.select("script", "content").rows(), strict=True)) == expected


def test_a_gap_in_the_ids_is_no_entry():
    summary, frame = inventory(published("cl100k_base.tiktoken"))
    assert (summary["vocab_size"], summary["entries"], summary["unassigned_ids"]) == (100_277, 100_261, 16)
    assert frame["id"].to_list()[-6:] == [100_255, 100_257, 100_258, 100_259, 100_260, 100_276]


def test_a_fallback_byte_is_unreachable_if_a_piece_spells_the_same():
    name = "mistral-v1.sentencepiece.model"
    library = sentencepiece.SentencePieceProcessor(model_proto=inflate(shared(f"tokenizers/{name}.zst")))
    shadowed = [byte for byte in range(128) if library.piece_to_id(chr(byte).replace(" ", "▁")) != library.unk_id()]
    for tokenizer in (published(name), published("mistral-v1-converted.tokenizer.json")):
        frame = tokpipe.vocab(tokenizer)
        assert tokens(frame, pl.col("unreachable")) == list(map(chr, shadowed))
        assert frame.filter(token="A").select("kind", "unreachable").rows() == [
            ("fallback byte", True),
            ("ordinary", False),
        ]


@pytest.mark.slow
def test_unigram_agrees_with_the_library():
    tokenizer = from_hub("FacebookAI/xlm-roberta-base")
    library = library_twin(tokenizer)
    frame = tokpipe.vocab(tokenizer).filter(ORDINARY)
    expected = []
    for number in frame["id"]:
        name = library.id_to_token(number)
        is_kept = not name.isspace() and library.normalizer.normalize_str(name.replace("▁", " ")) == name.replace(
            "▁", " "
        )
        if not is_kept or [token.id for token in library.model.tokenize(name)] != [number]:
            expected.append(number)
    assert frame.filter("unreachable")["id"].to_list() == expected != []


@pytest.mark.slow
def test_wordpiece_agrees_with_the_library():
    tokenizer = from_hub("google-bert/bert-base-multilingual-cased")
    library = library_twin(tokenizer)
    frame = tokpipe.vocab(tokenizer).filter(pl.col("kind") != "special")

    def stays_one_word(name):
        text = "a" + name[2:] if name.startswith("##") else name
        words = library.pre_tokenizer.pre_tokenize_str(library.normalizer.normalize_str(text))
        return [word for word, _ in words] == [text]

    expected = [number for number in frame["id"] if not stays_one_word(library.id_to_token(number))]
    assert frame.filter("unreachable")["id"].to_list() == expected != []
    assert row_of(frame, "[unused1]")["kind"] == "reserved"


def test_an_entry_that_goes_on_a_word_is_tried_behind_a_letter():
    frame = tokpipe.vocab(wordpiece("中", "s", "sing", "q", "##ing", "##ING", "The", "!", "##!", "##中", "▁"))
    assert tokens(frame, pl.col("unreachable")) == ["##ING", "The", "##!", "##中"]
    assert row_of(frame, "##ing")["characters"] == 3


def test_what_cannot_be_known_is_not_zero(tmp_path):
    wordpiece("s", "sing", "##ing").save(tmp_path)  # the only letter starts a longer entry
    summary = summary_of(tmp_path)
    assert (summary["unreachable_entries"], summary["undecided_entries"]) == (None, 1)
    assert "It cannot be known for 1 entry" in cli("vocab", tmp_path).stdout


def test_a_space_that_the_tokenizer_puts_first_makes_nothing_unreachable():
    file = json.loads(inflate(shared("tokenizers/gpt2.tokenizer.json.zst")))
    file["pre_tokenizer"]["add_prefix_space"] = True
    assert inventory(from_json(file)).summary["unreachable_entries"] == 0


@pytest.mark.parametrize("unknown", ["<unk>", None])
def test_merges_that_never_lead_to_an_entry(unknown):
    names = numbered(["<unk>", "▁", "a", "b", "c", "x", "▁a", "ab", "bc", "abc"])
    model = models.BPE(names, [("▁", "a"), ("a", "b"), ("b", "c"), ("a", "bc")], unk_token=unknown)
    frame = tokpipe.vocab(built(model, pre_tokenizers.Metaspace(), special=["<unk>"]))
    assert tokens(frame, pl.col("unreachable")) == ["abc"]


def test_tokenizers_that_run_on_a_library():
    names = numbered(["<unk>", "a", "b", "a</w>", "b</w>", "ab", "ab</w>", "ba</w>"])
    model = models.BPE(names, [("a", "b"), ("a", "b</w>")], unk_token="<unk>", end_of_word_suffix="</w>")
    with_suffix = built(model, pre_tokenizers.Whitespace())
    # Without an unknown token, the library fails on a character that the model lacks.
    scores = [("a", -1), ("b", -1), ("x", -1), ("ab", -1), ("ba", -9), ("B", -1)]
    failing = built(models.Unigram(scores), normalizer=normalizers.Lowercase())
    for tokenizer, expected in ((with_suffix, ["ba</w>"]), (failing, ["ba", "B"]), (word_list("a", "a b"), ["a b"])):
        assert tokenizer.engine.startswith("tokenizers")
        assert tokens(tokpipe.vocab(tokenizer), pl.col("unreachable")) == expected


def test_a_search_is_for_plain_text(small):
    entries = list(map(small.token_bytes, range(small.vocab_size)))
    for text in (".", " the", "é", "[", "\n"):
        expected = [number for number, entry in enumerate(entries) if text.encode() in entry]
        assert tokpipe.vocab(small, search=text)["id"].to_list() == expected != []
    with refused(2, "--search", "some text"):
        tokpipe.vocab(small, search="")


def test_the_command_lists_all_matches(small, small_folder):
    expected = tokpipe.vocab(small, search="e")["id"].to_list()
    lines = cli("vocab", small_folder, "--search", "e").stdout.splitlines()
    assert [int(line.split()[0]) for line in lines[5:]] == expected and len(expected) > 100
    assert "type a space" in cli("vocab", small_folder, "--search", "Ġthe").stdout


@pytest.mark.slow
def test_a_space_finds_the_start_of_a_word_under_wordpiece():
    found = tokpipe.vocab(from_hub("google-bert/bert-base-multilingual-cased"), search=" river")["token"].to_list()
    assert "river" in found and all(token.startswith("river") for token in found)
