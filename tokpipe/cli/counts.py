"""What `count` prints for a person."""

from typing import Any

from tokpipe.cli.padded import print_padded
from tokpipe.log import counted
from tokpipe.settings.sizes import format_size
from tokpipe.text.showing import visible


def print_counts(summary: dict[str, Any]) -> None:
    """Print a table of languages for each tokenizer, and what its tokens include."""
    for result in summary["tokenizers"]:
        print(f"\nTokenizer {visible(result['tokenizer'])}")
        by_tokens = sorted(result["languages"].items(), key=lambda item: -item[1]["tokens"])
        rows = [_cells(lang, figures, result["tokens"]) for lang, figures in [*by_tokens, ("All", result)]]
        titles = ["Language", "Documents", "Bytes", "Tokens", "Share", "Bytes/token"]
        if summary["estimated"]:
            titles.append(f"{summary['sample']['confidence']:.0%} interval")
        print_padded([titles, *rows], holds_text=[title == "Language" for title in titles])
        print(_what_is_included(result))
        print(_sizes(result))
    if summary["estimated"]:
        print(f"\n{_how_estimated(summary['sample'])}")


def _cells(label: str, figures: dict[str, Any], all_tokens: int) -> list[str]:
    cells = [
        visible(label),
        f"{figures['documents']:,}",
        f"{figures['bytes']:,}",
        f"{figures['tokens']:,}",
        f"{figures['tokens'] / max(1, all_tokens):.1%}",
        f"{figures['bytes'] / figures['text_tokens']:.2f}" if figures["text_tokens"] else "-",
    ]
    if "tokens_low" in figures:
        cells.append(f"{figures['tokens_low']:,} to {figures['tokens_high']:,}")
    return cells


def _what_is_included(result: dict[str, Any]) -> str:
    bos = f"a BOS (id {result['bos_id']})" if result["includes_bos"] else "no BOS"
    eos = f"an EOS (id {result['eos_id']})" if result["includes_eos"] else "no EOS"
    return f"The tokens include {bos} and {eos} for each document. The text alone has {result['text_tokens']:,}."


def _sizes(result: dict[str, Any]) -> str:
    raw = f"{format_size(result['raw_bytes'])} as plain {result['dtype']}"
    if "stored_bytes" in result:
        return f"The dataset will take about {format_size(result['stored_bytes'])}, and an export {raw}."
    return f"They take {raw}."


def _how_estimated(sample: dict[str, Any]) -> str:
    encoded = f"Tokens are estimated from {counted(sample['documents'], 'document')}, {format_size(sample['bytes'])}."
    share = sample["share_of_corpus_read"]
    if share == 1:
        return f"{encoded} Documents and bytes are exact."
    return f"{encoded} Documents and bytes are estimated too, from {100 * share:.3g}% of the files' bytes."
