"""Time and memory of `tokpipe export` on ten times a corpus, beside the time that encoding it took.

python scripts/benchmark_export.py CORPUS --tokenizer TOKENIZER
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from measuring import TOKPIPE, measure, print_table, ten_times

FORMATS = {"megatron": [], "llmc": [], "datatrove": [], "olmo": [], "packed": ["--length", 4096]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, common, rows = Path(folder), ["--workers", options.workers, "--json"], []
        ten_times(options.corpus, work / "corpus")
        encode = [*TOKPIPE, "encode", "-t", options.tokenizer, "--no-report", *common]
        measure([*encode, next((work / "corpus/0").iterdir()), "-o", work / "warm"])
        encoded = measure([*encode, work / "corpus", "-o", work / "data"])
        cases = [["--format", name, *flags] for name, flags in FORMATS.items()]
        for flags in (*cases, [*cases[0], "--shuffle", 1], [*cases[-1], "--shuffle", 1]):
            run = measure([*TOKPIPE, "export", work / "data", "-o", work / "out", *flags, *common])
            shutil.rmtree(work / "out")
            if run.result["train"]["tokens"] != encoded.result["tokens"]:
                raise SystemExit(f"{flags} gave the wrong number of tokens.")
            figures = (
                f"{run.seconds:.1f} s",
                f"{run.seconds / encoded.seconds:.2f}x",
                f"{run.worker_memory / 1e6:.0f} MB",
            )
            rows.append([f"`{' '.join(map(str, flags))}`", *figures])
    print(f"{encoded.result['tokens']:,} tokens, encoded in {encoded.seconds:.1f} s\n")
    print_table(["Export", "Time", "Of encoding's", "Memory a worker"], rows)
