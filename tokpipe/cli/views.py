"""What commands print for a person. Users' text goes out as text, never as markup or control codes."""

import json
import shlex
from typing import Any

from rich.table import Table

from tokpipe.audit.rendering.display import Column
from tokpipe.cli.console import PlainConsole
from tokpipe.cli.tables import Line, make_table
from tokpipe.cli.trained import how_it_is_set_off, print_document
from tokpipe.log import counted, some
from tokpipe.settings.exporting import LANG_COLUMN, Exporting
from tokpipe.settings.keeping import DATASET_COLUMN, list_kept
from tokpipe.settings.recipe import as_flags
from tokpipe.settings.sizes import format_size
from tokpipe.text.showing import visible

_MOST_GROUPS = 500  # in the table of an export


def print_held_out(languages: dict[str, dict[str, Any]]) -> None:
    """Print how a new tokenizer does on the text that training held out."""
    formats = {"documents": ",", "words": ",", "tokens": ",", "tokens_per_word": ".2f"}
    if any("tokens_before" in figures for figures in languages.values()):
        formats = {"words": ",", "tokens_before": ",", "tokens_after": ",", "change": "+.1%", "tokens_per_word": ".2f"}
        languages = {lang: _with_change(figures) for lang, figures in languages.items()}
    PlainConsole().print("On held-out text:", _table_by_label(languages, formats, sorted_by="tokens_per_word"))


def _with_change(figures: dict[str, Any]) -> dict[str, Any]:
    before = figures["tokens_before"]
    after = figures["tokens"]
    return figures | {"tokens_after": after, "change": after / before - 1 if before else None}


def print_mix(summary: dict[str, Any], by: str) -> None:
    """Print how much an export holds of each group of --by, and of each dataset if there are several."""
    from tokpipe.exports.describe import groups_of  # with all of export, which the other views do not need

    formats = {"documents": ",", "tokens": ",", "share": ".1%", "epochs": ".2f", "val_tokens": ","}
    title = {LANG_COLUMN: "Language", DATASET_COLUMN: "Dataset"}.get(by, by)
    tables = {title: groups_of(summary, by)}
    if len(summary.get("datasets", {})) > 1:
        tables["Dataset"] = summary["datasets"]
    for title, by_label in tables.items():
        largest = dict(sorted(by_label.items(), key=lambda item: -item[1]["tokens"])[:_MOST_GROUPS])
        PlainConsole().print("", _table_by_label(largest, formats, sorted_by="tokens", title=title))
        if len(by_label) > len(largest):
            print(f"export.json has the other {len(by_label) - len(largest):,}.")


def _table_by_label(
    by_label: dict[str, dict[str, Any]], formats: dict[str, str], sorted_by: str, title: str = "Language"
) -> Table:
    """Return a table with a column for each key of `formats`, the highest figure first."""
    columns = [Column(key, key.replace("_", " ").capitalize(), spec) for key, spec in formats.items()]
    lines = [Line(label, figures) for label, figures in by_label.items()]
    lines.sort(key=lambda line: -(line.figures[sorted_by] or 0))
    return make_table(lines, columns, title)


def _print_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:<{width}}  {visible(value)}")


def print_info(summary: dict[str, Any]) -> None:
    """Print what a dataset or an export holds and how it was made."""
    tokenizer = summary["tokenizer"]
    facts = _export_facts(summary) if "format" in summary else _dataset_facts(summary)
    facts["Tokenizer"] = f"{tokenizer['name']}, {tokenizer['vocab_size']:,} entries, {tokenizer['fingerprint']:.12}"
    facts["Languages"] = f"{len(summary['languages']):,}; by tokens: {some(_token_shares(summary['languages']), 6)}"
    if summary.get("update_unfinished"):
        facts["Note"] = "A later run has not finished, so shards/ may hold more than the manifest lists."
    _print_facts(facts)


def _dataset_facts(summary: dict[str, Any]) -> dict[str, str]:
    records = "{read:,} read = {written:,} written + {empty:,} empty + {rejected:,} rejected"
    kept = {"Kept": list_kept(summary["kept"])} if "kept" in summary else {}
    has_mask = "trained_tokens" in summary
    trained = {"Trained on": "{trained_tokens:,} tokens, {trained_share:.1%}".format(**summary)} if has_mask else {}
    return {
        "Dataset": summary["path"],
        "Documents": f"{summary['documents']:,} ({format_size(summary['bytes'])} of text)",
        "Tokens": _about_tokens(summary),
        **trained,
        "Shards": f"{summary['shards']:,} ({format_size(summary['stored_bytes'])})",
        "Records": records.format(**summary["records"]),
        "Input": f"{counted(summary['sources'], 'file')} in {summary['root']}",
        **kept,
    }


def _export_facts(summary: dict[str, Any]) -> dict[str, str]:
    facts = {
        "Export": f"{summary['path']} ({format_size(summary['stored_bytes'])})",
        "Settings": shlex.join(as_flags(summary["recipe"], Exporting)),
        "Tokens": _about_tokens(summary),
    }
    for split, title in (("train", "Training"), ("val", "Validation")):
        totals = summary[split]
        sizes = f"{counted(totals['documents'], 'document')}, {counted(totals['tokens'], 'token')}"
        facts[title] = f"{sizes} in {counted(len(totals['files']), 'file')}" if totals["files"] else "none"
    if "datasets" in summary:
        facts["Datasets"] = f"by tokens: {some(_token_shares(summary['datasets']))}"
    return facts


def _about_tokens(summary: dict[str, Any]) -> str:
    about = f"{summary['tokens']:,} as {summary['dtype']}"
    recipe = summary["recipe"]
    if "eos_id" not in recipe:  # of an export that an earlier release wrote
        return about
    return f"{about}, with BOS {_id_or_none(recipe['bos_id'])} and EOS {_id_or_none(recipe['eos_id'])}"


def _id_or_none(token_id: int | None) -> str:
    return "none" if token_id is None else str(token_id)


def _token_shares(languages: dict[str, dict[str, int]]) -> list[str]:
    tokens = {lang: totals["tokens"] for lang, totals in languages.items()}
    in_all = max(1, sum(tokens.values()))
    largest_first = sorted(tokens, key=lambda lang: -tokens[lang])
    return [f"{lang} {tokens[lang] / in_all:.1%}" for lang in largest_first]


def print_merges(merges: list[dict[str, Any]]) -> None:
    print(f"{'Id':>7} {'Count':>13} {'Saved':>13}  Pair")
    for merge in merges:
        count = _number_or_dash(merge["count"])
        saved = _number_or_dash(merge["saved"])
        print(f"{merge['id']:>7} {count:>13} {saved:>13}  {merge['left']} + {merge['right']}")


def _number_or_dash(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


def print_traced(matches: list[dict[str, Any]]) -> None:
    """Print where each document came from, and its text."""
    for match in matches:
        facts = {
            "Id": match["id"],
            "Source": match["path"],
            "Record": str(match["record"]),
            "Language": match["lang"],
            "Tokens": f"{match['tokens']:,} from offset {match['offset']:,} of {match.get('split', 'the dataset')}",
        }
        if "dataset" in match:
            facts["Dataset"] = match["dataset"]
        for name, value in match.get("kept", {}).items():
            facts[f"Kept {visible(name)}"] = value if isinstance(value, str) else json.dumps(value)
        if "trained" in match:
            facts["Trained on"] = f"{counted(match['trained_tokens'], 'token')}, {how_it_is_set_off()} below"
        if match.get("dropped"):
            facts["Dropped"] = f"its last {counted(match['dropped'], 'token')}, with the last row"
        if "token" in match:
            before, token, after = match["context"]
            facts["Token"] = f"number {match['token']:,} of the document, id {match['token_id']}"
            facts["Around it"] = f"{before}⟦{token}⟧{after}"
        _print_facts(facts)
        print()
        print_document(match)
        print()
