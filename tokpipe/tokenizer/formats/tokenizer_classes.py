"""The rules that a class of transformers puts around a bare vocabulary, whose files hold none of them."""

import enum
from typing import NamedTuple

from tokpipe.tokenizer.file_names import BPE_VOCABULARY, WORDPIECE_VOCABULARY
from tokpipe.tokenizer.formats.known_ranks import QWEN3_5_PATTERN

# Spelled out, as it is a part of the content that a fingerprint is taken from.
_QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Framing(enum.Enum):
    """What a class puts around a text."""

    CONFIGURED = enum.auto()  # the BOS and the EOS, if the configuration asks for them
    BERT = enum.auto()
    ROBERTA = enum.auto()
    WHISPER = enum.auto()


class TokenizerClass(NamedTuple):
    """What transformers does with a vocabulary, unless its configuration says otherwise."""

    name: str
    vocabulary_file: str
    roles: dict[str, str]  # such as the `eos_token`
    framing: Framing
    pattern: str | None = None  # applied after NFC, in place of GPT-2's
    mask_takes_space: bool = False  # the white space before it
    resets_flags: bool = False  # of the special tokens that the configuration names


def _end_of_text_as(*roles: str) -> dict[str, str]:
    return dict.fromkeys(roles, "<|endoftext|>")


_GPT2_ROLES = _end_of_text_as("bos_token", "eos_token", "unk_token")
_QWEN_ROLES = _end_of_text_as("eos_token", "unk_token", "pad_token")
_BERT_ROLES = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
_ROBERTA_ROLES = {
    **dict.fromkeys(["bos_token", "cls_token"], "<s>"),
    **dict.fromkeys(["eos_token", "sep_token"], "</s>"),
    **{f"{role}_token": f"<{role}>" for role in ("unk", "pad", "mask")},
}
_MPNET_ROLES = _ROBERTA_ROLES | {"unk_token": "[UNK]"}

GPT2 = TokenizerClass("GPT2Tokenizer", BPE_VOCABULARY, _GPT2_ROLES, Framing.CONFIGURED)
ROBERTA = TokenizerClass("RobertaTokenizer", BPE_VOCABULARY, _ROBERTA_ROLES, Framing.ROBERTA)
WHISPER = TokenizerClass("WhisperTokenizer", BPE_VOCABULARY, _GPT2_ROLES, Framing.WHISPER)
QWEN2 = TokenizerClass(
    "Qwen2Tokenizer", BPE_VOCABULARY, _QWEN_ROLES, Framing.CONFIGURED, _QWEN2_PATTERN, resets_flags=True
)
QWEN3_5 = TokenizerClass("Qwen3_5Tokenizer", BPE_VOCABULARY, _QWEN_ROLES, Framing.CONFIGURED, QWEN3_5_PATTERN)
BERT = TokenizerClass("BertTokenizer", WORDPIECE_VOCABULARY, _BERT_ROLES, Framing.BERT)
MPNET = TokenizerClass("MPNetTokenizer", WORDPIECE_VOCABULARY, _MPNET_ROLES, Framing.ROBERTA, mask_takes_space=True)

CLASSES = (GPT2, ROBERTA, WHISPER, QWEN2, QWEN3_5, BERT, MPNET)

_LIKE_ROBERTA = ["Bart", "LED", "Longformer", "Mvp"]
_LIKE_BERT = ["ConvBert", "DistilBert", "Electra", "LayoutLM", "Lxmert", "MobileBert", "SqueezeBert"]
BY_NAME = {
    **{rules.name: rules for rules in CLASSES},
    "CodeGenTokenizer": GPT2,
    **{f"{name}Tokenizer": ROBERTA for name in _LIKE_ROBERTA},
    **{f"{name}Tokenizer": BERT for name in _LIKE_BERT},
}

# By the `model_type` in config.json. These hold even against the class that a configuration names.
OVERRULING_MODEL_TYPES = {"qwen2": QWEN2, **dict.fromkeys(["qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text"], QWEN3_5)}
BY_MODEL_TYPE = {
    **OVERRULING_MODEL_TYPES,
    **dict.fromkeys(["gpt2", "gpt_neo", "gptj", "opt", "codegen", "phi", "starcoder2"], GPT2),
    **dict.fromkeys(["roberta", "bart", "led", "longformer", "mvp", "data2vec-text"], ROBERTA),
    **dict.fromkeys(["qwen2_moe", "qwen2_vl", "qwen2_5_vl", "qwen3", "qwen3_moe", "qwen3_next", "qwen3_vl"], QWEN2),
    **dict.fromkeys(["bert", "convbert", "distilbert", "electra", "ernie", "layoutlm", "lxmert"], BERT),
    **dict.fromkeys(["megatron-bert", "mobilebert", "nomic_bert", "squeezebert"], BERT),
    "mpnet": MPNET,
    "whisper": WHISPER,
}
