"""The settings of the verbs that make and maintain a dataset: encode, verify and gc."""

from dataclasses import dataclass
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import Settings, setting
from tokpipe.settings.keeping import KEPT_FIELD, MOST_KEPT_FIELDS, OWN_COLUMNS, KeptField
from tokpipe.settings.kinds import FLAG, SEED, SIZE, integer, path, text
from tokpipe.settings.removing import max_removed_setting
from tokpipe.settings.running import dry_run_setting, overwrite_setting, part_setting
from tokpipe.settings.sizes import MB

# `encode` and `count` share these three. A recipe holds the ids of the EOS and the BOS, not their text.


def eos_setting() -> Any:
    return setting(
        text("TOKEN|none"), "Token after each document. Default: the tokenizer's EOS.", None, in_recipe=False
    )


def bos_setting() -> Any:
    return setting(text("TOKEN|none"), "Token before each document.", None, in_recipe=False)


def allow_special_setting() -> Any:
    return setting(FLAG, "Turn special tokens that documents spell out into their ids.", False)


def keep_setting() -> Any:
    """Declare the setting that a job can give for all its corpora, and for each."""
    return setting(KEPT_FIELD, "Carry this field into the shards as a column; repeatable.", (), only_if_used=True)


@dataclass(frozen=True)
class Encoding(Settings):
    """The settings of encode."""

    heading = "Encoding"

    eos: str | None = eos_setting()
    bos: str | None = bos_setting()
    allow_special: bool = allow_special_setting()
    keep: tuple[str, ...] = keep_setting()
    shard_size: int = setting(SIZE, "Bytes of input per shard, after decompression.", 64 * MB)
    max_removed: str | None = max_removed_setting()
    report: bool = setting(FLAG, "Whether to write the report.", True, in_recipe=False)
    dry_run: bool = dry_run_setting()
    overwrite: bool = overwrite_setting()
    part: tuple[int, int] | None = part_setting()

    def check(self) -> None:
        if len(self.keep) > MOST_KEPT_FIELDS:
            raise UsageError(
                f"--keep can be given at most {MOST_KEPT_FIELDS} times. Keep an object that holds several."
            )
        # DuckDB and Spark take names that differ only in case for one.
        taken = dict.fromkeys(OWN_COLUMNS, "tokpipe has a column of that name")
        for kept in self.kept_fields:
            if reason := taken.get(kept.name.lower()):
                renamed = kept._replace(name=f"my_{kept.name}")
                raise UsageError(
                    f"--keep {kept}: {reason}. Leave it out, or name it otherwise, as in --keep {renamed}."
                )
            taken[kept.name.lower()] = "another --keep has that name"

    @property
    def kept_fields(self) -> list[KeptField]:
        return [KeptField.parse(typed) for typed in self.keep]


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
