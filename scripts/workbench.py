"""The inputs that the comparisons of benchmark.py share, and the way that contenders take turns."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measuring import TOKPIPE, Measured, corpus_files, measure, read_lines

import tokpipe

STRIDE = 6  # a short run takes one document in so many
_ENGLISH = ["en"]
_CJK = ["zh", "ja", "ko"]
# Of the corpus, each with its languages and its stride.
SUBSETS = {
    "a sixth": (None, STRIDE),
    "a sixth of English": (_ENGLISH, STRIDE),
    "a sixth of CJK": (_CJK, STRIDE),
    "all": (None, 1),
    "English": (_ENGLISH, 1),
    "CJK": (_CJK, 1),
}

Contender = Callable[[], Measured]
Runs = list[Measured]


def run_contender(name: str, *arguments: object) -> Measured:
    """Run a function of contenders.py in a fresh process."""
    return measure([sys.executable, Path(__file__).with_name("contenders.py"), name, *arguments])


def write_arrow(path: Path, column: pa.Array, batch_rows: int) -> None:
    """Write texts or ids to an Arrow file, under the name that a shard gives its ids."""
    with pa.ipc.new_file(path, pa.schema({"input_ids": column.type})) as file:
        for start in range(0, len(column), batch_rows):
            file.write(pa.record_batch({"input_ids": column[start : start + batch_rows]}))


class Workbench:
    """A temporary folder with the corpus and the tokenizers in the forms that the contenders read."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.output = folder / "out"  # emptied before each run
        self.records_by_file = {path: list(map(json.loads, read_lines(path))) for path in corpus_files(options.corpus)}
        self.texts = self._column("text")
        self.subset_bytes = self._write_subsets()
        self.gpt2 = self._save_tokenizer(options.gpt2, "gpt2")
        self.o200k = self._save_tokenizer(options.o200k, "o200k")
        # fastokens refuses the gaps before o200k's special tokens, so nobody gets those.
        _remove_special_tokens(self.o200k)
        self.others = {path.name: self._save_tokenizer(path, f"other-{path.name}") for path in options.others}
        self.encode(options.corpus)  # warms the file cache

    def subset_file(self, subset: str) -> Path:
        """Return the Arrow file that holds a subset's texts."""
        return self.folder / subset

    def encode(self, corpus: Path, *flags: object, tokenizer: Path | None = None) -> Measured:
        command = [*TOKPIPE, "encode", corpus, "-t", tokenizer or self.gpt2, "-o", self.output, "--json"]
        return measure([*command, "--workers", self.options.workers, *flags])

    def in_turn(self, contenders: dict[str, Contender], slow: tuple[str, ...] = ()) -> dict[str, Runs]:
        """Run the contenders in rounds, every other round in reverse order. The `slow` ones may get fewer, or none."""
        runs = {who: [] for who in contenders}
        order = list(contenders)
        for turn in range(self.options.repeats):
            for who in order:
                if who not in slow or turn < self.options.slow_repeats:
                    self._empty_output()
                    runs[who].append(contenders[who]())
            order.reverse()
        return {who: own_runs for who, own_runs in runs.items() if own_runs}

    def repeat(self, contender: Contender) -> Runs:
        """Run something that has no peer."""
        return self.in_turn({"tokpipe": contender})["tokpipe"]

    def _empty_output(self) -> None:
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir()
        os.sync()  # or a run would wait for the files of the one before to reach the disk

    def _column(self, field: str) -> pa.Array:
        values = [record[field] for records in self.records_by_file.values() for record in records]
        return pa.array(values, pa.large_string())

    def _write_subsets(self) -> dict[str, int]:
        """Write the texts of each subset that has any, and return every subset's size in bytes."""
        langs = self._column("lang")
        sizes = {}
        for subset, (wanted, stride) in SUBSETS.items():
            texts = self.texts.filter(pc.is_in(langs, pa.array(wanted))) if wanted else self.texts
            texts = texts.take(np.arange(0, len(texts), stride))
            if len(texts):
                write_arrow(self.subset_file(subset), texts, batch_rows=len(texts))
            sizes[subset] = pc.sum(pc.binary_length(texts)).as_py() or 0
        return sizes

    def _save_tokenizer(self, given: Path, name: str) -> Path:
        tokpipe.Tokenizer.load(given).save(self.folder / name)
        return self.folder / name / "tokenizer.json"


def _remove_special_tokens(tokenizer_json: Path) -> None:
    content = json.loads(tokenizer_json.read_bytes())
    for token in content["added_tokens"]:
        del content["model"]["vocab"][token["content"]]
    content["added_tokens"] = []
    tokenizer_json.write_text(json.dumps(content))
    tokenizer_json.with_name("tokenizer_config.json").unlink()
