"""Train tokenizers of 65,536 entries in each way, and score them on FLORES-200 in 28 languages.

    python scripts/benchmark_vocabulary.py CORPUS --flores FOLDER --gpt2 TOKENIZER [--score dev]

FOLDER has flores200-dev.jsonl.zst and flores200-devtest.jsonl.zst. CORPUS is a folder of JSON Lines files with
`text` and `lang`. Every tokenizer's ids are also compared with those of Hugging Face tokenizers.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tokenizers
from measuring import TOKPIPE, corpus_files, inflated, measure, print_table

import tokpipe
from tokpipe.audit.parallel import gini

LANGUAGES = """eng_Latn rus_Cyrl arb_Arab zho_Hans tha_Thai jpn_Jpan kor_Hang deu_Latn hin_Deva fra_Latn spa_Latn
vie_Latn ukr_Cyrl tam_Taml tel_Telu pes_Arab por_Latn hun_Latn pol_Latn tur_Latn ell_Grek guj_Gujr swh_Latn fin_Latn
amh_Ethi heb_Hebr ben_Beng ind_Latn"""
HELD_OUT = 50  # one in so many English documents


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work, self.trained = options, work, 0
        self.flores: dict[str, list[str]] = {lang: [] for lang in LANGUAGES.split()}
        for record in map(json.loads, inflated(options.flores / f"flores200-{options.score}.jsonl.zst")):
            self.flores.get(record["lang"], []).append(record["text"])

    def train(self, corpus: Path, *flags: object, size: int = 65536) -> tuple[tokpipe.Tokenizer, float]:
        self.trained += 1
        folder = self.work / str(self.trained)
        seconds = measure([*TOKPIPE, "train", corpus, "-o", folder, "--vocab-size", size, "--json", *flags]).seconds
        ours, theirs = tokpipe.Tokenizer.load(folder), tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        texts = [text for sentences in self.flores.values() for text in sentences[::10]]
        if ours.encode_batch(texts).to_pylist() != [one.ids for one in theirs.encode_batch_fast(texts)]:
            raise SystemExit(f"With {flags}, Hugging Face gives other ids.")
        return ours, seconds

    def lines(self, *langs: str) -> list[bytes]:
        lines = (line for path in corpus_files(self.options.corpus) for line in inflated(path))
        return [line for line in lines if json.loads(line)["lang"] in langs]

    def multilingual(self) -> Iterator[list[str]]:
        for flags in (["--classic"], [], ["--parity", self.options.flores / "flores200-dev.jsonl.zst"]):
            tokenizer, seconds = self.train(self.options.corpus, *flags)
            costs = [tokens(tokenizer, texts) for texts in self.flores.values()]
            figures = f"{sum(costs):,}", f"{costs[0]:,}", f"{max(costs) / costs[0]:.2f}", f"{gini(costs):.3f}"
            yield [f"`{flags[0]}`" if flags else "Default", *figures, f"{seconds:.0f} s"]

    def english(self) -> Iterator[list[str]]:
        lines = self.lines("en")
        (self.work / "en.jsonl").write_bytes(b"".join(line for k, line in enumerate(lines) if k % HELD_OUT))
        held, first = [json.loads(line)["text"] for line in lines[::HELD_OUT]], None
        for flags in ([], ["--classic"], ["--super-after", 45_000]):
            tokenizer, seconds = self.train(self.work / "en.jsonl", *flags)
            counts = [tokens(tokenizer, texts) for texts in (held, self.flores["eng_Latn"])]
            first = first or counts
            figures = (f"{count:,} ({count / base - 1:+.2%})" for count, base in zip(counts, first, strict=True))
            yield [f"`{' '.join(map(str, flags))}`" if flags else "Default", *figures, f"{seconds:.0f} s"]

    def extension(self) -> Iterator[list[str]]:
        (self.work / "new.jsonl").write_bytes(b"".join(self.lines("ru", "th")))
        old = tokpipe.Tokenizer.load(self.options.gpt2)
        new, _ = self.train(self.work / "new.jsonl", "--extend", self.options.gpt2, size=old.vocab_size + 8000)
        for lang in ("rus_Cyrl", "tha_Thai", "eng_Latn"):
            before, after = (tokens(tokenizer, self.flores[lang]) for tokenizer in (old, new))
            yield [lang, f"{before:,}", f"{after:,} ({after / before - 1:+.2%})"]


def tokens(tokenizer: tokpipe.Tokenizer, texts: list[str]) -> int:
    return len(tokenizer.encode_batch(texts).values)


TABLES = {
    "multilingual": ["All languages", "Tokens", "English", "Worst premium", "Gini", "Time"],
    "english": ["English alone", "Held-out documents", "FLORES", "Time"],
    "extension": ["Language", "GPT-2", "With 8,000 more tokens"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--flores", type=Path, required=True)
    parser.add_argument("--gpt2", type=Path, required=True)
    parser.add_argument("--score", choices=["dev", "devtest"], default="devtest")
    parser.add_argument("--only", choices=TABLES, action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for name in arguments.only or TABLES:
            print_table(TABLES[name], list(getattr(bench, name)()))
            print(flush=True)
