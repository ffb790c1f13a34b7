"""Train tokenizers of 65,536 entries in each way, and score them on FLORES-200 in 28 languages.

    python scripts/benchmark_vocabulary.py CORPUS --flores FOLDER --gpt2 TOKENIZER [--score dev]

FOLDER has flores200-dev.jsonl.zst and flores200-devtest.jsonl.zst. CORPUS is a folder of JSON Lines files with
`text` and `lang`. Every tokenizer's ids are also compared with those of Hugging Face tokenizers.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import tokenizers
from measuring import MB, TOKPIPE, Measured, argument_parser, corpus_lines, measure, print_table, read_lines
from workbench import run_contender

import tokpipe
from tokpipe.audit.metrics.parallel import gini

ENGLISH = "eng_Latn"
LANGUAGES = """eng_Latn rus_Cyrl arb_Arab zho_Hans tha_Thai jpn_Jpan kor_Hang deu_Latn hin_Deva fra_Latn spa_Latn
vie_Latn ukr_Cyrl tam_Taml tel_Telu pes_Arab por_Latn hun_Latn pol_Latn tur_Latn ell_Grek guj_Gujr swh_Latn fin_Latn
amh_Ethi heb_Hebr ben_Beng ind_Latn"""
VOCAB_SIZE = 65_536
HOLD_OUT_EVERY = 50  # documents
COMPARE_EVERY = 10  # sentences, with Hugging Face's ids


class Trained(NamedTuple):
    tokenizer: tokpipe.Tokenizer
    run: Measured


class Bench:
    """The corpus to train on, the sentences to score on, and a folder to work in."""

    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self.sentences: dict[str, list[str]] = {lang: [] for lang in LANGUAGES.split()}
        for line in read_lines(options.flores / f"flores200-{options.score}.jsonl.zst"):
            record = json.loads(line)
            if record["lang"] in self.sentences:
                self.sentences[record["lang"]].append(record["text"])
        self._tokenizers_trained = 0

    def train(self, corpus: Path, *flags: object, size: int = VOCAB_SIZE) -> Trained:
        """Train a tokenizer, and exit if Hugging Face gives other ids with it."""
        self._tokenizers_trained += 1
        folder = self.work / str(self._tokenizers_trained)
        run = measure([*TOKPIPE, "train", corpus, "-o", folder, "--vocab-size", size, "--json", *flags])
        ours = tokpipe.Tokenizer.load(folder)
        theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        texts = [text for sentences in self.sentences.values() for text in sentences[::COMPARE_EVERY]]
        their_ids = [encoding.ids for encoding in theirs.encode_batch_fast(texts, add_special_tokens=False)]
        if ours.encode_batch(texts).to_pylist() != their_ids:
            sys.exit(f"With {flags}, Hugging Face gives other ids.")
        return Trained(ours, run)

    def lines_in(self, *langs: str) -> list[bytes]:
        """Return the lines of the corpus that are in some languages."""
        return [line for line in corpus_lines(self.options.corpus) if json.loads(line)["lang"] in langs]


def count_tokens(tokenizer: tokpipe.Tokenizer, texts: list[str]) -> int:
    return len(tokenizer.encode_batch(texts).values)


def with_change(tokens: int, baseline: int) -> str:
    return f"{tokens:,} ({tokens / baseline - 1:+.2%})"


def multilingual(bench: Bench) -> Iterator[list[str]]:
    """Train on all languages, and compare what each one costs."""
    parallel_text = bench.options.flores / "flores200-dev.jsonl.zst"
    ways = {
        "Default": [],
        "`--classic`": ["--classic"],
        "`--parity`": ["--parity", parallel_text],
        "`--super-after 45000`": ["--super-after", 45_000],
        "`--model unigram`": ["--model", "unigram"],
        "`--model wordpiece`": ["--model", "wordpiece"],
        "`--model wordpiece --normalize lowercase`": ["--model", "wordpiece", "--normalize", "lowercase"],
    }
    for name, flags in ways.items():
        trained = bench.train(bench.options.corpus, *flags)
        by_language = {lang: count_tokens(trained.tokenizer, texts) for lang, texts in bench.sentences.items()}
        costs = list(by_language.values())
        yield [
            name,
            f"{sum(costs):,}",
            f"{by_language[ENGLISH]:,}",
            f"{max(costs) / by_language[ENGLISH]:.2f}",
            f"{gini(costs):.3f}",
            f"{trained.run.seconds:.0f} s",
        ]


def english(bench: Bench) -> Iterator[list[str]]:
    """Train on English alone, and compare each way with the default."""
    lines = bench.lines_in("en")
    corpus = bench.work / "en.jsonl"
    corpus.write_bytes(b"".join(line for k, line in enumerate(lines) if k % HOLD_OUT_EVERY))
    held_out = [json.loads(line)["text"] for line in lines[::HOLD_OUT_EVERY]]
    ways = {"Default": [], "`--classic`": ["--classic"], "`--super-after 45000`": ["--super-after", 45_000]}
    counts = {}
    for name, flags in ways.items():
        trained = bench.train(corpus, *flags)
        counts[name] = [count_tokens(trained.tokenizer, texts) for texts in (held_out, bench.sentences[ENGLISH])]
        yield [name, *map(with_change, counts[name], counts["Default"]), f"{trained.run.seconds:.0f} s"]


def extension(bench: Bench) -> Iterator[list[str]]:
    """Extend GPT-2's tokenizer on Russian and Thai."""
    corpus = bench.work / "new.jsonl"
    corpus.write_bytes(b"".join(bench.lines_in("ru", "th")))
    base = tokpipe.Tokenizer.load(bench.options.gpt2)
    extended = bench.train(corpus, "--extend", bench.options.gpt2, size=base.vocab_size + 8000).tokenizer
    for lang in ("rus_Cyrl", "tha_Thai", ENGLISH):
        before = count_tokens(base, bench.sentences[lang])
        after = count_tokens(extended, bench.sentences[lang])
        yield [lang, f"{before:,}", with_change(after, before)]


def peers(bench: Bench) -> Iterator[list[str]]:
    """Train Unigram and WordPiece on the same text as SentencePiece and Hugging Face do."""
    lines = list(corpus_lines(bench.options.corpus))[:: bench.options.peers_every]
    trained_on = [line for k, line in enumerate(lines) if k % HOLD_OUT_EVERY]
    held_out = [json.loads(line)["text"] for line in lines[::HOLD_OUT_EVERY]]
    as_json = bench.work / "peers.jsonl"
    as_json.write_bytes(b"".join(trained_on))
    as_text = bench.work / "peers.txt"
    as_text.write_text("".join(json.loads(line)["text"] + "\n" for line in trained_on), encoding="utf-8")
    sentences = [text for texts in bench.sentences.values() for text in texts]

    def row(name: str, trained: Trained) -> list[str]:
        cells = [name]
        for texts in (held_out, sentences):
            cells.append(f"{count_tokens(trained.tokenizer, texts):,}")
        return [*cells, f"{trained.run.seconds:.0f} s", f"{trained.run.total_memory / MB:,.0f} MB"]

    unbalanced = ["--temperature", 1]  # as the peers know no languages
    yield row("`--model unigram`", bench.train(as_json, "--model", "unigram", *unbalanced))
    run = run_contender("train_sentencepiece", as_text, VOCAB_SIZE, bench.work / "peer")
    yield row("SentencePiece", Trained(tokpipe.Tokenizer.load(bench.work / "peer.model"), run))
    for casing, flags in {"cased": [], "lowercase": ["--normalize", "lowercase"]}.items():
        yield row(f"`--model wordpiece`, {casing}", bench.train(as_json, "--model", "wordpiece", *unbalanced, *flags))
        peer_file = bench.work / f"{casing}.json"
        run = run_contender("train_wordpiece", as_text, VOCAB_SIZE, peer_file, casing)
        yield row(f"Hugging Face, {casing}", Trained(tokpipe.Tokenizer.load(peer_file), run))


class Table(NamedTuple):
    header: list[str]
    rows: Callable[[Bench], Iterator[list[str]]]


TABLES = {
    "multilingual": Table(["All languages", "Tokens", "English", "Worst premium", "Gini", "Time"], multilingual),
    "english": Table(["English alone", "Held-out documents", "FLORES", "Time"], english),
    "extension": Table(["Language", "GPT-2", "With 8,000 more tokens"], extension),
    "peers": Table(["Trainer", "Held-out documents", "FLORES", "Time", "Memory"], peers),
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--flores", type=Path, required=True)
    parser.add_argument("--gpt2", type=Path, required=True)
    parser.add_argument("--score", choices=["dev", "devtest"], default="devtest")
    parser.add_argument("--only", choices=TABLES, action="append")
    parser.add_argument("--peers-every", type=int, default=1, help="the peers' table takes every n-th document")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for name in options.only or TABLES:
            table = TABLES[name]
            print_table(table.header, table.rows(bench))
            print(flush=True)


if __name__ == "__main__":
    main()
