"""How much each language counts: in the sample, and in the word counts."""

from collections.abc import Mapping
from typing import NamedTuple

from tokpipe.errors import UsageError
from tokpipe.log import some
from tokpipe.settings import Training
from tokpipe.text.languages import matching
from tokpipe.training import defaults
from tokpipe.training.sampling.strata import Mix, stratum_of

# No text counts more than so many times the largest language's, so that a tiny language is not learned by heart.
MOST_BOOST = 30

# Weights are whole numbers, so that sums of counts are exact.
LEAST_WEIGHT = 16  # above 1, so that rounding changes the others little
MOST_WEIGHT_RATIO = 1e5
EQUAL_WEIGHT_RATIO = 1.001  # weights that are all closer than this are all 1

_ALMOST_ZERO = 1e-300
_LANGUAGES_NAMED = 30  # in a message


class Weights(NamedTuple):
    """What one occurrence of a word counts for."""

    by_language: dict[str, int]
    mean: float  # over the bytes of the sample

    def relative(self) -> dict[str, float]:
        """Return the weights on a scale on which the mean is 1."""
        return {lang: weight / self.mean for lang, weight in self.by_language.items()}


def target_shares(sizes: Mapping[str, int], settings: Training, mix: Mix) -> dict[str, float]:
    """Return the share of the training that each label should get, given the bytes that each has.

    Each corpus of a mix gets its weight, and its languages are balanced within that.
    """
    strata = {label: stratum_of(label, mix) for label in sizes}
    factors = _given_factors(list(dict.fromkeys(stratum.lang for stratum in strata.values())), settings)
    weights = {stratum.corpus: mix.get(stratum.corpus, 1) for stratum in strata.values()}
    shares: dict[str, float] = {}
    for corpus, weight in weights.items():
        own = _tempered({label: size for label, size in sizes.items() if strata[label].corpus == corpus}, settings)
        amounts = {label: factors[strata[label].lang] * amount for label, amount in own.items()}
        total = sum(amounts.values())
        corpus_share = weight / sum(weights.values())
        shares |= {label: amount / total * corpus_share for label, amount in amounts.items()}
    return shares


def _tempered(sizes: Mapping[str, int], settings: Training) -> dict[str, float]:
    """Return what each language counts for, where the largest counts 1."""
    power = 1 / defaults.temperature(settings)
    largest = max(sizes.values())
    return {lang: min((size / largest) ** power, MOST_BOOST * size / largest) for lang, size in sizes.items()}


def _given_factors(langs: list[str], settings: Training) -> dict[str, float]:
    """Return each language's factor from --lang-weight, or 1."""
    factors = dict.fromkeys(langs, 1.0)
    for query, factor in settings.lang_weight:
        named = matching(query, langs)
        if not named:
            raise UsageError(
                f"--lang-weight names {query!r}, which the corpus lacks. It has {some(langs, _LANGUAGES_NAMED)}."
            )
        for lang in named:
            factors[lang] = factor
    return factors


def allot(room: int, shares: Mapping[str, float], sizes: Mapping[str, int]) -> dict[str, int]:
    """Divide some bytes among languages or corpora. What a small one cannot fill goes to the others."""
    allotted = {}
    shares_left = sum(shares.values())
    scarcest_first = sorted(shares, key=lambda lang: (sizes[lang] / shares[lang], lang))
    for lang in scarcest_first:
        share_of_room = min(1.0, shares[lang] / shares_left)
        allotted[lang] = min(sizes[lang], int(room * share_of_room))
        room -= allotted[lang]
        shares_left = max(shares_left - shares[lang], _ALMOST_ZERO)  # rounding must not leave a divisor of zero
    return allotted


def word_weights(shares: Mapping[str, float], sizes: Mapping[str, int], settings: Training) -> Weights:
    """Return the weights that give each language its share, in a sample that has `sizes` bytes of each."""
    by_language = dict.fromkeys(sizes, 1) if settings.classic else _balancing_weights(shares, sizes)
    weighted_bytes = sum(by_language[lang] * size for lang, size in sizes.items())
    return Weights(by_language, mean=weighted_bytes / sum(sizes.values()))


def _balancing_weights(shares: Mapping[str, float], sizes: Mapping[str, int]) -> dict[str, int]:
    exact = {lang: shares[lang] / size for lang, size in sizes.items()}
    least = min(exact.values())
    if max(exact.values()) < EQUAL_WEIGHT_RATIO * least:
        return dict.fromkeys(exact, 1)
    return {lang: round(LEAST_WEIGHT * min(weight / least, MOST_WEIGHT_RATIO)) for lang, weight in exact.items()}
