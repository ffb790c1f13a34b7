"""Time each family of tokenizers against the peers, on a short run with cold caches.

    python scripts/benchmark_families.py CORPUS TOKENIZER_JSON... [--unseen TOKENIZER_JSON]

CORPUS is a folder of .jsonl.zst files, of which every sixth document is taken. A peer counts only if it loads the
tokenizer and gives tokpipe's ids, which compare_ids.py checks. Needs the `bench` extra, and tokenizers 1.0 where
scripts/test puts it.
"""

import itertools
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from comparisons import inner_seconds
from measuring import MB, argument_parser, corpus_texts, print_row, print_table
from workbench import STRIDE, Runs, run_contender, write_arrow

import tokpipe

OURS = "list"  # the contender that gives tokpipe a list of strings
PEERS = ("gigatoken", "fastokens", "tokenizers 1.0", "tokie")
LONG_SIZES = (MB, 10 * MB)
# No tokenizer has this pattern. It is o200k's kind, with Han and kana apart and two digits at a time.
UNSEEN_PATTERN = (
    r"\p{Han}+|[\p{Hiragana}\p{Katakana}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'ll)?"
    r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def batch_runs(tokenizers: dict[str, Path], texts_file: Path, repeats: int) -> dict[str, Runs]:
    """Run each contender on its tokenizer, in turn. One that fails is left out."""
    runs = {who: [] for who in tokenizers}
    for _ in range(repeats):
        for who in list(runs):
            try:
                runs[who].append(run_contender("encode_batch", who.partition(",")[0], texts_file, tokenizers[who]))
            except SystemExit:
                if who not in PEERS:
                    raise
                del runs[who]
    return runs


def batch_row(tokenizer: Path, texts_file: Path, size: int, repeats: int, unseen: Path | None = None) -> list[str]:
    """Set tokpipe against the fastest peer that is right. With `unseen`, tokpipe is timed on that tokenizer."""
    timed = f"{OURS}, unseen" if unseen else OURS
    runs = batch_runs(dict.fromkeys([OURS, *PEERS], tokenizer) | {timed: unseen or tokenizer}, texts_file, repeats)
    speeds = {who: size / MB / inner_seconds(own_runs) for who, own_runs in runs.items()}
    loaded = [who for who in PEERS if who in runs]
    right = [who for who in loaded if runs[who][0].result["digest"] == runs[OURS][0].result["digest"]]
    shown = ", ".join(f"{who} {speeds[who]:.1f}{'' if who in right else ' (other ids)'}" for who in loaded)
    ratios = [f"{speeds[timed] / max(map(speeds.get, peers)):.2f}x" if peers else "" for peers in (right, loaded)]
    name = tokenizer.parent.name + (", with an unseen pattern" if unseen else "")
    return [name, f"{speeds[timed]:.0f}", shown, *ratios]


def with_unseen_pattern(tokenizer: Path, folder: Path) -> Path:
    """Write a copy of a tokenizer.json whose first step is a Split, with another pattern in it."""
    document = json.loads(tokenizer.read_bytes())
    document["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": UNSEEN_PATTERN}
    path = folder / "unseen.json"
    path.write_text(json.dumps(document))
    return path


def loading_row(tokenizer: Path, repeats: int) -> list[str]:
    runs = {"tokpipe": [], "tokenizers": []}
    for _, who in itertools.product(range(repeats), runs):
        runs[who].append(run_contender("load_and_encode", who, tokenizer))
    times = [f"{inner_seconds(own_runs, key):.2f} s" for own_runs in runs.values() for key in ("load", "seconds")]
    return [tokenizer.parent.name, *times]


def long_text_cells(path: Path) -> Iterator[str]:
    """Yield the time for one long word and for a run of blanks, and how many times that of a tenth of it this is."""
    tokenizer = tokpipe.Tokenizer.load(path)
    for unit in ("abracadabra", " "):
        seconds = []
        for size in (LONG_SIZES[0], *LONG_SIZES):  # the first only warms up
            text = unit * int(size / len(unit))
            started = time.perf_counter()
            tokenizer.encode_batch([text])
            seconds.append(time.perf_counter() - started)
        yield f"{seconds[-1]:.2f} s, {seconds[-1] / seconds[-2]:.0f}x"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("tokenizers", type=Path, nargs="+")
    parser.add_argument("--unseen", type=Path, help="a byte-level tokenizer, to time under a pattern that is new to it")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    texts = pa.array(itertools.islice(corpus_texts(options.corpus), 0, None, STRIDE), pa.large_string())
    size = sum(len(text.encode()) for text in texts.to_pylist())
    with tempfile.TemporaryDirectory() as folder:
        texts_file = Path(folder, "texts")
        write_arrow(texts_file, texts, batch_rows=len(texts))
        unseen = [with_unseen_pattern(options.unseen, Path(folder))] if options.unseen else []
        print(f"{size / MB:.0f} MB in {len(texts):,} documents\n")
        print_table(["Tokenizer", "tokpipe, MB/s", "Peers, MB/s", "Over the fastest that is right", "Over any"], [])
        for tokenizer in options.tokenizers:
            print_row(batch_row(tokenizer, texts_file, size, options.repeats))
        for path in unseen:
            print_row(batch_row(options.unseen, texts_file, size, options.repeats, path))
        print()
        rows = [loading_row(tokenizer, options.repeats) for tokenizer in options.tokenizers]
        print_table(["Tokenizer", "tokpipe loads", "and encodes a word", "tokenizers loads", "and encodes"], rows)
        print()
        rows = [[path.parent.name, *long_text_cells(path)] for path in options.tokenizers]
        rows += [["An unseen pattern", *long_text_cells(path)] for path in unseen]
        print_table(["Tokenizer", "A word of 10 MB", "10 MB of blanks"], rows)


if __name__ == "__main__":
    main()
