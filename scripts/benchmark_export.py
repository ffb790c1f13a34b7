"""Time and memory of `tokpipe export` on ten times a corpus, beside the time that encoding it took.

python scripts/benchmark_export.py CORPUS --tokenizer TOKENIZER
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measuring import MB, TOKPIPE, Measured, argument_parser, measure, print_table, ten_times

CASES = [
    "--format megatron",
    "--format llmc",
    "--format datatrove",
    "--format olmo",
    "--format packed --length 4096",
    "--format packed --length 2048 --pack best-fit",
    "--format packed --length 8192 --pack best-fit",
    "--format hf",
    "--format megatron --shuffle 1",
    "--format packed --length 4096 --shuffle 1",
]


def export_row(case: str, work: Path, common_flags: list[object], encoding: Measured) -> list[str]:
    run = measure([*TOKPIPE, "export", work / "data", "-o", work / "out", *case.split(), *common_flags])
    shutil.rmtree(work / "out")
    if run.result["train"]["tokens"] != encoding.result["tokens"]:
        sys.exit(f"{case} gave the wrong number of tokens.")
    ratio = run.seconds / encoding.seconds
    train = run.result["train"]
    real = f"{train['tokens'] / (train['tokens'] + train['padded']):.2%}" if "best-fit" in case else ""
    return [f"`{case}`", f"{run.seconds:.1f} s", f"{ratio:.2f}x", f"{run.worker_memory / MB:.0f} MB", real]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", required=True)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    common_flags = ["--workers", options.workers, "--json"]
    encode = [*TOKPIPE, "encode", "-t", options.tokenizer, "--no-report", *common_flags]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        corpus = ten_times(options.corpus, work / "corpus")
        one_file = next((corpus / "0").iterdir())
        measure([*encode, one_file, "-o", work / "warm"])  # warms the file cache
        encoding = measure([*encode, corpus, "-o", work / "data"])
        rows = [export_row(case, work, common_flags, encoding) for case in CASES]
    print(f"{encoding.result['tokens']:,} tokens, encoded in {encoding.seconds:.1f} s\n")
    print_table(["Export", "Time", "Of encoding's", "Memory a worker", "Real tokens"], rows)


if __name__ == "__main__":
    main()
