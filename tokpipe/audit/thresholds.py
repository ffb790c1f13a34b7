"""Limits on a report's metrics, and on how far they have moved since an earlier report."""

import json
from collections.abc import Iterator
from typing import Any

from tokpipe.audit.rendering.display import FORMAT, JSON
from tokpipe.errors import InputError, UsageError
from tokpipe.settings.auditing import Auditing, Limit, Thresholds
from tokpipe.storage.locations import Location, location
from tokpipe.text.languages import matching

Report = dict[str, Any]


class Judge:
    """Made before the audit, so that a limit that cannot be checked costs no work."""

    def __init__(self, thresholds: Thresholds, settings: Auditing, folder: Location | None, names: list[str]) -> None:
        self.thresholds, self.earlier = thresholds, dict[str, Any]()
        for limit in (*thresholds.max, *thresholds.max_drift):
            if limit.metric in ("premium", "gini") and not settings.reference:
                raise UsageError(f"A limit on {limit.metric} needs parallel text. Give --align and --reference.")
        if thresholds.compare_to:
            path = location(thresholds.compare_to)
            path = path / JSON if path.is_dir() else path
            if folder and path.resolve() == (folder / JSON).resolve():
                raise UsageError(f"This run replaces {path}, so a drift would pass the next time. Compare to a copy.")
            self.earlier = _load(path)
            self._check_comparable(settings, names)

    def _check_comparable(self, settings: Auditing, names: list[str]) -> None:
        known, method = [tokenizer["name"] for tokenizer in self.earlier["tokenizers"]], self.earlier["method"]
        for name in (name for name in names if name not in known and len(known) + len(names) > 2):
            raise UsageError(f"The earlier report has no tokenizer {name!r}. Compare to one that has.")
        if method["words"] != settings.words:
            raise UsageError(f"The earlier report has --words {method['words']}. Give the same.")
        is_parallel = any(limit.metric in ("premium", "gini") for limit in self.thresholds.max_drift)
        if is_parallel and not matching(settings.reference or "", [method["reference"] or "?"]):
            raise UsageError(f"The earlier report has --reference {method['reference']}. Give the same.")

    def breaches(self, report: Report) -> list[dict[str, Any]]:
        found = []
        for name in (tokenizer["name"] for tokenizer in report["tokenizers"]):
            rows = _rows(report, name)
            for limit, lang in _applying(self.thresholds.max, rows):
                value = rows[lang].get(limit.metric) if lang in rows else None
                if value is None and (limit.lang or limit.metric == "premium"):
                    found.append(_breach(name, lang, limit, value, "could not be measured"))
                elif value is not None and value > limit.value:
                    found.append(
                        _breach(name, lang, limit, value, f"is {value:.4g}, above the limit of {limit.value:g}")
                    )
            found += self._drifts(report, name, rows)
        return list({breach["message"]: breach for breach in found}.values())

    def _drifts(self, report: Report, name: str, rows: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if not self.earlier:
            return
        names = [tokenizer["name"] for tokenizer in self.earlier["tokenizers"]]
        before = _rows(self.earlier, name if name in names else names[0])
        for limit, lang in _applying(self.thresholds.max_drift, before):
            old, new = (table.get(lang, {}).get(limit.metric) for table in (before, rows))
            if (new is None) != (old is None) or (old is None and limit.lang):
                yield _breach(
                    name, lang, limit, new, f"is missing from {'this' if new is None else 'the earlier'} report"
                )
            elif old is not None and abs(new - old) > limit.value * old:
                change = f"went from {old:.4g} to {new:.4g}, more than the drift of {100 * limit.value:g}% allowed"
                yield _breach(name, lang, limit, new, change)


def _load(path: Location) -> Report:
    try:
        report: Report = json.loads(path.read_bytes())
        if report["format"] != FORMAT or not (_rows(report, report["tokenizers"][0]["name"]) and report["method"]):
            raise ValueError
    except FileNotFoundError:
        raise UsageError(f"The earlier report {path} does not exist. Check --compare-to.") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not a report of tokpipe's. Give --compare-to an earlier {JSON}.") from None
    return report


def _rows(report: Report, tokenizer: str) -> dict[str, Any]:
    return {row["lang"]: row for row in report["rows"] if row["tokenizer"] == tokenizer}


def _applying(limits: tuple[Limit, ...], rows: dict[str, Any]) -> Iterator[tuple[Limit, str]]:
    """A language's own limit takes the place of the one for all. One for a language that is absent fails."""
    own = [(limit, lang) for limit in limits if limit.lang for lang in matching(limit.lang, rows) or [limit.lang]]
    covered = {(limit.metric, lang) for limit, lang in own}
    yield from own
    yield from ((one, lang) for one in limits if not one.lang for lang in rows if (one.metric, lang) not in covered)


def _breach(tokenizer: str, lang: str, limit: Limit, value: float | None, what: str) -> dict[str, Any]:
    about = {"tokenizer": tokenizer, "lang": None if limit.metric == "gini" else lang, "metric": limit.metric}
    whose = f"{limit.metric} of {lang}" if about["lang"] else limit.metric
    return about | {"value": value, "limit": limit.value, "message": f"Under {tokenizer}, {whose} {what}."}
