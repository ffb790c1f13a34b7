"""A new model needs only its own module, its kernel, and a line in the table of models.

The top of this file is such a module, for WordLevel, with plain Python in place of a kernel. It takes a normalizer that
tokpipe has, and brings a pre-tokenizer and a decoder of its own.
"""

import json
import re
from collections import Counter

import numpy as np
import pytest
import tokenizers
from handmade import added_token
from published_files import json_text
from references import with_tokenizers
from support import make_records, refused, write

import tokpipe
from tokpipe import verbs
from tokpipe.kernels.buffers import padded
from tokpipe.kernels.count.words import Words
from tokpipe.kernels.pretokenize.segments import NO_TOKEN
from tokpipe.tokenizer import EncodedTexts, engine_of
from tokpipe.tokenizer.decode.base import Decoder
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.errors import UnsupportedError
from tokpipe.tokenizer.merges import list_merges, replay_merges
from tokpipe.tokenizer.models.base import Model
from tokpipe.tokenizer.models.table import MODEL_READERS
from tokpipe.tokenizer.normalize.standard import StandardNormalizer
from tokpipe.tokenizer.pretokenize.base import PreTokenizer

SPLIT_AT_SPACES = {"type": "CharDelimiterSplit", "delimiter": " "}


class SplitAtSpaces(PreTokenizer):
    def split(self, segment):
        return re.findall(rb"[^ ]+", segment.tobytes())

    def pre_tokens(self, data, offsets):
        for segment in np.split(data, offsets)[1:-1]:
            words = self.split(segment)
            bounds = np.cumsum([0, *map(len, words)])
            yield Words(padded(b"".join(words)), bounds, np.ones(len(words), np.int64))


class JoinWithSpaces(Decoder):
    def decode(self, ids, vocabulary):
        return b" ".join(vocabulary.entries.take(ids).to_pylist()).decode()


class WordLevel(Model):
    def __init__(self, file):
        self.entry_bytes = file.entry_bytes()
        self.ids = {name.encode(): entry_id for name, entry_id in file.vocab.items()}
        self.unknown_id = file.unknown_id

    def make_encoder(self, pre_tokenizer, dtype):
        return WordLevelEncoder(self, pre_tokenizer, dtype)


class WordLevelEncoder:
    def __init__(self, model, pre_tokenizer, dtype):
        self.model = model
        self.pre_tokenizer = pre_tokenizer
        self.dtype = dtype

    def encode(self, data, segments, out):
        ids = []
        bounds = [0]
        for start, end, following_token in zip(*segments, strict=True):
            for word in self.pre_tokenizer.split(data[start:end]):
                ids.append(self.model.ids.get(word, self.model.unknown_id))
            if following_token != NO_TOKEN:
                ids.append(following_token)
            bounds.append(len(ids))
        return EncodedTexts(np.array(ids, self.dtype), np.array(bounds))


def read_word_level(file):
    if file.steps("pre_tokenizer") != [SPLIT_AT_SPACES] or file.steps("decoder"):
        raise UnsupportedError("WordLevel with other stages")
    normalizer = StandardNormalizer.from_json(file)
    return Stages(file.added_for_kernels(str), normalizer, SplitAtSpaces(), WordLevel(file), JoinWithSpaces())


@pytest.fixture(autouse=True)
def line_in_the_table(monkeypatch):
    monkeypatch.setitem(MODEL_READERS, "WordLevel", read_word_level)


RECORDS = make_records(40)
TEXTS = [record["text"] for record in RECORDS]


def word_level_json(**sections):
    """Return a tokenizer.json that knows the commonest words of TEXTS."""
    commonest = Counter(" ".join(TEXTS).lower().split()).most_common(300)
    names = ["[UNK]", *(word for word, _ in commonest)]
    document = {
        "version": "1.0",
        "added_tokens": [added_token("<s>", "special"), added_token("</s>", "special"), added_token("ing")],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": SPLIT_AT_SPACES,
        "model": {"type": "WordLevel", "vocab": {name: i for i, name in enumerate(names)}, "unk_token": "[UNK]"},
    }
    return json.dumps(document | sections)


@pytest.fixture
def tokenizer(line_in_the_table, tmp_path):
    return tokpipe.Tokenizer.load(write(tmp_path / "words.json", word_level_json()))


@pytest.mark.parametrize("allow_special", [False, True])
def test_it_encodes_and_decodes_as_the_library_does(allow_special, tokenizer):
    texts = [*TEXTS, "", "THE</s>the  Thing <s>."]
    expected = with_tokenizers(word_level_json(), allow_special)(texts)
    assert tokenizer.engine == "tokpipe kernels"
    assert tokenizer.encode_batch(texts, allow_special=allow_special).to_pylist() == expected

    library = tokenizers.Tokenizer.from_str(word_level_json())
    for ids in expected:
        assert tokenizer.decode(ids) == library.decode(ids, skip_special_tokens=False)


def test_it_goes_through_encode_report_verify_and_export(tokenizer, tmp_path):
    corpus = write(tmp_path / "a.jsonl", RECORDS)
    folder = tmp_path / "dataset"
    text_ids = with_tokenizers(word_level_json())(TEXTS)
    expected = [[tokenizer.token_id("<s>"), *ids, tokenizer.eos_id] for ids in text_ids]

    dataset = tokpipe.encode(corpus, tokenizer, folder, bos="<s>", shard_size="5KB", workers=2)
    assert [ids.tolist() for ids in dataset] == expected
    assert dataset.tokenizer.engine == "tokpipe kernels"

    report = json.loads((folder / "report/report.json").read_bytes())
    assert sum(row["tokens"] for row in report["rows"]) == sum(map(len, text_ids))
    assert sum(row["bytes"] for row in report["rows"]) == sum(len(text.encode()) for text in TEXTS)
    assert any(row["unknown_rate"] for row in report["rows"])
    assert report["curve"] == []

    # Run in this process, as only here is the model in the table.
    verified = verbs.verify(str(folder), {"reencode": 100})
    assert verified["problems"] == {}
    assert verified["reencoded"] == verified["shards"]

    tokpipe.export(folder, tmp_path / "export", format="megatron")
    exported = np.fromfile(tmp_path / "export/train.bin", np.uint16)
    assert exported.tolist() == [token for ids in expected for token in ids]
    assert json_text(tokpipe.Tokenizer.load(tmp_path / "export/tokenizer")) == word_level_json()


def test_what_it_does_not_answer_is_unknown(tokenizer):
    engine = engine_of(tokenizer)
    assert not engine.is_lossless
    assert not engine.keeps_most_text
    assert not engine.cuts_marks_off
    assert engine.unreachable_entries() is None
    assert engine.smaller_vocabularies() is None
    with refused(2, "no merges to show"):
        list_merges(tokenizer)
    with refused(2, "no merges to show"):
        replay_merges(tokenizer, "the")


def test_what_its_reader_refuses_goes_to_the_library(tmp_path):
    file = write(tmp_path / "words.json", word_level_json(pre_tokenizer={"type": "Whitespace"}))
    engine = engine_of(tokpipe.Tokenizer.load(file))
    assert engine.name.startswith("tokenizers")
    assert engine.unsupported == "WordLevel with other stages"
