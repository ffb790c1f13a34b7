"""The settings of each verb."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import (
    FLAG,
    MB,
    SIZE,
    SIZE_OR_ALL,
    SPLIT,
    TOKENIZER,
    Kind,
    Settings,
    choice,
    integer,
    path,
    setting,
    text,
)

BYTE_TOKENS = 256
LARGEST_VOCABULARY = 2_000_000
SEED = integer(0, 2**63 - 1)


def _part(value: Any) -> tuple[int, int]:
    match = re.fullmatch(
        r"(\d+)/(\d{1,6})", "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    )
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("I/N, with I from 0 to N - 1")
    return int(match[1]), int(match[2])


PART = Kind("I/N", _part)
_PART_HELP = "Encode only this share, from 0/N. A last run without it finishes the job."


@dataclass(frozen=True)
class Resources(Settings):
    """What a run may use. None of it changes the output."""

    workers: int | None = setting(
        integer(1, 1_000_000), "Processes to use. Default: what CPU and memory limits allow.", None
    )
    executor: str = setting(choice("local", "ray"), "Where the workers run.", "local")
    ray_address: str | None = setting(
        text("HOST:PORT"), "Of a Ray cluster. Default: RAY_ADDRESS, or a local one.", None
    )

    def check(self) -> None:
        if self.ray_address and self.executor != "ray":
            raise UsageError("--ray-address needs --executor ray. Give both.")


@dataclass(frozen=True)
class Destination(Settings):
    output: str = setting(path("DIR"), "Folder to write to.", short="-o")


@dataclass(frozen=True)
class RankSplit(Settings):
    split: str | None = setting(SPLIT, "Split pattern of a .tiktoken file that is not a well-known one.", None)


@dataclass(frozen=True)
class TokenizerChoice(RankSplit):
    tokenizer: str | None = setting(TOKENIZER, "A tokenizer's file or folder, or a model name.", None, short="-t")


@dataclass(frozen=True)
class TokenizerChoices(RankSplit):
    tokenizers: tuple[str, ...] = setting(replace(TOKENIZER, many=True), "A tokenizer; repeatable.", (), short="-t")


@dataclass(frozen=True)
class Converting(RankSplit):
    output: str = setting(path("PATH"), "File or folder to write.", short="-o")
    format: str = setting(choice("hf", "tiktoken"), "tokenizer.json, or a rank file with a sidecar.")


@dataclass(frozen=True)
class JobOverrides(Settings):
    dry_run: bool = setting(FLAG, "Say what would be done and why, and write nothing.", False)
    train_only: bool = setting(FLAG, "Stop once the tokenizer exists, as parts need.", False)
    retrain: bool = setting(FLAG, "Train the tokenizer anew, and replace the dataset if its ids change.", False)
    overwrite: bool = setting(FLAG, "Replace the dataset if the tokenizer or a setting has changed.", False)
    part: tuple[int, int] | None = setting(PART, _PART_HELP, None)


@dataclass(frozen=True)
class WordCounting(Settings):
    words: str = setting(choice("icu", "whitespace"), "How the report finds words.", "icu")
    word_sample: int | None = setting(
        SIZE_OR_ALL,
        "Text per language for word metrics. Default: 5MB shared out, at least 250KB; all if up to 1MB.",
        None,
    )
    seed: int = setting(SEED, "Seed of the word sample.", 0)


@dataclass(frozen=True)
class Encoding(Settings):
    eos: str | None = setting(
        text("TOKEN|none"), "Token after each document. Default: the tokenizer's EOS.", None, in_recipe=False
    )
    bos: str | None = setting(text("TOKEN|none"), "Token before each document.", None, in_recipe=False)
    allow_special: bool = setting(FLAG, "Turn special tokens that documents spell out into their ids.", False)
    shard_size: int = setting(SIZE, "Bytes of input per shard, after decompression.", 64 * MB)
    report: bool = setting(FLAG, "Whether to write the report.", True, in_recipe=False)
    dry_run: bool = setting(FLAG, "Say what would be done and why, and write nothing.", False, in_recipe=False)
    overwrite: bool = setting(
        FLAG, "Replace the dataset if the tokenizer or a setting has changed.", False, in_recipe=False
    )
    part: tuple[int, int] | None = setting(PART, _PART_HELP, None, in_recipe=False)


@dataclass(frozen=True)
class Verifying(Settings):
    reencode: int = setting(integer(0, 10**9), "Also encode so many shards again from the source, and compare.", 0)
    source: str | None = setting(path("DIR"), "Where the corpus is now, if it has moved.", None)
    seed: int = setting(SEED, "Seed that picks those shards.", 0)


@dataclass(frozen=True)
class Collecting(Settings):
    unfinished: bool = setting(FLAG, "Also remove the finished shards of a run that could still resume.", False)
    dry_run: bool = setting(FLAG, "Say what would be removed, and remove nothing.", False)


StrPath = str | os.PathLike[str]
