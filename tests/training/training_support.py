"""Data and helpers that the tests of training share."""

import json

from references import with_tokenizers
from support import awkward_texts, corpus_slice, read_records, sample_records, shared

from tokpipe.tokenizer import engine_of
from tokpipe.tokenizer.file_names import TOKENIZER_JSON

TEXTS = [record["text"] for record in sample_records()] + awkward_texts(500) + ["1234567 and 12345, Hello-World!"]


def training_json(folder):
    return json.loads((folder / "training.json").read_bytes())


def entries(tokenizer):
    """Return the bytes of every entry, by id."""
    return engine_of(tokenizer).vocabulary.entries.to_pylist()


def is_whole_characters(entry):
    return entry.decode(errors="ignore").encode() == entry


def count_tokens(tokenizer, texts):
    return len(tokenizer.encode_batch(texts).values)


def tokens_of(tokenizer, text):
    """Return the text of each token that a text is encoded as."""
    return [tokenizer.token_bytes(token_id).decode() for token_id in tokenizer.encode(text)]


def texts_of(records):
    return [record["text"] for record in records]


def real_records(*langs, step=1):
    """Return every n-th of some of the real corpus's documents in these languages."""
    return [record for record in corpus_slice(16) if record["lang"] in langs][::step]


def flores(split, *langs):
    """Return the records of FLORES dev or devtest, by language."""
    by_language = {lang: [] for lang in langs}
    for record in read_records(shared(f"parallel/flores200-{split}.jsonl.zst")):
        if record["lang"] in by_language:
            by_language[record["lang"]].append(record)
    return by_language


def assert_hugging_face_agrees(tokenizer, texts=TEXTS):
    """Check that the tokenizer runs on the kernels, and that Hugging Face gives the same ids from its file."""
    assert tokenizer.engine == "tokpipe kernels"
    tokenizer_json = engine_of(tokenizer).definition.files[TOKENIZER_JSON]
    encode = with_tokenizers(tokenizer_json.decode(), allow_special=True)
    assert tokenizer.encode_batch(texts, allow_special=True).to_pylist() == encode(texts)


def use_small_units(monkeypatch):
    """Spread even a small corpus over many units, and so over the workers."""
    monkeypatch.setattr("tokpipe.training.sampling.reads.BLOCK_SIZE", 200_000)
