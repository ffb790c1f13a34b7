"""Small random tokenizers whose models work on characters, as a tokenizer.json and as a SentencePiece model."""

import base64
import functools

import numpy as np
from sentencepiece import SentencePieceNormalizer
from sentencepiece import sentencepiece_model_pb2 as protobuf

Piece = protobuf.ModelProto.SentencePiece

LETTERS = ["a", "b", "c", "A", "é", "я", "中", "😀", "▁", "1", ".", "#", "\n", " "]
RARE = [
    *"\t\r\x00\x01\xa0\u3000\u200d\u0301\u0323\u0600©ﬁ½´İ한\u1112\u1161\u11ab\u0915\u094d<=\u0338\ufffd’",
    *["  ", "\r\n", "<s>", "<unk>", "<0x41>", "ab c", "ｂ"],
]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
OWN_RULES = {"a": "", "ab": "x y", "b\u0301": "é", "c": "  c ", "©": "cc", "\n": " ", "\u0915": "a", "\u1161": "b"}


@functools.cache
def precompiled(name):
    """Return SentencePiece's rules of some name, or else rules that go wrong in more ways."""
    source = {"norm_map": list(OWN_RULES.items())} if name == "own" else {"rule_name": name}
    spec = SentencePieceNormalizer(**source).serialized_normalizer_spec()
    return protobuf.NormalizerSpec.FromString(spec).precompiled_charsmap


def random_texts(rng, count):
    def text():
        atoms = rng.sample(LETTERS, rng.randint(1, 8)) * 3 + rng.sample(RARE, rng.choice([0, 2, 8]))
        return "".join(rng.choices(atoms, k=rng.choice([0, 1, 3, 8, 30, 30, 200])))

    return [*(text() for _ in range(count)), "".join(rng.choices("ab", k=1500))]


def grown_entries(rng, alphabet):
    """Return an alphabet with entries that were merged from it, and the merges."""
    entries = list(alphabet)
    merges = []
    for _ in range(rng.choice([0, 10, 60, 200])):
        left, right = (rng.choice(entries[: rng.choice([4, len(entries)])]) for _ in range(2))
        if len(left + right) < 9:
            merges.append([left, right])
            entries.append(left + right)
    return list(dict.fromkeys(entries)), merges


def random_alphabet(rng):
    return rng.sample(LETTERS, rng.randint(len(LETTERS) - 5, len(LETTERS)))


def random_scores(rng, count):
    """Return scores as SentencePiece writes them, with many ties, or so low that sums are rebased."""
    spread = rng.choice([lambda: -rng.randrange(4), lambda: -12 * rng.random(), lambda: -9000 * rng.random()])
    return [float(np.float32(spread())) for _ in range(count)]


def random_bytes(rng):
    return rng.choice([[], BYTES, rng.sample(BYTES, 240)])


def random_bpe(rng):
    entries, merges = grown_entries(rng, random_alphabet(rng))
    rng.shuffle(merges)
    byte_names = random_bytes(rng)
    if byte_names == BYTES and rng.random() < 0.2:
        merges.append(["<0xEF>", "<0xAC>"])
        entries.append("<0xEF><0xAC>")
    return {
        "type": "BPE",
        "vocab": {name: entry_id for entry_id, name in enumerate(["<unk>", "<s>", *byte_names, *entries])},
        "merges": merges,
        "unk_token": rng.choice(["<unk>", "<unk>", None]),
        "fuse_unk": rng.random() < 0.5,
        "byte_fallback": bool(byte_names),
        "ignore_merges": rng.random() < 0.2,
    }


def random_unigram(rng):
    entries, _ = grown_entries(rng, random_alphabet(rng))
    byte_names = random_bytes(rng)
    names = ["<unk>", *byte_names, *(name for name in entries if rng.random() < 0.9)]
    vocab = list(map(list, zip(names, random_scores(rng, len(names)), strict=True)))
    return {"type": "Unigram", "vocab": vocab, "unk_id": 0, "byte_fallback": bool(byte_names)}


def random_wordpiece(rng):
    entries, _ = grown_entries(rng, random_alphabet(rng))
    prefix = rng.choice(["##", "##", "", "▁"])
    names = dict.fromkeys(["<unk>", *entries, *(prefix + name for name in entries if rng.random() < 0.8)])
    return {
        "type": "WordPiece",
        "vocab": {name: entry_id for entry_id, name in enumerate(names)},
        "unk_token": "<unk>",
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": rng.choice([4, 100]),
    }


MODELS = {"BPE": random_bpe, "Unigram": random_unigram, "WordPiece": random_wordpiece}


def flags(rng, *names):
    return {name: rng.random() < 0.5 for name in names}


def replace(old, new, kind="String"):
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def metaspace(rng):
    scheme = rng.choice(["always", "first", "never"])
    mark = rng.choice("▁▁▁#")
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme, **flags(rng, "split")}


def random_normalizers(rng):
    rules = base64.b64encode(precompiled(rng.choice(["nmt_nfkc", "own"]))).decode()
    bert = flags(rng, "clean_text", "handle_chinese_chars", "lowercase")
    steps = [
        *({"type": kind} for kind in ("NFC", "NFKC", "NFD", "NFKD", "Lowercase", "StripAccents", "Nmt")),
        *[{"type": "BertNormalizer", "strip_accents": rng.choice([None, True, False]), **bert}] * 3,
        *[{"type": "Precompiled", "precompiled_charsmap": rules}] * 4,
        {"type": "Strip", **flags(rng, "strip_left", "strip_right")},
        {"type": "Prepend", "prepend": "▁"},
        replace(" {2,}", " ", "Regex"),
        replace("ab", "я"),
        replace(".", ""),
        replace("\n", " a"),
    ]
    return rng.sample(steps, rng.choice([0, 0, 1, 1, 2, 3])) + [replace(" ", "▁")] * (rng.random() < 0.25)


def random_pre_tokenizers(rng):
    steps = [
        *({"type": kind} for kind in ("WhitespaceSplit", "BertPreTokenizer", "Whitespace")),
        *[metaspace(rng)] * 3,
        {"type": "Digits", **flags(rng, "individual_digits")},
        {"type": "Punctuation", "behavior": "Contiguous"},
        {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False},
        {"type": "Split", "pattern": {"Regex": r" ?\p{L}+"}, "behavior": "Isolated", "invert": False},
    ]
    return rng.sample(steps, rng.choice([0, 1, 1, 2, 3]))


def random_decoder(rng):
    steps = [
        metaspace(rng),
        replace("▁", " "),
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": rng.randrange(3), "stop": 0},
        {"type": "WordPiece", "prefix": "##", **flags(rng, "cleanup")},
    ]
    return rng.choice([None, *[{"type": "Sequence", "decoders": rng.sample(steps, rng.randrange(5))}] * 5])


def random_json(rng, model):
    """Return a tokenizer.json with a model of some type."""
    added = [
        {"id": 0, "content": text, **flags(rng, "single_word", "lstrip", "rstrip", "normalized", "special")}
        for text in rng.sample(["<s>", "😀1я"], rng.choice([0, 0, 1, 2]))
    ]
    return {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {"type": "Sequence", "normalizers": random_normalizers(rng)},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": random_pre_tokenizers(rng)},
        "decoder": random_decoder(rng),
        "model": MODELS[model](rng),
    }


def random_sentencepiece(rng, algorithm):
    """Return the message of a SentencePiece model, whose algorithm is such as UNIGRAM or BPE."""
    model = protobuf.ModelProto()
    model.trainer_spec.model_type = getattr(protobuf.TrainerSpec, algorithm)
    model.trainer_spec.byte_fallback = rng.random() < 0.5
    model.trainer_spec.treat_whitespace_as_suffix = rng.random() < 0.2
    for setting in ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"):
        setattr(model.normalizer_spec, setting, rng.random() < 0.7)
    if rules := rng.choice([None, "nmt_nfkc", "own"]):
        model.normalizer_spec.precompiled_charsmap = precompiled(rules)
    model.pieces.add(piece="<unk>", score=0, type=Piece.UNKNOWN)
    model.pieces.add(piece="<s>", type=Piece.CONTROL)
    for name in BYTES if model.trainer_spec.byte_fallback else []:
        model.pieces.add(piece=name, type=Piece.BYTE)
    entries, _ = grown_entries(rng, random_alphabet(rng))
    kinds = [Piece.NORMAL] * 20 + rng.choice([[], [Piece.USER_DEFINED]]) + [Piece.UNUSED] * (algorithm == "UNIGRAM")
    for name, score in zip(entries, random_scores(rng, len(entries)), strict=True):
        model.pieces.add(piece=name, score=score, type=rng.choice(kinds))
    return model
