"""What a pruned tokenizer is, for each family of base, against the peers."""

import json

import pytest
from extension_support import TEXTS, assert_peers_agree, corpus_of, id_map, in_transformers, llama2_json, round_trips
from support import SAMPLE, from_hub, from_json, model_folder, read_records, refused, shared, write
from tokenizer.handmade import document
from tokenizer.published_files import write_unknown_ranks
from training_support import count_tokens, texts_of, tokens_of, training_json

import tokpipe
from tokpipe.tokenizer import engine_of

CHAT = [{"role": "user", "content": "Steigt der Fluss?"}, {"role": "assistant", "content": "Ja."}]

# Each gives a base, and a size to prune it to.
FAMILIES = {
    "ranks": lambda folder: (tokpipe.Tokenizer.load(write_unknown_ranks(folder / "a.tiktoken"), split="cl100k"), 900),
    "Llama 2": lambda _: (from_json(llama2_json()), 1500),
    "T5": lambda _: (from_hub("google-t5/t5-small"), 1500),
    "BERT": lambda _: (from_hub("google-bert/bert-base-uncased"), 2500),
    "own Unigram": lambda _: (tokpipe.train(SAMPLE, model="unigram", vocab_size=2000, word="tokpipe", workers=1), 400),
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return corpus_of(tmp_path_factory.mktemp("corpus"), "deu_Latn", "rus_Cyrl", count=200)


def unreachable(tokenizer):
    """Return the entries that no text gives, but for the byte tokens of characters that are entries too."""
    table = tokpipe.vocab(tokenizer)
    return table.filter(table["unreachable"] & (table["kind"] != "fallback byte"))["id"].to_list()


def assert_is_pruned_from(base, folder, size):
    """Check all that holds for any pruned tokenizer, and return it as transformers loads it."""
    pruned = assert_peers_agree(folder)
    old_ids = [old_id for (old_id,) in id_map(folder)]
    assert pruned.vocab_size == len(set(old_ids)) == size
    assert [pruned.token_bytes(new_id) for new_id in range(size)] == list(map(base.token_bytes, old_ids))
    assert round_trips(pruned) == round_trips(base)
    assert unreachable(pruned) == []
    assert engine_of(pruned).vocabulary.special.keys() == engine_of(base).vocabulary.special.keys()
    assert base.eos_id == (None if pruned.eos_id is None else old_ids[pruned.eos_id])
    return in_transformers(folder, pruned)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family(family, corpus, tmp_path):
    base, size = FAMILIES[family](tmp_path)
    tokpipe.prune(base, corpus, tmp_path / "p", vocab_size=size, workers=1)
    auto = assert_is_pruned_from(base, tmp_path / "p", size)
    used = set(base.encode_batch(texts_of(read_records(corpus))).values.to_pylist())
    gone = used - {old_id for (old_id,) in id_map(tmp_path / "p")}
    assert training_json(tmp_path / "p")["entries"]["dropped_used"] >= len(gone) > 0
    if family == "Llama 2":
        assert {f"<0x{byte:02X}>" for byte in range(256)} <= auto.get_vocab().keys()
    if family == "BERT":  # whose [CLS] and [SEP] move, as the unused entries before them go
        assert auto.convert_ids_to_tokens(auto("a", "b")["input_ids"]) == ["[CLS]", "a", "[SEP]", "b", "[SEP]"]
        assert auto.cls_token_id == 2


@pytest.mark.slow
def test_qwen_3_on_german(tmp_path):
    records = read_records(shared("corpus/03-wikipedia-zh-ko-vi-de.jsonl.zst"))
    german = [record for record in records if record["lang"] == "de"]
    folder = model_folder("qwen3", tmp_path)
    base = tokpipe.Tokenizer.load(folder)
    pruned = tokpipe.prune(base, german[::2], tmp_path / "p", vocab_size=32_768)
    other_half = texts_of(german[1::2])
    assert count_tokens(pruned, other_half) <= 1.01 * count_tokens(base, other_half)

    auto = assert_is_pruned_from(base, tmp_path / "p", 32_768)
    configured = json.loads((folder / "tokenizer_config.json").read_bytes())
    assert auto.chat_template == configured["chat_template"]
    chat = auto.apply_chat_template(CHAT, tokenize=False)
    old_ids = id_map(tmp_path / "p")
    assert [old_ids[new_id][0] for new_id in auto(chat)["input_ids"]] == base.encode(chat, allow_special=True)


def test_a_sentencepiece_model_keeps_its_ids_for_the_text_that_it_was_pruned_on(tmp_path):
    from sentencepiece import SentencePieceProcessor

    file = model_folder("llama2", tmp_path) / "tokenizer.model"
    texts = [*TEXTS[:20], *(f"a{' ' * size}b" for size in range(40))]  # runs of blanks have merges of equal scores
    pruned = tokpipe.prune(file, [{"text": text} for text in texts], tmp_path / "p", vocab_size=8000, filter=False)
    assert training_json(tmp_path / "p")["entries"]["dropped_used"] == 0
    old_ids = id_map(tmp_path / "p")
    found = [[old_ids[new_id][0] for new_id in pruned.encode(text)] for text in texts]
    assert found == SentencePieceProcessor(str(file)).encode(texts)


def with_merges(*merges, **changes):
    """Return a byte-level tokenizer.json with these merges, each written as its two halves."""
    file = document("gpt2")
    vocab = file["model"]["vocab"]
    for merge in merges:
        vocab.setdefault(merge.replace(" ", ""), len(vocab))
    file["model"] |= {"merges": [merge.split() for merge in merges], **changes}
    return file


def learned(tokenizer):
    return [tokenizer.token_bytes(entry_id).decode() for entry_id in range(256, tokenizer.vocab_size)]


@pytest.mark.parametrize("ignore_merges", [False, True])
@pytest.mark.parametrize(("room", "kept"), [(0, []), (1, ["bc"]), (2, ["bc", "abc"]), (3, ["xy", "bc", "abc"])])
def test_the_most_used_entries_stay_with_the_halves_that_make_them(room, kept, ignore_merges):
    base = from_json(with_merges("x y", "b c", "a b", "ab c", "a bc", ignore_merges=ignore_merges))
    pruned = tokpipe.prune(base, [{"text": "abc.abc.abc.xy.xy.ab"}], vocab_size=256 + room, workers=1)
    assert learned(pruned) == kept
    assert len(tokens_of(pruned, "abc")) == max(3 - room, 1)


def test_unreachable_entries_go_however_much_room_there_is():
    base = from_json(with_merges("b c", "a b", "ab c", "a .", "x y"))  # abc is never merged so, and a. is two words
    assert learned(tokpipe.prune(base, [{"text": "abc a."}], vocab_size=259, workers=1)) == ["bc", "ab", "xy"]
    with refused(2, "at most 259", "unreachable"):
        tokpipe.prune(base, [{"text": "abc a."}], vocab_size=260)


def test_spare_room_goes_to_the_script_of_the_corpus_before_the_bases_first_entries(corpus):
    base = tokpipe.train(corpus, vocab_size=3000, workers=1)
    german = texts_of(read_records(corpus))[:200]
    pruned = tokpipe.prune(base, [{"text": text} for text in german[:10]], vocab_size=900, workers=1)
    in_base, in_pruned = (tokpipe.vocab(one).head(900)["script"].eq("Cyrillic").sum() for one in (base, pruned))
    assert in_pruned < in_base / 2


@pytest.mark.parametrize("kind", ["TemplateProcessing", "RobertaProcessing"])
def test_ids_are_renumbered_wherever_the_files_have_them(kind, small_folder, corpus, tmp_path):
    file = json.loads((small_folder / "tokenizer.json").read_bytes())
    (eos,) = file["added_tokens"]
    rarest = max(file["model"]["vocab"].keys() - {eos["content"]}, key=file["model"]["vocab"].get)
    rarest_id = file["model"]["vocab"][rarest]
    text, end = {"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "end", "type_id": 0}}
    steps = {
        "RobertaProcessing": {"cls": [eos["content"], eos["id"]], "sep": [rarest, rarest_id]}
        | {"trim_offsets": True, "add_prefix_space": False},
        "TemplateProcessing": {"single": [text, end], "pair": [text, end]}
        | {"special_tokens": {"end": {"id": "end", "ids": [rarest_id], "tokens": [rarest]}}},
    }
    file["post_processor"] = {"type": "Sequence", "processors": [{"type": kind} | steps[kind]]}
    file["padding"] = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    file["padding"] |= {"pad_id": eos["id"], "pad_type_id": 0, "pad_token": eos["content"]}
    listed = {key: value for key, value in eos.items() if key != "id"}
    configuration = {"added_tokens_decoder": {eos["id"]: listed}, "model_max_length": 1499}
    configuration |= {"pad_token_id": eos["id"], "stop_token_ids": [rarest_id, eos["id"]], "unk_token_id": -1}
    write(tmp_path / "base/tokenizer.json", json.dumps(file))
    write(tmp_path / "base/tokenizer_config.json", json.dumps(configuration))
    write(tmp_path / "base/chat_template.jinja", "{{ messages[0].content }}")

    pruned = tokpipe.prune(tmp_path / "base", corpus, tmp_path / "p", vocab_size=300, workers=1)
    saved = json.loads((tmp_path / "p/tokenizer_config.json").read_bytes())
    assert id_map(tmp_path / "p")[298:] == [[rarest_id], [eos["id"]]]
    assert saved["added_tokens_decoder"] == {"299": listed}
    assert (saved["pad_token_id"], saved["stop_token_ids"], saved["unk_token_id"]) == (299, [298, 299], -1)
    assert (saved["model_max_length"], saved["chat_template"]) == (1499, "{{ messages[0].content }}")
    assert json.loads((tmp_path / "p/tokenizer.json").read_bytes())["padding"]["pad_id"] == 299
    start = [299] if kind == "RobertaProcessing" else []
    assert in_transformers(tmp_path / "p", pruned)("a")["input_ids"] == [*start, *pruned.encode("a"), 298]
