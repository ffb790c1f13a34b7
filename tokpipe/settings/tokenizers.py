"""The settings that choose a tokenizer, and those of show, merges and convert."""

import os
import re
from dataclasses import dataclass, replace

from tokpipe.settings.fields import Settings, StrPath, setting
from tokpipe.settings.kinds import FLAG, SPLIT, TOKENIZER, choice, integer, path

BYTE_TOKENS = 256
LARGEST_VOCABULARY = 2_000_000

_MODEL_NAME = re.compile(r"(?P<owner>\w[\w.-]*/)?(?P<model>\w[\w.-]*)(?P<revision>@.+)?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.(json|tiktoken|model|zst|gz|bz2|xz)$", re.IGNORECASE)


def is_model_name(given: str, path: StrPath) -> bool:
    """Say whether a tokenizer that would lie at `path` is to be looked up on the Hugging Face Hub instead."""
    match = _MODEL_NAME.fullmatch(given)
    if not match or _FILE_SUFFIX.search(match["model"]) or os.path.lexists(path):
        return False
    # Where the folder out/ exists, out/tokenizer is a wrong path and not a model of the owner "out".
    is_in_a_folder = match["owner"] and not match["revision"] and os.path.isdir(os.path.dirname(path))
    return not is_in_a_folder


@dataclass(frozen=True)
class RankSplit(Settings):
    """The split pattern that a rank file does not hold itself."""

    heading = "Tokenizer"

    split: str | None = setting(SPLIT, "Split pattern of a .tiktoken file that is not a well-known one.", None)


@dataclass(frozen=True)
class TokenizerChoice(RankSplit):
    """The tokenizer of a verb that takes one."""

    tokenizer: str | None = setting(TOKENIZER, "A tokenizer's file or folder, or a model name.", None, short="-t")


@dataclass(frozen=True)
class TokenizerChoices(RankSplit):
    """The tokenizers of a verb that compares several."""

    tokenizers: tuple[str, ...] = setting(replace(TOKENIZER, many=True), "A tokenizer; repeatable.", (), short="-t")


@dataclass(frozen=True)
class Showing(Settings):
    """The settings of show."""

    heading = "Output"

    allow_special: bool = setting(FLAG, "Turn special tokens in the text into their ids.", False)
    steps: bool = setting(FLAG, "Replay the merges, one after another.", False)


@dataclass(frozen=True)
class MergeListing(Settings):
    """The settings of merges."""

    heading = "Output"

    first: int | None = setting(integer(0, 2**63 - 1), "List only so many.", None)


@dataclass(frozen=True)
class Converting(RankSplit):
    """The settings of convert."""

    heading = "Converting"

    output: str = setting(path("PATH"), "File or folder to write.", short="-o")
    format: str = setting(choice("hf", "tiktoken"), "tokenizer.json, or a rank file with a sidecar.")
