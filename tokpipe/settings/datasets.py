"""The settings of the verbs that make and maintain a dataset: encode, verify and gc."""

from dataclasses import dataclass

from tokpipe.settings.fields import FLAG, SEED, SIZE, Settings, integer, path, setting, text
from tokpipe.settings.running import dry_run_setting, overwrite_setting, part_setting
from tokpipe.settings.sizes import MB


@dataclass(frozen=True)
class Encoding(Settings):
    """The settings of encode."""

    heading = "Encoding"

    # A recipe holds the ids of these two, not their text.
    eos: str | None = setting(
        text("TOKEN|none"), "Token after each document. Default: the tokenizer's EOS.", None, in_recipe=False
    )
    bos: str | None = setting(text("TOKEN|none"), "Token before each document.", None, in_recipe=False)
    allow_special: bool = setting(FLAG, "Turn special tokens that documents spell out into their ids.", False)
    shard_size: int = setting(SIZE, "Bytes of input per shard, after decompression.", 64 * MB)
    report: bool = setting(FLAG, "Whether to write the report.", True, in_recipe=False)
    dry_run: bool = dry_run_setting()
    overwrite: bool = overwrite_setting()
    part: tuple[int, int] | None = part_setting()


@dataclass(frozen=True)
class Verifying(Settings):
    """The settings of verify."""

    heading = "Checks"

    reencode: int = setting(integer(0, 10**9), "Also encode so many shards again from the source, and compare.", 0)
    source: str | None = setting(path("DIR"), "Where the corpus is now, if it has moved.", None)
    seed: int = setting(SEED, "Seed that picks those shards.", 0)


@dataclass(frozen=True)
class Collecting(Settings):
    """The settings of gc."""

    heading = "What to remove"

    unfinished: bool = setting(FLAG, "Also remove the finished shards of a run that could still resume.", False)
    dry_run: bool = setting(FLAG, "Say what would be removed, and remove nothing.", False)
