"""From a sample to a tokenizer."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokpipe.corpus.totals import BYTES
from tokpipe.kernels.count.words import WordCounter, Words
from tokpipe.kernels.jit import Array
from tokpipe.kernels.simd import PADDING
from tokpipe.settings.training import LONGEST_TOKEN, MEMORY
from tokpipe.tokenizer import Tokenizer
from tokpipe.tokenizer.alphabet import BYTE_ORDER
from tokpipe.tokenizer.model import Model
from tokpipe.tokenizer.models.bpe.encoder import making_merges
from tokpipe.tokenizer.normalize import gathered
from tokpipe.training.bpe.memory import within_memory
from tokpipe.training.bpe.merges import Merge, Parity, Rules, learn_merges
from tokpipe.training.bpe.parity import match_up, read_development_set
from tokpipe.training.bpe.vocabulary import Blueprint, Pair, spell_all
from tokpipe.training.sampling import balance
from tokpipe.training.sampling.draw import count_words
from tokpipe.training.sampling.sample import Sample, Sampler
from tokpipe.workers.limits import cpu_limit, worker_count

PARITY_MIN_COUNT = 2  # a language whose pairs occur once has nothing left to teach


class _Prepared(NamedTuple):
    words: Words
    parity: Parity | None
    unit: float  # what an average occurrence counts for
    weights: dict[str, float]
    memory: dict[str, Any]


def learn(blueprint: Blueprint, sampler: Sampler, name: str) -> tuple[Tokenizer, dict[str, Any]]:
    """The tokenizer, and its part of training.json."""
    settings = blueprint.settings
    threads = min(worker_count(sampler.workers), cpu_limit())  # they spin, so more would use up a CPU quota
    development = read_development_set(settings.parity, sampler.workers) if settings.parity else None
    rules = _rules(blueprint)
    stages = [(blueprint.start, blueprint.wanted if settings.super_after is None else settings.super_after)]
    stages += [] if settings.super_after is None else [(blueprint.build([], "phrases", phrases=True), blueprint.wanted)]
    merges: list[Merge] = []
    account: dict[str, Any] = {}
    for start, wanted in stages:
        sample = sampler.count(start)
        words, parity, unit, weights, memory = _prepare(sample, sampler, start, development)
        if not account:
            account["sample"] = sampler.account(sample, weights) | {"distinct_words": len(words.counts)}
        account["memory"] = max(memory, account.get("memory", memory), key=lambda one: one["estimate"])
        least = max(settings.min_count, PARITY_MIN_COUNT) if parity else round(settings.min_count * unit)
        earlier, more = [merge[:2] for merge in merges], wanted - len(merges)
        while True:
            now = rules._replace(
                given=[*rules.given, *earlier], min_count=least if parity or settings.min_count > 1 else 1
            )
            found = learn_merges(words, more, threads, now, parity)
            pairs = earlier + [merge[:2] for merge in found]
            tokenizer = blueprint.build(pairs, name, rules.given, phrases=start is not blueprint.start)
            if not blueprint.base or not (lost := _unreachable(tokenizer, blueprint.base.vocab_size, len(pairs))):
                break
            rules = rules._replace(taken=[*rules.taken, *lost])
        merges += (Merge(*merge[:2], *(max(1, round(amount / unit)) for amount in merge[2:])) for merge in found)
    account["held_out"] = _score(sample, tokenizer)
    return tokenizer, account | {
        "merge_counts": [m.occurrences for m in merges],
        "merge_savings": [m.saved for m in merges],
    }


def _rules(blueprint: Blueprint) -> Rules:
    settings, words = blueprint.settings, [token.text.encode() for token in blueprint.added if not token.special]
    longest = settings.or_default(settings.max_token_length, LONGEST_TOKEN)
    rules = Rules((), 1, longest, settings.whole_characters and not settings.classic, words)
    if not blueprint.base or not (model := blueprint.base._definition.model):
        return rules
    given = _renumbered(model)
    others = set(blueprint.base._spellings.to_pylist()).difference(spell_all(given))
    return rules._replace(given=given, taken=[*words, *others], barred=np.flatnonzero(model.byte_ids < 0).tolist())


def _renumbered(model: Model) -> list[Pair]:
    """A model's merges in the trainer's numbers. One that ranks before its own halves comes right after them."""
    numbers = {int(model.byte_ids[byte]): k for k, byte in enumerate(BYTE_ORDER)}
    given, waiting = list[Pair](), defaultdict[int, list[list[int]]](list)
    for row in making_merges(model).tolist():
        ready = [row]
        while ready:
            left, right, result = merge = ready.pop()
            if left in numbers and right in numbers:
                numbers[result] = len(BYTE_ORDER) + len(given)
                given.append((numbers[left], numbers[right]))
                ready += reversed(waiting.pop(result, []))
            else:
                waiting[right if left in numbers else left].append(merge)
    return given


def _unreachable(tokenizer: Tokenizer, first: int, count: int) -> list[bytes]:
    """New tokens whose own text does not give them, as where the split would cut that text."""
    tokens = {k: tokenizer.token_bytes(k) for k in range(first, first + count)}
    texts = {k: text for k, token in tokens.items() if (text := token.decode(errors="ignore")).encode() == token}
    prefixed = bool(tokenizer._definition.model and tokenizer._definition.model.prefix_space)
    texts = {k: text for k, text in texts.items() if text.startswith(" ") or not prefixed}
    found = tokenizer.encode_batch(texts.values()).to_pylist()
    return [tokens[k] for k, ids in zip(texts, found, strict=True) if ids != [k]]


def _prepare(sample: Sample, sampler: Sampler, start: Tokenizer, development: pa.Table | None) -> _Prepared:
    settings, words = sampler.settings, sample.take_words()
    sizes = {lang: row[BYTES] for lang, row in sample.taken.as_lists().items()}
    weights = dict.fromkeys(sizes, 1) if settings.classic else balance.weights(sampler.shares, sizes)
    unit = sum(weights[lang] * size for lang, size in sizes.items()) / sum(sizes.values())
    limit = settings.or_default(settings.max_memory, MEMORY)
    if development is None:
        whole = _summed(words, weights)
        kept, memory = within_memory(whole, limit)
        return _Prepared(_only(whole, kept), None, unit, {lang: w / unit for lang, w in weights.items()}, memory)
    matched, tables, texts = match_up(development, list(words)), [], []
    for labels, text in matched.values():
        tables.append(_summed({label: words.pop(label) for label in labels}, {}))
        count_words(counter := WordCounter(), text, start)
        texts.append(counter.words())
    others_share = sum(sampler.shares[lang] for lang in words)
    least = min((weights[lang] for lang in words), default=1)  # so that counts stay in occurrences
    whole, groups = _joined([*tables, _summed(words, {lang: round(weights[lang] / least) for lang in words})])
    kept, memory = within_memory(whole, limit)
    whole, later = _joined([_only(whole, kept), *texts])
    groups = np.append(groups if kept is None else groups[kept], later[later > 0] + len(tables)).astype(np.int16)
    return _Prepared(whole, Parity(groups, len(tables), others_share), 1.0, {}, memory)


def _summed(words: dict[str, Words], weights: dict[str, int]) -> Words:
    if len(words) == 1 and set(weights.values()) <= {1}:
        return next(iter(words.values()))
    counter = WordCounter()
    for lang, some in words.items():
        counter.add(some._replace(counts=some.counts * weights.get(lang, 1)))
    return counter.words()


def _joined(tables: list[Words]) -> tuple[Words, Array]:
    """And the table that each word is from."""
    text = np.concatenate([*(one.text[: one.bounds[-1]] for one in tables), np.zeros(PADDING, np.uint8)])
    bounds = np.cumsum(np.concatenate([[0], *(np.diff(one.bounds) for one in tables)]))
    origins = np.repeat(np.arange(len(tables)), [len(one.counts) for one in tables])
    return Words(text, bounds, np.concatenate([one.counts for one in tables])), origins


def _only(words: Words, kept: Array | None) -> Words:
    if kept is None:
        return words
    starts, ends = words.bounds[:-1][kept], words.bounds[1:][kept]
    return Words(gathered(words.text, starts, ends), np.append(0, np.cumsum(ends - starts)), words.counts[kept])


def _score(sample: Sample, tokenizer: Tokenizer) -> dict[str, dict[str, Any]]:
    """Tokens per word on the text that was held out."""
    if not sample.held_out:
        return {}
    from tokpipe.text.words import find_words

    held, rows = pa.concat_tables(sample.held_out[block] for block in sorted(sample.held_out)), {}
    for lang in sorted(held["lang"].unique().to_pylist()):
        texts = held.filter(pc.field("lang") == lang)["text"]
        words = sum(len(found[1]) for found in find_words(texts.to_pylist(), "icu"))
        tokens, size = len(tokenizer.encode_batch(texts).values), pc.sum(pc.binary_length(texts)).as_py()
        rows[lang] = {"documents": len(texts), "bytes": size, "words": words, "tokens": tokens}
        rows[lang]["tokens_per_word"] = tokens / words if words else None
    return rows
