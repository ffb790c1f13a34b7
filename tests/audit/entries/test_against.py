"""What two vocabularies share, and whether ids have moved."""

import json

import polars as pl
from entries_support import summary_of, tokens, word_list, wordpiece
from support import SAMPLE, inflate, published, shared

import tokpipe
from tokpipe import verbs

FIGURES = ("shared", "only_here", "only_there", "same_id", "moved", "reassigned_ids")


def compared(own, other):
    summary, frame = verbs.vocab(own, other, None, None, {})
    return tuple(summary["against"][key] for key in FIGURES), summary["against"]["verdict"], frame


def test_the_figures_agree_with_the_files():
    names = ("gpt2.tokenizer.json", "smollm2.tokenizer.json")
    own, other = (json.loads(inflate(shared(f"tokenizers/{name}.zst")))["model"]["vocab"] for name in names)
    both = own.keys() & other.keys()
    same = sum(own[name] == other[name] for name in both)
    figures, verdict, _ = compared(*map(published, names))
    assert figures == (
        len(both),
        len(own) - len(both),
        len(other) - len(both),
        same,
        len(both) - same,
        len(other) - same,
    )
    assert verdict.startswith("Ids have moved")


def test_an_extended_tokenizer_keeps_all_ids(small, small_folder, tmp_path):
    tokpipe.train(SAMPLE, tmp_path, extend=small_folder, vocab_size=small.vocab_size + 20)
    against = summary_of(tmp_path, "--against", small_folder)["against"]
    assert tuple(against[key] for key in FIGURES) == (small.vocab_size, 20, 0, small.vocab_size, 0, 0)
    assert against["verdict"] == "No id has moved: this vocabulary keeps every id of the other, and adds 20."
    assert "the other vocabulary keeps every id" in compared(small, tmp_path)[1]


def test_an_id_can_change_its_meaning_though_nothing_moves():
    figures, verdict, frame = compared(word_list("a", "b"), word_list("a", "c", "d"))
    assert figures == (2, 1, 2, 2, 0, 1) and verdict.startswith("No shared entry has moved, but")
    assert frame.select("token", "other_id", "other_token").row(2) == ("b", None, "c")


def test_a_fallback_byte_and_a_piece_that_spell_the_same_are_two_entries(gpt2):
    model = published("mistral-v1.sentencepiece.model")
    figures, verdict, _ = compared(model, published("mistral-v1-converted.tokenizer.json"))
    assert figures == (32_000, 0, 0, 32_000, 0, 0) and "the same entries under the same ids" in verdict

    frame = tokpipe.vocab(model, against=gpt2)
    assert frame.filter(token="A").select("kind", "other_id").rows() == [("fallback byte", None), ("ordinary", 32)]
    assert frame.filter(token="\n").select("kind", "other_id").rows() == [("fallback byte", 198)]


def test_wordpiece_marks_are_read_as_spaces_across_families(gpt2):
    bert = wordpiece("the", "##the", "##ing", "##,", ",", "#", "##")
    frame = tokpipe.vocab(bert, against=gpt2).filter(pl.col("other_id").is_not_null())
    partners = {token: gpt2.decode([number]) for token, number in frame.select("token", "other_id").rows()}
    assert partners == {"the": " the", "##the": "the", "##ing": "ing", ",": ",", "#": "#", "##": " ##"}
    assert compared(gpt2, bert)[0][0] == len(partners)
    for other in (wordpiece("the", "ing"), word_list("the", "ing")):
        assert tokens(compared(bert, other)[2], pl.col("other_id").is_not_null()) == ["[UNK]", "the"]
