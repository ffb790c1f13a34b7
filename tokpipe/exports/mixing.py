"""Turning --mix and --tokens into a quota for each group.

A group is repeated whole as often as its target allows. For the rest, its documents are drawn in the order of their
random keys, up to the first that no longer fits. Two passes find that document without holding every key: one sums the
tokens by buckets of keys, and one fetches the documents of the bucket in which the target is reached.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokpipe.errors import UsageError
from tokpipe.exports.selection import Candidates, Quota
from tokpipe.exports.shard_pass import ShardPass

MOST_EPOCHS = 1000
KEY_BITS = 63
BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
_NO_BUCKET = -1


class _Cutoff(NamedTuple):
    """Where a group reaches its target."""

    epochs: int  # whole ones, before that
    bucket: int
    tokens: int  # that are wanted from this bucket


class _Members(NamedTuple):
    """Documents of one group and one bucket."""

    keys: NDArray[np.int64]
    tokens: NDArray[np.int64]


def find_quotas(shard_pass: ShardPass, weights: dict[str, float], budget: int | None) -> dict[str, Quota]:
    """Return a quota for each group of the shard_pass's selection, so that their tokens are in the given ratios.

    Without weights, the groups keep their shares. Without a budget of tokens, no document is repeated.
    """
    bucket_tokens = _weigh_groups(shard_pass)
    available = {group: int(tokens.sum()) for group, tokens in bucket_tokens.items()}
    targets = _token_targets(available, weights, budget)
    cutoffs = {group: _find_cutoff(bucket_tokens[group], target) for group, target in targets.items()}
    members = _fetch_members(shard_pass, {group: cutoff.bucket for group, cutoff in cutoffs.items()})
    quotas = dict.fromkeys(available, Quota())
    for group, cutoff in cutoffs.items():
        quotas[group] = Quota(cutoff.epochs, key_bound=_first_key_left_out(members[group], cutoff.tokens))
    return quotas


def _weigh_groups(shard_pass: ShardPass) -> dict[str, NDArray[np.int64]]:
    """Return each group's training tokens in each bucket."""
    sums = {group: np.zeros(BUCKETS, np.int64) for group in shard_pass.selection.quotas}
    for _, in_shard in shard_pass.ask("Weighing", _tokens_by_bucket):
        for group in in_shard.keys() & sums.keys():
            sums[group] += in_shard[group]
    return sums


def _token_targets(available: dict[str, int], weights: dict[str, float], budget: int | None) -> dict[str, int]:
    """Return how many training tokens each group is to give."""
    for group in weights:
        if not available[group]:
            raise UsageError(
                f"No tokens of {group!r} are left for training. Check --where, --dedup, --after and --validation, "
                "or leave it out of --mix."
            )
    if not weights:
        weights = {group: float(tokens) for group, tokens in available.items() if tokens}
    if not weights:  # nothing is left at all, which the export says
        return {}
    if budget:
        tokens_per_weight = budget / sum(weights.values())
    else:
        tokens_per_weight = min(available[group] / weight for group, weight in weights.items())
    targets = {group: round(tokens_per_weight * weight) for group, weight in weights.items()}
    _refuse_too_many_epochs(available, targets)
    return targets


def _refuse_too_many_epochs(available: dict[str, int], targets: dict[str, int]) -> None:
    for group, target in targets.items():
        if target > MOST_EPOCHS * available[group]:
            raise UsageError(
                f"{group!r} has {available[group]:,} tokens, and would be repeated over {MOST_EPOCHS:,} times to give "
                f"{target:,}. Lower its weight or --tokens."
            )


def _find_cutoff(bucket_tokens: NDArray[np.int64], target: int) -> _Cutoff:
    epochs, remainder = divmod(target, int(bucket_tokens.sum()))
    bucket = int(np.searchsorted(np.cumsum(bucket_tokens), remainder, "right"))
    in_lower_buckets = int(bucket_tokens[:bucket].sum())
    return _Cutoff(epochs, bucket, tokens=remainder - in_lower_buckets)


def _fetch_members(shard_pass: ShardPass, buckets: dict[str, int]) -> dict[str, list[_Members]]:
    """Return the training documents in one bucket of each group, shard by shard."""
    members: dict[str, list[_Members]] = {group: [] for group in buckets}
    for _, in_shard in shard_pass.ask("Drawing documents", functools.partial(_members_of, buckets)):
        for group, found in in_shard.items():
            members[group].append(found)
    return members


def _first_key_left_out(members: list[_Members], wanted_tokens: int) -> int:
    """Return the key of the first document, in the order of keys, that would bring the tokens past those wanted."""
    keys = np.concatenate([found.keys for found in members])
    tokens = np.concatenate([found.tokens for found in members])
    order = np.argsort(keys)
    fitting = np.searchsorted(np.cumsum(tokens[order]), wanted_tokens, "right")
    return int(keys[order[fitting]])


def _buckets_of(candidates: Candidates) -> NDArray[np.int64]:
    return candidates.keys >> (KEY_BITS - BUCKET_BITS)


def _tokens_by_bucket(candidates: Candidates) -> dict[str, NDArray[np.int64]]:
    """Sum one shard's training tokens by group and bucket."""
    group_count = len(candidates.groups.distinct)
    cells = candidates.groups.codes.astype(np.int64) * BUCKETS + _buckets_of(candidates)
    sums = np.bincount(cells, weights=candidates.tokens * candidates.in_train, minlength=group_count * BUCKETS)
    by_group = sums.astype(np.int64).reshape(group_count, BUCKETS)
    return dict(zip(candidates.groups.distinct, by_group, strict=True))


def _members_of(buckets: dict[str, int], candidates: Candidates) -> dict[str, _Members]:
    """Return one shard's training documents that lie in their group's bucket."""
    bucket_by_code = np.array([buckets.get(group, _NO_BUCKET) for group in candidates.groups.distinct])
    is_member = candidates.in_train & (_buckets_of(candidates) == bucket_by_code[candidates.groups.codes])
    codes = candidates.groups.codes[is_member]
    keys = candidates.keys[is_member]
    tokens = candidates.tokens[is_member]
    return {
        candidates.groups.distinct[code]: _Members(keys[codes == code], tokens[codes == code])
        for code in np.unique(codes)
    }
