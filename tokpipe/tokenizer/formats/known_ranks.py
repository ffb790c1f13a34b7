"""The split patterns and special tokens of published rank files, which hold neither."""

from typing import NamedTuple


class KnownRanks(NamedTuple):
    """What a rank file's publisher uses with it."""

    split: str  # a key of splits.NAMED
    special: dict[str, int]
    bos: str | None = None


def _special(first_id: int, names: list[str]) -> dict[str, int]:
    """Return tokens of the form `<|name|>` with consecutive ids."""
    return {f"<|{name}|>": token_id for token_id, name in enumerate(names, first_id)}


def _numbered(stem: str, start: int, stop: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(start, stop)]


_LLAMA3_NAMES = [
    "begin_of_text",
    "end_of_text",
    *_numbered("reserved_special_token", 0, 2),
    "finetune_right_pad_id",
    "step_id",
    "start_header_id",
    "end_header_id",
    "eom_id",
    "eot_id",
    "python_tag",
    "image",
    *_numbered("reserved_special_token", 2, 246),
]

_R50K_BASE = _P50K_BASE = KnownRanks("gpt2", _special(50256, ["endoftext"]))
_CL100K_BASE = KnownRanks(
    "cl100k_base",
    _special(100257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]) | _special(100276, ["endofprompt"]),
)
_O200K_BASE = KnownRanks("o200k", _special(199999, ["endoftext"]) | _special(200018, ["endofprompt"]))
_LLAMA3 = KnownRanks("cl100k", _special(128000, _LLAMA3_NAMES), bos="<|begin_of_text|>")
_QWEN = KnownRanks("qwen", _special(151643, ["endoftext", "im_start", "im_end", *_numbered("extra", 0, 205)]))

# By the file's SHA-256.
KNOWN = {
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": _R50K_BASE,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": _P50K_BASE,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": _CL100K_BASE,
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": _O200K_BASE,
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": _LLAMA3,
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": _QWEN,
}
