"""Removing what killed runs left behind."""

import contextlib
from dataclasses import replace
from typing import Any

from tokpipe.dataset.journal import Journal
from tokpipe.dataset.manifest import load_manifest
from tokpipe.log import counted, log, some
from tokpipe.settings.fields import format_size
from tokpipe.settings.verbs import Collecting
from tokpipe.storage.locations import Location
from tokpipe.storage.output import Output


def collect(folder: Location, settings: Collecting) -> dict[str, Any]:
    journal = Journal(Output(folder))
    if not journal.output.state.is_dir():
        load_manifest(folder)  # refuses a folder that is not tokpipe's
    with contextlib.nullcontext() if settings.dry_run else journal.output.locked():
        finished, plan = journal.finished(), journal.unfinished()
        # An abandoned plan keeps none of its shards, but still says which are ours.
        kept = replace(plan, units=[]) if plan and settings.unfinished else plan
        paths = list(journal.leftovers(*filter(None, (finished, kept))))
        size = sum(path.stat().st_size for path in paths)
        if not settings.dry_run:
            journal.output.delete(paths)
            if settings.unfinished:
                journal.forget_plan()
    names = sorted(str(path).removeprefix(f"{folder}/") for path in paths)
    verb = "Would remove" if settings.dry_run else "Removed"
    log.info("%s %s (%s)%s", verb, counted(len(names), "file"), format_size(size), f": {some(names)}" if names else "")
    if plan and not settings.unfinished:
        log.info("An unfinished run's shards are kept, so that it can resume. --unfinished removes them too.")
    return {"removed": names, "bytes": size, "dry_run": settings.dry_run}
