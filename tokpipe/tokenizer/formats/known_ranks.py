"""The split patterns and special tokens of published rank files, which hold neither."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class KnownRanks(NamedTuple):
    """What a rank file's publisher uses with it."""

    split: str  # a key of splits.NAMED, or a pattern for tiktoken
    special: dict[str, int]
    bos: str | None = None
    normalizer: str | None = None
    # Datasets were made from the file while it was unknown, with a pattern of the user's and nothing else from here.
    was_unknown: bool = False
    reserved_name: str | None = None  # if a configuration names the special tokens: the name of one that it leaves out

    def named_by(self, configured_names: Mapping[int, str]) -> "KnownRanks":
        """Return this with the special tokens that a configuration has, if that is where the publisher lists them."""
        if self.reserved_name is None or not configured_names:
            return self
        special = _reserved(self.special.values(), configured_names, self.reserved_name)
        return self._replace(special=special, bos=self.bos if self.bos in special else None)


def _reserved(ids: Iterable[int], names: Mapping[int, str], reserved_name: str) -> dict[str, int]:
    """Return a token for each id. One without a name is called after its id."""
    return {names.get(token_id) or reserved_name.format(token_id): token_id for token_id in ids}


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

_LLAMA4_NAMES = [
    *("begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"),
    *("header_start", "header_end", "eom", "eot", "step"),
    *_numbered("text_post_train_reserved_special_token", 0, 6),
    *("python_start", "python_end", "finetune_right_pad"),
    *_numbered("text_post_train_reserved_special_token", 8, 69),
    *("image_start", "image_end"),
    *_numbered("vision_reserved_special_token", 0, 2),
    *("tile_x_separator", "tile_y_separator"),
    *_numbered("vision_reserved_special_token", 2, 6),
    *("image", "vision_reserved_special_token_6", "patch"),
    *_numbered("vision_reserved_special_token", 7, 1048),
    *_numbered("reasoning_reserved_special_token", 0, 8),
    *("reasoning_thinking_start", "reasoning_thinking_end"),
    *_numbered("reserved_special_token", 0, 904),
]

_KIMI_CAPITAL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_KIMI_SMALL = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_KIMI_PATTERN = (
    r"[\p{Han}]+"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{_KIMI_CAPITAL}*{_KIMI_SMALL}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{_KIMI_CAPITAL}+{_KIMI_SMALL}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_KIMI_RESERVED_NAME = "<|reserved_token_{}|>"
_KIMI_K2_NAMES = {
    163584: "[BOS]",
    163585: "[EOS]",
    163586: "<|im_end|>",
    163587: "<|im_user|>",
    163588: "<|im_assistant|>",
    163590: "<|start_header_id|>",
    163591: "<|end_header_id|>",
    163593: "[EOT]",
    163594: "<|im_system|>",
    163595: "<|tool_calls_section_begin|>",
    163596: "<|tool_calls_section_end|>",
    163597: "<|tool_call_begin|>",
    163598: "<|tool_call_argument_begin|>",
    163599: "<|tool_call_end|>",
    163601: "<|im_middle|>",
    163838: "[UNK]",
    163839: "[PAD]",
}

QWEN3_5_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN3_5_TOKENS = [
    *("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|object_ref_start|>", "<|object_ref_end|>"),
    *("<|box_start|>", "<|box_end|>", "<|quad_start|>", "<|quad_end|>"),
    *("<|vision_start|>", "<|vision_end|>", "<|vision_pad|>", "<|image_pad|>", "<|video_pad|>"),
    *("<tool_call>", "</tool_call>", "<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>", "<|fim_pad|>"),
    *("<|repo_name|>", "<|file_sep|>", "<tool_response>", "</tool_response>", "<think>", "</think>"),
    *("<|audio_start|>", "<|audio_end|>", "<tts_pad>", "<tts_text_bos>", "<tts_text_eod>", "<tts_text_bos_single>"),
    "<|audio_pad|>",
]

_R50K_BASE = _P50K_BASE = KnownRanks("gpt2", _special(50256, ["endoftext"]))
_CL100K_BASE = KnownRanks(
    "cl100k_base",
    _special(100257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]) | _special(100276, ["endofprompt"]),
)
_O200K_BASE = KnownRanks("o200k", _special(199999, ["endoftext"]) | _special(200018, ["endofprompt"]))
_LLAMA3 = KnownRanks("cl100k", _special(128000, _LLAMA3_NAMES), bos="<|begin_of_text|>")
_QWEN = KnownRanks("qwen", _special(151643, ["endoftext", "im_start", "im_end", *_numbered("extra", 0, 205)]))
_LLAMA4 = KnownRanks("o200k", _special(200000, _LLAMA4_NAMES), bos="<|begin_of_text|>", was_unknown=True)
_KIMI_K2 = KnownRanks(
    _KIMI_PATTERN,
    _reserved(range(163584, 163840), _KIMI_K2_NAMES, _KIMI_RESERVED_NAME),
    bos="[BOS]",
    was_unknown=True,
    reserved_name=_KIMI_RESERVED_NAME,
)
_QWEN3_5 = KnownRanks(
    QWEN3_5_PATTERN,
    {token: token_id for token_id, token in enumerate(_QWEN3_5_TOKENS, 248044)},
    normalizer="nfc",
    was_unknown=True,
)

# By the file's SHA-256.
KNOWN = {
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": _R50K_BASE,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": _P50K_BASE,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": _CL100K_BASE,
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": _O200K_BASE,
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": _LLAMA3,
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": _QWEN,
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": _LLAMA4,
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103": _KIMI_K2,
    "8dde380a6405e935f5de16a99eb61c824f3f814dd1ed298784c72babb7a03cdd": _QWEN3_5,
}
