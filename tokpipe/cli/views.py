"""What commands print for a person. Users' text goes out as text, never as markup or control codes."""

import errno
import itertools
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokpipe.audit.display import COLUMNS, MORE_COLUMNS, PREMIUM, Column, full_name, marks, ranked
from tokpipe.log import counted
from tokpipe.text.showing import visible

_BACKGROUNDS = ("light_sky_blue1", "pale_green1", "light_goldenrod1", "light_pink1", "plum2", "pale_turquoise1")
_UNLIMITED = 10_000


class _Console(Console):
    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "closed")  # rich would exit with 1, the code for a bug


def _table(rows: list[tuple[str, dict[str, Any]]], columns: Iterable[Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("Language", overflow="fold", max_width=32)
    columns = list(columns)
    for column in columns:
        table.add_column(column.title.replace(" ", "\n", 1), justify="right", no_wrap=True)
    for label, row in rows:
        table.add_row(
            Text(visible(label)), *(column.show(row) for column in columns), style="" if "lang" in row else "bold"
        )
    return table


def print_report(report: dict[str, Any]) -> None:
    console = _Console()
    room, console.width = console.width if console.is_terminal else _UNLIMITED, _UNLIMITED
    for total in report["totals"]:
        rows = [*((full_name(row) + marks(row), row) for row in ranked(report, total["tokenizer"])), ("All", total)]
        columns = [*COLUMNS, *([PREMIUM] if report["method"]["reference"] else [])]
        lossy = {"unknown_rate": (None, 0), "round_trip": (None, 1)}  # worth the room only if there is something to see
        columns += (one for one in MORE_COLUMNS if one.key in lossy and total[one.key] not in lossy[one.key])
        tables = [_table(rows, columns)]
        if console.measure(tables[0]).maximum > room:  # no digit is ever cut off
            tables = [_table(rows, columns[:5]), _table(rows, columns[5:])]
        gini = "" if total.get("gini") is None else f", Gini {total['gini']:.3f}"
        console.print(f"\nTokenizer {visible(total['tokenizer'])}{gini}", style="bold")
        for table in tables:
            console.print(table, "")
    for note in report["notes"]:
        console.print(visible(note), width=min(room, 120))


def print_facts(facts: dict[str, str]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:<{width}}  {visible(value)}")


def print_held_out(languages: dict[str, dict[str, Any]]) -> None:
    if languages:
        forms = {"documents": ",", "words": ",", "tokens": ",", "tokens_per_word": ".2f"}
        _Console().print("On held-out text:", _by_language(languages, forms, "tokens_per_word"))


def _by_language(languages: dict[str, dict[str, Any]], forms: dict[str, str], order: str) -> Table:
    columns = [Column(key, key.replace("_", " ").capitalize(), form) for key, form in forms.items()]
    rows = sorted(languages.items(), key=lambda item: -(item[1][order] or 0))
    return _table([(lang, row | {"lang": lang}) for lang, row in rows], columns)


def print_merges(rows: list[dict[str, Any]]) -> None:
    print(f"{'Id':>7} {'Count':>13} {'Saved':>13}  Pair")
    for row in rows:
        count, saved = ("-" if row[name] is None else f"{row[name]:,}" for name in ("count", "saved"))
        print(f"{row['id']:>7} {count:>13} {saved:>13}  {row['left']} + {row['right']}")


def print_mix(languages: dict[str, dict[str, Any]]) -> None:
    forms = {"documents": ",", "tokens": ",", "share": ".1%", "epochs": ".2f", "val_tokens": ","}
    _Console().print(_by_language(languages, forms, "tokens"))


def print_traced(matches: list[dict[str, Any]]) -> None:
    for match in matches:
        place = f"{match['tokens']:,} from offset {match['offset']:,} of {match.get('split', 'the dataset')}"
        facts = {"Id": match["id"], "Source": match["path"], "Record": str(match["record"])}
        facts |= {"Language": match["lang"], "Tokens": place}
        if match.get("dropped"):
            facts["Dropped"] = f"its last {counted(match['dropped'], 'token')}, with the last row"
        if "token" in match:
            facts["Token"] = f"number {match['token']:,} of the document, id {match['token_id']}"
            facts["Around it"] = "{}⟦{}⟧{}".format(*match["context"])
        print_facts(facts)
        print("", *map(visible, match["text"].expandtabs().split("\n")), "", sep="\n")


def print_tokens(tokens: list[str], ids: list[int], steps: list[dict[str, Any]]) -> None:
    """Any steps, and then rows of tokens, each above its id."""
    console = _Console()
    for step in steps:
        line = Text(f"{step['step']}\n  ", style="bold")
        for token, colour in zip(step["tokens"], itertools.cycle(_BACKGROUNDS)):
            line.append(token, f"not bold black on {colour}").append(" ")
        console.print(line, "", sep="\n", soft_wrap=True)
    top, bottom = Text(), Text(style="dim")
    for token, number, colour in zip(tokens, map(str, ids), itertools.cycle(_BACKGROUNDS)):
        width = max(cell_len(token), len(number)) + 1
        if bottom and len(bottom) + width > console.width:
            console.print(top, bottom, "", sep="\n", soft_wrap=True)
            top, bottom = Text(), Text(style="dim")
        top.append(token, f"black on {colour}").append(" " * (width - cell_len(token)))
        bottom.append(number.ljust(width))
    console.print(top, bottom, counted(len(ids), "token"), sep="\n", soft_wrap=True)
