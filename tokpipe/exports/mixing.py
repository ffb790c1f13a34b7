"""Turning --mix and --tokens into a quota for each language.

A language is repeated whole as often as its target allows. For the rest, its documents are drawn in the order of their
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
    """Where a language reaches its target."""

    epochs: int  # whole ones, before that
    bucket: int
    tokens: int  # that are wanted from this bucket


class _Members(NamedTuple):
    """Documents of one language and one bucket."""

    keys: NDArray[np.int64]
    tokens: NDArray[np.int64]


def find_quotas(shard_pass: ShardPass, weights: dict[str, float], budget: int | None) -> dict[str, Quota]:
    """Return a quota for each language of the shard_pass's selection, so that their tokens are in the given ratios.

    Without weights, the languages keep their shares. Without a budget of tokens, no document is repeated.
    """
    bucket_tokens = _weigh_languages(shard_pass)
    available = {lang: int(tokens.sum()) for lang, tokens in bucket_tokens.items()}
    targets = _token_targets(available, weights, budget)
    cutoffs = {lang: _find_cutoff(bucket_tokens[lang], target) for lang, target in targets.items()}
    members = _fetch_members(shard_pass, {lang: cutoff.bucket for lang, cutoff in cutoffs.items()})
    quotas = dict.fromkeys(available, Quota())
    for lang, cutoff in cutoffs.items():
        quotas[lang] = Quota(cutoff.epochs, key_bound=_first_key_left_out(members[lang], cutoff.tokens))
    return quotas


def _weigh_languages(shard_pass: ShardPass) -> dict[str, NDArray[np.int64]]:
    """Return each language's training tokens in each bucket."""
    sums = {lang: np.zeros(BUCKETS, np.int64) for lang in shard_pass.selection.quotas}
    for _, in_shard in shard_pass.ask("Weighing languages", _tokens_by_bucket):
        for lang in in_shard.keys() & sums.keys():
            sums[lang] += in_shard[lang]
    return sums


def _token_targets(available: dict[str, int], weights: dict[str, float], budget: int | None) -> dict[str, int]:
    """Return how many training tokens each language is to give."""
    # Without weights, it is enough that one language has tokens.
    required = list(weights) or [max(available, key=lambda lang: available[lang])]
    for lang in required:
        if not available[lang]:
            raise UsageError(f"No tokens of {lang!r} are left for training. Lower --validation, or leave it out.")
    if not weights:
        weights = {lang: float(tokens) for lang, tokens in available.items() if tokens}
    if budget:
        tokens_per_weight = budget / sum(weights.values())
    else:
        tokens_per_weight = min(available[lang] / weight for lang, weight in weights.items())
    targets = {lang: round(tokens_per_weight * weight) for lang, weight in weights.items()}
    _refuse_too_many_epochs(available, targets)
    return targets


def _refuse_too_many_epochs(available: dict[str, int], targets: dict[str, int]) -> None:
    for lang, target in targets.items():
        if target > MOST_EPOCHS * available[lang]:
            raise UsageError(
                f"{lang!r} has {available[lang]:,} tokens, and would be repeated over {MOST_EPOCHS:,} times to give "
                f"{target:,}. Lower its weight or --tokens."
            )


def _find_cutoff(bucket_tokens: NDArray[np.int64], target: int) -> _Cutoff:
    epochs, remainder = divmod(target, int(bucket_tokens.sum()))
    bucket = int(np.searchsorted(np.cumsum(bucket_tokens), remainder, "right"))
    in_lower_buckets = int(bucket_tokens[:bucket].sum())
    return _Cutoff(epochs, bucket, tokens=remainder - in_lower_buckets)


def _fetch_members(shard_pass: ShardPass, buckets: dict[str, int]) -> dict[str, list[_Members]]:
    """Return the training documents in one bucket of each language, shard by shard."""
    members: dict[str, list[_Members]] = {lang: [] for lang in buckets}
    for _, in_shard in shard_pass.ask("Drawing documents", functools.partial(_members_of, buckets)):
        for lang, found in in_shard.items():
            members[lang].append(found)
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
    """Sum one shard's training tokens by language and bucket."""
    lang_count = len(candidates.langs)
    cells = candidates.lang_codes.astype(np.int64) * BUCKETS + _buckets_of(candidates)
    sums = np.bincount(cells, weights=candidates.tokens * candidates.in_train, minlength=lang_count * BUCKETS)
    by_language = sums.astype(np.int64).reshape(lang_count, BUCKETS)
    return dict(zip(candidates.langs, by_language, strict=True))


def _members_of(buckets: dict[str, int], candidates: Candidates) -> dict[str, _Members]:
    """Return one shard's training documents that lie in their language's bucket."""
    bucket_by_code = np.array([buckets.get(lang, _NO_BUCKET) for lang in candidates.langs])
    is_member = candidates.in_train & (_buckets_of(candidates) == bucket_by_code[candidates.lang_codes])
    codes = candidates.lang_codes[is_member]
    keys = candidates.keys[is_member]
    tokens = candidates.tokens[is_member]
    return {candidates.langs[code]: _Members(keys[codes == code], tokens[codes == code]) for code in np.unique(codes)}
