"""Planning a run: keep what earlier runs did as far as it still holds, and cut the other sources into new units."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from tokpipe.corpus.listing import Listing, Source
from tokpipe.corpus.plan import Span, Unit, pack_units
from tokpipe.dataset.manifest import BlockResult, Manifest, PlannedUnit
from tokpipe.dataset.state.journal import Journal
from tokpipe.dataset.state.receipts import unfinished_plan
from tokpipe.encoding.changes import StoredShards, archives_in, find_changes
from tokpipe.encoding.heads import Heads
from tokpipe.encoding.safeguards import (
    refuse_lost_disks,
    refuse_to_lose_stream,
    refuse_to_replace,
)
from tokpipe.encoding.strays import find_strays, refuse_to_remove_strays
from tokpipe.settings import Corpus, Resources
from tokpipe.version import __version__

# Why a source matters to a run, in words that follow "3 files".
NEW = "new"
CHANGED = "changed"
REMOVED = "removed"
SHARED = "in a shard with a changed or removed file"
UNFINISHED = "unfinished"
DAMAGED = "in a damaged or missing shard"
RECHECKED = "to be read again under other limits"


@dataclass
class Planning:
    """The outcome of planning: a plan, and how it differs from what the folder holds."""

    plan: Manifest  # which the run is to complete
    reasons: dict[str, list[str]] = field(default_factory=dict)  # names of sources, by why they matter
    is_published: bool = False  # the folder's manifest says just this
    finished: Manifest | None = None  # the dataset that the folder has
    resumes: bool = False  # whether the folder has the plan of a run that did not end
    strays: list[str] = field(default_factory=list)  # shards of a run whose plan or manifest is lost
    # Blocks that a grown source keeps: as they are stored, and as the plan has them.
    renamed: list[tuple[BlockResult, BlockResult]] = field(default_factory=list)


def make_plan(
    journal: Journal, wanted: Manifest, listing: Listing, corpus: Corpus, resources: Resources, *, overwrite: bool
) -> Planning:
    """Plan the dataset that `wanted` has the recipe of. Nothing is written."""
    finished = journal.finished()
    unfinished = unfinished_plan(journal, finished)
    earlier_runs = [manifest for manifest in (unfinished, finished) if manifest]
    next_unit = max((manifest.next_unit for manifest in earlier_runs), default=0)
    base = _first_with_recipe(earlier_runs, wanted)
    shards = StoredShards(journal)

    strays = find_strays(shards.sizes, next_unit)
    refuse_to_remove_strays(journal, strays, finished, unfinished, overwrite=overwrite)
    if base is None and not overwrite:
        refuse_to_replace(journal.output.root, wanted, finished, unfinished)
    for earlier in earlier_runs:
        refuse_lost_disks(earlier, listing)

    empty = replace(wanted, root=listing.root, mounts=listing.mounts, units=[], next_unit=next_unit)
    planner = _Planner(_with_columns(empty, base, listing, corpus), listing, corpus, shards)
    if base:
        planner.carry_over(base, resources)
    if finished and finished is not base and finished.is_made_like(wanted):
        planner.fall_back_on(finished, resources)
    planning = replace(planner.plan_the_rest(), finished=finished, resumes=bool(unfinished), strays=strays)
    if finished and not overwrite and (CHANGED in planning.reasons or REMOVED in planning.reasons):
        refuse_to_lose_stream(journal.output.root, finished, listing)
    if finished and not unfinished and not planning.reasons and not planner.has_new_times:
        is_sound = finished.adds_up and not finished.is_from_copy
        planning.is_published = is_sound and _has_same_head(finished, planning.plan)
    return planning


def reading_conditions(corpus: Corpus) -> dict[str, Any]:
    """Return what, beside the recipe, decides where this run cuts a unit into blocks."""
    return {"tokpipe": __version__, "pyarrow": pa.__version__, "max_document_size": corpus.max_document_size}


def _with_columns(manifest: Manifest, base: Manifest | None, listing: Listing, corpus: Corpus) -> Manifest:
    if base:
        # A dataset keeps its columns, and its recipe as that was stored, since its content digest hashes it.
        return replace(manifest, version=base.version, stored_recipe=base.stored_recipe, kept_types=base.kept_types)
    if not corpus.kept_fields:
        return manifest
    from tokpipe.corpus.kept_types import infer_types  # which loads kernels

    return replace(manifest, kept_types=infer_types(listing.sources, corpus))


def _first_with_recipe(manifests: list[Manifest], wanted: Manifest) -> Manifest | None:
    for manifest in manifests:
        if manifest.is_made_like(wanted):
            return manifest
    return None


def _has_same_head(old: Manifest, new: Manifest) -> bool:
    """Return whether two manifests of one recipe agree in what they say beside their units."""
    return (old.root, old.mounts, old.tokenizer, old.exclude) == (new.root, new.mounts, new.tokenizer, new.exclude)


class _Planner:
    """Fills a manifest with units, and notes why each source matters."""

    def __init__(self, manifest: Manifest, listing: Listing, corpus: Corpus, shards: StoredShards) -> None:
        self.has_new_times = False  # whether a source has another time, though its content is unchanged
        self._manifest = manifest
        self._listing = listing
        self._corpus = corpus
        self._shards = shards
        self._conditions = reading_conditions(corpus)
        self._reasons: dict[str, list[str]] = {}
        self._known: set[str] = set()  # the sources of the earlier run
        self._covered: set[str] = set()  # those of them whose units are kept
        self._heads = Heads(corpus, manifest.recipe["shard_size"])

    def carry_over(self, earlier: Manifest, resources: Resources) -> None:
        """Keep each unit of an earlier run whose sources are all unchanged, and the heads of large sources."""
        sources = {source.name: source for source in self._listing.sources}
        stale, same_spans = find_changes(earlier, sources, self._listing.root, self._shards, resources)
        if earlier.exclude != self._manifest.exclude:
            stale |= archives_in(earlier)
        alone: dict[str, list[PlannedUnit]] = defaultdict(list)  # the units that a changed source had to itself
        for planned in earlier.units:
            names = [span.source.name for span in planned.spans]
            self._known.update(names)
            if stale.isdisjoint(names):
                self._covered.update(names)
                self._keep(self._with_listed_sources(planned, sources))
                continue
            for name, span in zip(names, planned.spans, strict=True):
                self._note(_why_dropped(name, stale, sources), [name])
                self._heads.note_dropped(span)
            if len(names) == 1 and names[0] in sources:
                alone[names[0]].append(planned)
        archives = archives_in(earlier) if alone else set()
        for name, units in alone.items():
            if name not in archives:
                self._keep_head(units, same_spans, sources)

    def fall_back_on(self, finished: Manifest, resources: Resources) -> None:
        """Keep what still holds of the published dataset, for the sources of which the unfinished plan gave nothing."""
        settled = self._covered | self._heads.names()
        units = [one for one in finished.units if settled.isdisjoint(span.source.name for span in one.spans)]
        unsettled = replace(finished, units=units)
        self._heads.forget_dropped(unsettled.source_names())
        self.carry_over(unsettled, resources)

    def plan_the_rest(self) -> Planning:
        """Make units of the sources that no kept unit covers, and return the whole plan."""
        manifest = self._manifest
        remaining = [source for source in self._listing.sources if source.name not in self._covered]
        new_names = [source.name for source in remaining if source.name not in self._known]
        if new_names:
            self._note(NEW, new_names)
        spans = itertools.chain.from_iterable(map(self._heads.spans_to_read, remaining))
        units = pack_units(spans, manifest.recipe["shard_size"], manifest.next_unit)
        renamed = []
        for unit in units:
            kept = self._heads.kept_blocks(unit)
            results = {old.block: old.in_unit(unit.number) for old in kept}
            renamed += [(old, results[old.block]) for old in kept]
            manifest.units.append(PlannedUnit(unit, self._conditions, results))
        manifest.next_unit += len(units)
        manifest.units.sort(key=_document_order)
        without_repeats = {reason: list(dict.fromkeys(names)) for reason, names in self._reasons.items()}
        return Planning(manifest, without_repeats, renamed=renamed)

    def _keep_head(
        self, units: list[PlannedUnit], same_spans: set[tuple[str, int]], sources: Mapping[str, Source]
    ) -> None:
        """Keep what still holds of the units that a changed source had to itself."""
        first = units[0]
        source = sources[first.spans[0].source.name]
        same = list(itertools.takewhile(lambda planned: (source.name, planned.spans[0].start) in same_spans, units))
        for planned in self._heads.keep_ranges(same):
            self._keep(self._with_listed_sources(planned, sources))

        def still_holds(result: BlockResult) -> bool:
            return self._shards.is_intact(result) and self._is_within_limits(result, first)

        has_only_grown = len(same) == len(units)
        if has_only_grown and first.conditions == self._conditions:
            self._heads.keep_blocks(units, source, still_holds)

    def _with_listed_sources(self, planned: PlannedUnit, sources: Mapping[str, Source]) -> PlannedUnit:
        """Return a unit with the paths and times that its sources have now."""
        spans = []
        for span in planned.spans:
            source = sources[span.source.name]
            if source.mtime != span.source.mtime:
                self.has_new_times = True
            spans.append(Span(source, span.start, span.stop))
        return replace(planned, unit=Unit(planned.number, tuple(spans)))

    def _keep(self, planned: PlannedUnit) -> None:
        """Add a unit whose sources are unchanged, without the blocks that no longer hold."""
        intact = {block: result for block, result in planned.results.items() if self._shards.is_intact(result)}
        allowed = {block: result for block, result in intact.items() if self._is_within_limits(result, planned)}
        kept = replace(planned, results=allowed)
        if planned.is_done and kept.is_done:
            self._manifest.units.append(kept)
            return

        if len(intact) < len(planned.results):
            reason = DAMAGED
        elif len(allowed) < len(intact):
            reason = RECHECKED
        else:
            reason = UNFINISHED
        self._note(reason, (span.source.name for span in planned.spans))
        if planned.conditions != self._conditions:
            # Blocks might now be cut elsewhere, so old and new ones must not be mixed.
            kept = PlannedUnit(Unit(self._manifest.next_unit, planned.spans), self._conditions)
            self._manifest.next_unit += 1
        self._manifest.units.append(kept)

    def _is_within_limits(self, result: BlockResult, planned: PlannedUnit) -> bool:
        """Return whether this run's --max-document-size and --on-error would give a block the same outcome."""
        limit = self._corpus.max_document_size
        if not result.records["rejected"]:
            return result.records["longest"] <= limit
        had_same_limit: bool = planned.conditions["max_document_size"] == limit
        return self._corpus.on_error == "skip" and had_same_limit

    def _note(self, reason: str, names: Iterable[str]) -> None:
        self._reasons.setdefault(reason, []).extend(names)


def _why_dropped(name: str, stale: set[str], sources: Mapping[str, Source]) -> str:
    """Return the reason to give for one source of a unit that is not kept."""
    if name not in stale:
        return SHARED
    return CHANGED if name in sources else REMOVED


def _document_order(planned: PlannedUnit) -> tuple[str, int]:
    first = planned.spans[0]
    return first.source.name, first.start
