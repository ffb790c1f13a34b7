"""`tokpipe encode --chat` against `datasets.map` with `apply_chat_template`, as whole processes.

python scripts/benchmark_chat.py CORPUS --tokenizer FOLDER [--tokenizer FOLDER]...

The conversations are cut from the corpus's text. The peer is batched, has as many processes, and makes no mask.
"""

import hashlib
import itertools
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import MB, TOKPIPE, Measured, argument_parser, corpus_texts, measure, print_row, print_table

# The mean characters of a user's message and of the assistant's.
SIZES = {"short": (40, 100), "long": (150, 600)}
EXCHANGES = (1, 1, 2, 3, 4)
SYSTEM_SHARE = 0.3
MORE_TIMES = 5  # as many conversations, to see if memory grows


def conversations(texts: list[str], size: str, count: int) -> Iterator[dict[str, object]]:
    rng = random.Random(0)
    rng.shuffle(texts)
    # Text is used once as long as there is any, since a repeated word is a cached one.
    characters = itertools.chain.from_iterable(itertools.cycle(texts))

    def message(role: str, mean: int) -> dict[str, str]:
        content = "".join(itertools.islice(characters, 1 + int(rng.expovariate(1 / mean))))
        return {"role": role, "content": content.strip() or "Yes."}

    user_size, assistant_size = SIZES[size]
    for _ in range(count):
        messages = [message("system", user_size)] if rng.random() < SYSTEM_SHARE else []
        for _ in range(rng.choice(EXCHANGES)):
            messages += [message("user", user_size), message("assistant", assistant_size)]
        yield {"messages": messages}


def write_conversations(path: Path, records: Iterable[dict[str, object]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    return path


def run_peer(corpus: str, folder: str, output: str, workers: str) -> None:
    """Do what a user of transformers does, and print where the ids are."""
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
    import datasets
    import transformers

    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    rows = datasets.load_dataset("json", data_files=corpus, split="train", cache_dir=output)
    encoded = rows.map(
        lambda batch: {"input_ids": tokenizer.apply_chat_template(batch["messages"], return_dict=False)},
        batched=True,
        num_proc=int(workers),
        remove_columns=["messages"],
    )
    print(json.dumps([file["filename"] for file in encoded.cache_files]))


def digest_of(tables: Iterable[pa.Table]) -> str:
    digest = hashlib.sha256()
    for table in tables:
        for lists in table["input_ids"].chunks:
            digest.update(lists.flatten().to_numpy().astype(np.int64))
    return digest.hexdigest()


def encode(corpus: Path, tokenizer: Path, output: Path, workers: int) -> Measured:
    shutil.rmtree(output, ignore_errors=True)
    flags = ["--chat", "messages", "--allow-special", "--workers", workers, "--json"]
    return measure([*TOKPIPE, "encode", corpus, "-t", tokenizer, "-o", output, *flags])


def compare(corpus: Path, tokenizer: Path, work: Path, workers: int, repeats: int) -> list[str]:
    own = []
    peers = []
    for _ in range(repeats):
        shutil.rmtree(work / "peer", ignore_errors=True)
        own.append(encode(corpus, tokenizer, work / "own", workers))
        peers.append(measure([sys.executable, __file__, "--peer", corpus, tokenizer, work / "peer", workers]))
    own_ids = digest_of(map(pq.read_table, sorted(work.glob("own/shards/*.parquet"))))
    if own_ids != digest_of(pa.ipc.open_stream(path).read_all() for path in peers[-1].result):
        sys.exit(f"The ids differ under {tokenizer}.")
    own_time, peer_time = (statistics.median(run.seconds for run in runs) for runs in (own, peers))
    memory = max(run.worker_memory for run in own)
    return [f"{own_time:.1f} s", f"{peer_time:.1f} s", f"{peer_time / own_time:.1f}x", f"{memory / MB:.0f} MB"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokenizer", type=Path, action="append", required=True)
    parser.add_argument("--conversations", type=int, default=200_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    texts = list(corpus_texts(options.corpus))
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        print_table(["Conversations", "Tokenizer", "tokpipe", "datasets.map", "Ratio", "Memory a worker"], [])
        for size in SIZES:
            corpus = write_conversations(work / f"{size}.jsonl", conversations(texts, size, options.conversations))
            title = f"{size}, {corpus.stat().st_size / MB:.0f} MB"
            for tokenizer in options.tokenizer:
                print_row([title, tokenizer.name, *compare(corpus, tokenizer, work, options.workers, options.repeats)])
        count = MORE_TIMES * options.conversations
        corpus = write_conversations(work / "more.jsonl", conversations(texts, "short", count))
        run = encode(corpus, options.tokenizer[0], work / "own", options.workers)
        print(f"\n{count:,} short conversations: {run.seconds:.1f} s, {run.worker_memory / MB:.0f} MB a worker")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        run_peer(*sys.argv[2:])
    else:
        main()
