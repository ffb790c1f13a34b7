"""The settings that say where and how a verb runs, and leave its result as it is."""

import re
from dataclasses import dataclass
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import Settings, setting
from tokpipe.settings.kinds import FLAG, Kind, choice, integer, path, text
from tokpipe.settings.removing import max_removed_setting


def _parse_part(value: Any) -> tuple[int, int]:
    """Return a part's index and the number of parts, from text such as 3/16 or from a pair."""
    typed = "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = re.fullmatch(r"(?P<index>\d+)/(?P<count>\d{1,6})", typed)
    if not match or int(match["index"]) >= int(match["count"]):
        raise ValueError("I/N, with I from 0 to N - 1")
    return int(match["index"]), int(match["count"])


# `encode` and `run` share these three. They are functions because two dataclasses cannot share one field.


def dry_run_setting() -> Any:
    return setting(FLAG, "Say what would be done and why, and write nothing.", False, in_recipe=False)


def overwrite_setting() -> Any:
    return setting(FLAG, "Replace the dataset if the tokenizer or a setting has changed.", False, in_recipe=False)


def part_setting() -> Any:
    help = "Encode only this share, from 0/N. A last run without it finishes the job."
    return setting(Kind("I/N", _parse_part), help, None, in_recipe=False)


@dataclass(frozen=True)
class Destination(Settings):
    """Where a verb writes."""

    output: str = setting(path("DIR"), "Folder to write to.", short="-o")


@dataclass(frozen=True)
class Resources(Settings):
    """What a run may use. None of it changes the output."""

    heading = "Resources"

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
class JobOverrides(Settings):
    """What one run of a job does otherwise than its file says."""

    heading = "Job"

    dry_run: bool = dry_run_setting()
    train_only: bool = setting(FLAG, "Stop once the tokenizer exists, as parts need.", False)
    retrain: bool = setting(FLAG, "Train the tokenizer anew, and replace the dataset if its ids change.", False)
    overwrite: bool = overwrite_setting()
    max_removed: str | None = max_removed_setting()
    part: tuple[int, int] | None = part_setting()
