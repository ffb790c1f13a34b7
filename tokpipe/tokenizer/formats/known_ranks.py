"""Published rank files, which hold neither their pattern nor their special tokens."""

from typing import NamedTuple


class Known(NamedTuple):
    split: str
    special: dict[str, int]
    bos: str | None = None


def _numbered(first: int, names: list[str]) -> dict[str, int]:
    return {f"<|{name}|>": number for number, name in enumerate(names, first)}


def _reserved(low: int, high: int) -> list[str]:
    return [f"reserved_special_token_{k}" for k in range(low, high)]


_GPT2 = Known("gpt2", _numbered(50256, ["endoftext"]))
_LLAMA3 = [
    *("begin_of_text", "end_of_text", *_reserved(0, 2), "finetune_right_pad_id", "step_id"),
    *("start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image", *_reserved(2, 246)),
]

# By the file's SHA-256: r50k_base, p50k_base, cl100k_base, o200k_base, Llama 3 and Qwen.
KNOWN = {
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": _GPT2,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": _GPT2,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": Known(
        "cl100k_base",
        _numbered(100257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]) | _numbered(100276, ["endofprompt"]),
    ),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": Known(
        "o200k", _numbered(199999, ["endoftext"]) | _numbered(200018, ["endofprompt"])
    ),
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": Known(
        "cl100k", _numbered(128000, _LLAMA3), "<|begin_of_text|>"
    ),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": Known(
        "qwen", _numbered(151643, ["endoftext", "im_start", "im_end", *(f"extra_{k}" for k in range(205))])
    ),
}

# Those of tekken files that list none.
TEKKEN_SPECIAL = [
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
]
