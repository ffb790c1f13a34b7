"""Deciding what an earlier run's work is still good for, and planning the rest."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from tokpipe.corpus.digest import digest_range
from tokpipe.corpus.listing import Listing, Source
from tokpipe.corpus.plan import Span, Unit, plan_units
from tokpipe.dataset.journal import Journal, is_our_shard
from tokpipe.dataset.manifest import SHARDS, Manifest, Part, Shard
from tokpipe.errors import InputError, UsageError
from tokpipe.settings import Corpus, Resources
from tokpipe.settings.fields import flag_name
from tokpipe.storage.stores import NO_VERSION
from tokpipe.version import __version__
from tokpipe.workers.executor import run_tasks
from tokpipe.workers.progress import stage
from tokpipe.workers.tasks import Link

NEW, CHANGED, REMOVED, SHARED, UNFINISHED, DAMAGED, RECHECKED = (
    "new",
    "changed",
    "removed",
    "in a shard with a changed or removed file",
    "unfinished",
    "in a damaged or missing shard",
    "to be read again under other limits",
)


@dataclass
class Plan:
    manifest: Manifest
    reasons: dict[str, list[str]] = field(default_factory=dict)  # names of files, by why they matter
    is_published: bool = False  # the folder's manifest says just this

    def because(self, reason: str, spans: tuple[Span, ...]) -> None:
        self.reasons.setdefault(reason, []).extend(span.source.name for span in spans)


def make_plan(
    journal: Journal, wanted: Manifest, listing: Listing, corpus: Corpus, overwrite: bool, workers: Resources
) -> Plan:
    """Fill `wanted`, which has a recipe and no parts, with what can be kept and what must be done."""
    unfinished, finished = journal.unfinished(), journal.finished()
    earlier = [manifest for manifest in (unfinished, finished) if manifest]
    next_unit = max((manifest.next_unit for manifest in earlier), default=0)
    on_disk = journal.shard_files()
    for name in on_disk:
        if name.lower().endswith(".parquet") and not is_our_shard(name, next_unit):
            raise UsageError(
                f"{journal.output.root / SHARDS / name} was not written by tokpipe, and readers would take it for a "
                "shard. Move it, or choose another output folder."
            )
    base = next((manifest for manifest in earlier if manifest.recipe == wanted.recipe), None)
    at_stake = finished or (unfinished if unfinished and unfinished.shards() else None)
    if base is None and at_stake and not overwrite:
        raise UsageError(
            f"{journal.output.root} was encoded with other settings: {_differences(at_stake, wanted)}. It is "
            "unchanged. Choose another output folder, or give --overwrite to replace it."
        )

    for manifest in earlier:
        _refuse_lost_disks(manifest, listing)

    plan = Plan(replace(wanted, root=listing.root, mounts=listing.mounts, units=[], next_unit=next_unit))
    sources = {source.name: source for source in listing.sources}
    damaged, restamped = journal.damaged(), False

    def is_intact(shard: Shard) -> bool:
        if shard.records["rejected"] and not journal.rejections_path(shard).exists():
            return False
        return shard.name not in damaged and (not shard.file or on_disk.get(shard.name) == shard.size)

    stale = _stale_sources(base, sources, listing.root, is_intact, workers) if base else set()
    known: set[str] = set()
    covered: set[str] = set()
    for part in base.parts if base else []:
        names = [span.source.name for span in part.unit.spans]
        known.update(names)
        if not stale.isdisjoint(names):
            for span, name in zip(part.unit.spans, names, strict=True):
                plan.because(SHARED if name not in stale else CHANGED if name in sources else REMOVED, (span,))
            continue
        covered.update(names)
        spans = tuple(
            Span(sources[name], span.start, span.stop) for span, name in zip(part.unit.spans, names, strict=True)
        )
        restamped |= any(old.source.mtime != new.source.mtime for old, new in zip(part.unit.spans, spans, strict=True))
        _keep(plan, replace(part, unit=Unit(part.unit.number, spans)), is_intact, corpus)

    remaining = [source for source in listing.sources if source.name not in covered]
    units = plan_units(remaining, corpus, wanted.recipe["shard_size"], plan.manifest.next_unit)
    if new := [source.name for source in remaining if source.name not in known]:
        plan.reasons[NEW] = new
    reader = reader_of(corpus)
    plan.manifest.units += (Part(unit, reader) for unit in units)
    plan.manifest.next_unit += len(units)
    plan.manifest.parts.sort(key=lambda part: (part.unit.spans[0].source.name, part.unit.spans[0].start))
    plan.reasons = {reason: list(dict.fromkeys(names)) for reason, names in plan.reasons.items()}
    if finished and not unfinished and not plan.reasons and not restamped and finished.adds_up:
        same_place = (finished.root, finished.mounts) == (listing.root, listing.mounts)
        plan.is_published = same_place and finished.tokenizer == wanted.tokenizer
    return plan


def reader_of(corpus: Corpus) -> dict[str, Any]:
    return {"tokpipe": __version__, "pyarrow": pa.__version__, "max_document_size": corpus.max_document_size}


def _refuse_lost_disks(earlier: Manifest, listing: Listing) -> None:
    """An unmounted disk leaves its mount point or link behind, where a removal on purpose would not."""
    for mount in earlier.mounts if earlier.root == listing.root else []:
        path = os.path.join(listing.root, mount)
        is_bare = os.path.lexists(path) and not (os.path.isdir(path) and os.listdir(path))
        if is_bare and mount not in listing.mounts:
            raise InputError(
                f"{path} led to another disk or folder, and its files are all gone. The dataset is unchanged. "
                "Mount the disk; or, to drop its documents, remove that empty folder or link."
            )


def _keep(plan: Plan, part: Part, is_intact: Callable[[Shard], bool], corpus: Corpus) -> None:
    """Carry over a unit whose files are unchanged, without the blocks that no longer hold."""
    manifest, was_done = plan.manifest, part.is_done
    other_limit = part.reader["max_document_size"] != corpus.max_document_size
    intact = {block: shard for block, shard in part.shards.items() if is_intact(shard)}
    allowed = {
        block: shard
        for block, shard in intact.items()
        if shard.records["longest"] <= corpus.max_document_size
        and not (shard.records["rejected"] and (corpus.on_error == "fail" or other_limit))
    }
    reason = DAMAGED if len(intact) < len(part.shards) else RECHECKED if len(allowed) < len(intact) else UNFINISHED
    part = replace(part, shards=allowed)
    if not (was_done and part.is_done):
        plan.because(reason, part.unit.spans)
        if part.reader != reader_of(corpus):
            # Blocks might now be cut elsewhere, so old and new ones must not be mixed.
            part = Part(Unit(manifest.next_unit, part.unit.spans), reader_of(corpus))
            manifest.next_unit += 1
    manifest.parts.append(part)


def _stale_sources(
    base: Manifest, sources: dict[str, Source], root: str, is_intact: Callable[[Shard], bool], workers: Resources
) -> set[str]:
    """The files of an earlier run that are gone or changed. Size and time decide, and where they cannot, content."""
    stale: set[str] = set()
    checks: list[_Check] = []
    for part in base.parts:
        doubtful = []
        # A repaired block must fit between the old ones, so for that even an unchanged time is not trusted.
        in_repair = bool(part.digests) and not all(map(is_intact, part.shards.values()))
        for k, span in enumerate(part.unit.spans):
            old, now = span.source, sources.get(span.source.name)
            if now is None or now.size != old.size or now.lang != old.lang:
                stale.add(old.name)
            elif (
                now.mtime != old.mtime or now.mtime == NO_VERSION or root != base.root or in_repair
            ):  # another root may hold another file
                if part.digests:
                    doubtful.append((span._replace(source=now), part.digests[k]))
                else:
                    stale.add(old.name)
        if doubtful:
            checks.append(_Check(doubtful))
    if checks:
        with (
            stage("Comparing content", sum(check.size for check in checks)) as advance,
            contextlib.closing(run_tasks(_differing, checks, workers, advance)) as differing,
        ):
            stale.update(differing)
    return stale


@dataclass(frozen=True)
class _Check:
    spans: list[tuple[Span, str]]

    @property
    def size(self) -> int:
        return sum(span.size for span, _ in self.spans)

    def __str__(self) -> str:
        return self.spans[0][0].source.name


def _differing(check: _Check, link: Link) -> Iterator[str]:
    for span, digest in check.spans:
        if digest_range(span) != digest:
            yield span.source.name
    link.advance(check.size)


def _differences(old: Manifest, new: Manifest) -> str:
    found = []
    for name, value in new.recipe.items():
        was = old.recipe.get(name)
        if name == "tokenizer" and was != value:
            found.append(
                f"the tokenizer was {old.tokenizer['name']} ({was:.12}) and is {new.tokenizer['name']} ({value:.12})"
            )
        elif was != value:
            found.append(f"{flag_name(name.removesuffix('_id'))} was {was!r} and is {value!r}")
    return "; ".join(found)
