"""Choosing an export's documents, step by step: filter, select, remove repeats, weigh, and count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from tokpipe.errors import UsageError
from tokpipe.exports.census import Census
from tokpipe.exports.groups import all_groups, check_by, find_groups, find_languages
from tokpipe.exports.input_shards import InputShard
from tokpipe.exports.inputs import Inputs, document_schema
from tokpipe.exports.mixing import find_quotas
from tokpipe.exports.selection import Quota, Selection
from tokpipe.exports.shard_pass import ShardPass
from tokpipe.exports.sifting.condition import Condition
from tokpipe.exports.sifting.earlier import EarlierExport
from tokpipe.exports.sifting.filtering import filtered
from tokpipe.exports.sifting.repeats import without_repeats
from tokpipe.exports.sifting.too_long import fitted
from tokpipe.settings import Resources
from tokpipe.settings.exporting import BEST_FIT, CUT, LANG_COLUMN, Exporting
from tokpipe.settings.keeping import DATASET_COLUMN
from tokpipe.storage.output import Output


@dataclass(frozen=True)
class Chooser:
    """Applies an export's settings to its datasets. What is removed is noted in the output's scratch folder."""

    inputs: Inputs
    earlier: list[EarlierExport]
    settings: Exporting
    output: Output
    resources: Resources

    def take_census(self) -> Census:
        settings = self.settings
        shards = self.inputs.shards()
        if settings.where:
            shards = filtered(shards, settings.where, self._wanted_datasets(), self.output, self.resources)
        must_fit = settings.pack == BEST_FIT and bool(self.inputs.with_masks)
        if must_fit and settings.length:
            shards = fitted(shards, settings.length, self.output, self.resources, cut=settings.too_long == CUT)
        selection, weights = self._select(shards)

        # Where a filter has looked at every shard, its books need them all.
        passed_over = (
            [] if settings.where or must_fit else [shard for shard in shards if _has_none_of(selection, shard)]
        )
        if passed_over:
            shards = [shard for shard in shards if not _has_none_of(selection, shard)]
        shard_pass = ShardPass(shards, selection, self.resources)
        if settings.dedup or self.earlier:
            sifted = without_repeats(shard_pass, self.earlier, self.output, dedup=settings.dedup)
            shard_pass = replace(shard_pass, shards=sifted)
        if weights or settings.tokens:
            mixed = replace(selection, quotas=find_quotas(shard_pass, weights, settings.tokens))
            shard_pass = replace(shard_pass, selection=mixed)
        return Census(shard_pass, self.inputs.names, passed_over)

    def _wanted_datasets(self) -> list[str]:
        named = [name for name, _ in self.settings.mix] if self.settings.by == DATASET_COLUMN else []
        return named or self.inputs.names

    def _select(self, shards: list[InputShard]) -> tuple[Selection, dict[str, float]]:
        """Return the selection that takes each wanted document once, and the weight of each group in --mix."""
        settings = self.settings
        groups = all_groups(settings.by, self.inputs, shards, self.resources)
        mix = dict(settings.mix)
        weights = dict(zip(find_groups(list(mix), settings.by, groups, self.inputs), mix.values(), strict=True))
        if len(weights) < len(mix):
            noun = "language" if settings.by == LANG_COLUMN else "value"
            raise UsageError(f"--mix names one {noun} in two ways. Give each once.")

        langs = find_languages(settings.only_lang, self.inputs) or self.inputs.languages()
        if settings.by == LANG_COLUMN:
            groups = langs = list(weights) or langs
        quotas = dict.fromkeys(weights or groups, Quota(epochs=1))
        return Selection(settings.validation, settings.seed, frozenset(langs), settings.by, quotas), weights


def check_columns(settings: Exporting, kept_columns: Sequence[str]) -> None:
    """Refuse settings that must fail on datasets with these kept columns, whatever their types turn out to be."""
    check_by(settings.by, kept_columns)
    if settings.where:
        schema = document_schema(pa.schema(dict.fromkeys(kept_columns, pa.null())))
        Condition.parse(settings.where, schema.names).check_untyped(schema)


def _has_none_of(selection: Selection, shard: InputShard) -> bool:
    """Return whether the manifest alone shows that a shard has no document of a selection."""
    is_of_other_dataset = selection.by == DATASET_COLUMN and shard.dataset not in selection.quotas
    return is_of_other_dataset or selection.langs.isdisjoint(shard.placed.shard.languages)
