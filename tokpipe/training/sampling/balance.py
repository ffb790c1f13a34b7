"""How much each language counts: in the sample, and in the word counts."""

from collections.abc import Mapping

from tokpipe.errors import UsageError
from tokpipe.log import some
from tokpipe.settings.training import TEMPERATURE, Training
from tokpipe.text.languages import matching

MOST_WEIGHT = 30  # times the weight of the largest language's text, so that a tiny one is not learned by heart
UNIT = 16  # the integer weight of the text that counts least


def factors(langs: list[str], settings: Training) -> dict[str, float]:
    found = dict.fromkeys(langs, 1.0)
    for query, factor in settings.lang_weight:
        if not (named := matching(query, langs)):
            raise UsageError(f"--lang-weight names {query!r}, which the corpus lacks. It has {some(langs, 30)}.")
        found |= dict.fromkeys(named, factor)
    return found


def target_shares(sizes: Mapping[str, int], settings: Training) -> dict[str, float]:
    """From the bytes that each language has."""
    power, largest = 1 / (settings.or_default(settings.temperature, TEMPERATURE) or 1), max(sizes.values())
    shares = {
        lang: factor * min((sizes[lang] / largest) ** power, MOST_WEIGHT * sizes[lang] / largest)
        for lang, factor in factors(list(sizes), settings).items()
    }
    return {lang: share / sum(shares.values()) for lang, share in shares.items()}


def allot(room: int, shares: Mapping[str, float], sizes: Mapping[str, int]) -> dict[str, int]:
    """Bytes of the sample. What a small language cannot fill goes to the others."""
    allotted, rest = {}, sum(shares.values())
    for lang in sorted(shares, key=lambda lang: (sizes[lang] / shares[lang], lang)):
        allotted[lang] = min(sizes[lang], int(room * min(1.0, shares[lang] / rest)))
        room, rest = room - allotted[lang], max(rest - shares[lang], 1e-300)
    return allotted


def weights(shares: Mapping[str, float], taken: Mapping[str, int]) -> dict[str, int]:
    """What each word counts for, so that the sample has the target shares."""
    exact = {lang: shares[lang] / size for lang, size in taken.items() if size}
    least, most = min(exact.values()), max(exact.values())
    return {
        lang: 1 if most < 1.001 * least else round(UNIT * min(weight / least, 1e5)) for lang, weight in exact.items()
    }
