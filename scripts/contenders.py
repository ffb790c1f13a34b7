"""What benchmark.py runs in fresh processes: each library's fastest way to do the work. Each prints a line of JSON.

Imports are inside the functions, so that no process pays for another's.
"""

import functools
import gc
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

FASTOKENS_BATCH = 1200
RUSTBPE_LINES = 400_000  # about as much text as its default number of documents
# The settings with which pyarrow writes ids fastest.
PARQUET = {
    "compression": "zstd",
    "compression_level": 1,
    "use_dictionary": False,
    "write_statistics": False,
    "column_encoding": {"input_ids.list.element": "BYTE_STREAM_SPLIT"},
    "write_batch_size": 1 << 16,
}


def _read(path: str):
    import pyarrow as pa

    return pa.ipc.open_file(pa.OSFile(path)).read_all().column(0).chunk(0)


def _batch_call(who: str, tokenizer: str):
    """How it takes texts, its call, and how that call's result becomes ids and lengths."""
    import numpy as np
    import pyarrow as pa

    if who.startswith("gigatoken"):
        import awkward
        import gigatoken

        peer = gigatoken.Tokenizer(tokenizer)
        return (
            awkward.from_arrow if who.endswith("Arrow") else lambda texts: texts.cast(pa.large_binary()).to_pylist(),
            lambda texts: peer.encode_batch(texts, parallel=False),
            lambda result: (awkward.to_numpy(awkward.flatten(result)), awkward.to_numpy(awkward.num(result))),
        )
    if who == "fastokens":
        import fastokens

        peer, step = fastokens.Tokenizer.from_file(tokenizer), FASTOKENS_BATCH
        return (
            pa.Array.to_pylist,
            lambda texts: [peer.encode_batch_flat(texts[k : k + step]) for k in range(0, len(texts), step)],
            lambda result: (
                np.concatenate([np.frombuffer(ids, "<u4") for ids, _ in result]),
                np.concatenate([np.diff(np.frombuffer(offsets, "<u8")) for _, offsets in result]),
            ),
        )
    if who == "tokenizers 1.0":
        sys.path.insert(0, str(Path(sys.prefix, "tokenizers-1")))
        import tokenizers

        tokenizers.set_max_threads(1)
        peer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        return (
            pa.Array.to_pylist,
            lambda texts: peer.encode_batch(texts, add_special_tokens=False),
            lambda result: (
                np.concatenate(rows := [np.array(one.ids, "<u4") for one in result]),
                np.array(list(map(len, rows))),
            ),
        )
    import tokpipe

    return (
        pa.Array.to_pylist if who == "list" else lambda texts: texts,
        functools.partial(tokpipe.Tokenizer.load(tokenizer).encode_batch, allow_special=True),  # as the peers do
        lambda result: (result.values.to_numpy(), np.diff(result.offsets.to_numpy())),
    )


def encode_batch(who: str, texts: str, tokenizer: str) -> dict:
    import pyarrow as pa
    import xxhash

    os.environ["RAYON_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # fastokens takes a thread for each core that it sees
    prepare, call, unpack = _batch_call(who, tokenizer)
    given = prepare(_read(texts))
    call(prepare(pa.array(["warm"], pa.large_string())))
    started = time.perf_counter()
    result = call(given)
    seconds = time.perf_counter() - started
    ids, lengths = unpack(result)
    return {"seconds": seconds, "digest": [xxhash.xxh3_64_hexdigest(one.astype("<u4")) for one in (ids, lengths)]}


def _start_lean() -> None:
    """What the tokpipe command does for itself, before any import."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(1_000_000)
    sys.meta_path.insert(0, SimpleNamespace(find_spec=_refuse_pandas))  # or Arrow would import it


def _refuse_pandas(name: str, *_: object) -> None:
    if name == "pandas":
        raise ModuleNotFoundError(name=name)


def _on_files(work, folder: str, workers: str) -> dict:
    """Largest first, on forked processes."""
    import multiprocessing

    global _work  # a fork inherits it, so it need not be pickled
    _work = work
    files = sorted(Path(folder).iterdir(), key=lambda path: -path.stat().st_size)
    with multiprocessing.get_context("fork").Pool(int(workers)) as pool:
        return {"tokens": sum(pool.imap_unordered(_do, files))}


def _do(path: Path) -> int:
    return _work(path)


def files_gigatoken(corpus: str, tokenizer: str, output: str, workers: str) -> dict:
    _start_lean()
    import awkward
    import gigatoken
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    os.environ["RAYON_NUM_THREADS"] = "1"
    peer = gigatoken.Tokenizer(tokenizer)

    def work(path: Path) -> int:
        result = peer.encode_files(gigatoken.JsonlFileSource([str(path)]), parallel=False)
        ids, ends = awkward.to_numpy(awkward.flatten(result)), np.cumsum(awkward.to_numpy(awkward.num(result)))
        lists = pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), ids.astype(np.uint16))
        pq.write_table(pa.table({"input_ids": lists}), Path(output, f"{path.name}.parquet"), **PARQUET)
        return len(ids) + len(lists)  # as if each had an EOS

    return _on_files(work, corpus, workers)


def files_floor(corpus: str, encoded: str, output: str, workers: str) -> dict:
    """Decompress each file, and write ids that are ready in `encoded`."""
    _start_lean()
    import pyarrow as pa
    import zstandard

    from tokpipe.dataset.parquet.writer import Writer

    def work(path: Path) -> int:
        with zstandard.open(path) as file:
            while file.read(1 << 20):
                pass
        ready = pa.ipc.open_file(pa.memory_map(str(Path(encoded, path.name))))
        groups = [ready.get_batch(k) for k in range(ready.num_record_batches)]
        with open(Path(output, f"{path.name}.parquet"), "wb") as file:
            writer = Writer(file, ready.schema)
            for group in groups:
                writer.write_group(group)
            writer.finish()
            os.fsync(file)
        return sum(len(group.column(0).flatten()) for group in groups)

    return _on_files(work, corpus, workers)


def files_datatrove(corpus: str, tokenizer: str, output: str, workers: str) -> dict:
    os.environ.update(TOKENIZERS_PARALLELISM="false", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    writer = DocumentTokenizer(output, tokenizer, eos_token="<|endoftext|>", shuffle_documents=False)
    steps, tasks = [JsonlReader(corpus), writer], len(os.listdir(corpus))
    LocalPipelineExecutor(steps, tasks, int(workers), logging_dir=f"{output}/logs", start_method="fork").run()
    return {"tokens": sum(path.stat().st_size for path in Path(output).glob("*.ds")) // 2}


def train_gigabpe(text_file: str, size: str, threads: str) -> list:
    import gigabpe

    return gigabpe.train_bpe([text_file], int(size), pretokenizer="bytelevel", threads=int(threads))[1]


def train_rustbpe(text_file: str, size: str, threads: str, pattern: str) -> list:
    os.environ["RAYON_NUM_THREADS"] = threads
    import rustbpe

    peer = rustbpe.Tokenizer()
    with open(text_file, newline="\n", encoding="utf-8") as lines:
        peer.train_from_iterator(lines, int(size), buffer_size=RUSTBPE_LINES, pattern=pattern)
    return [bytes(token).hex() for token, _ in peer.get_mergeable_ranks()]


def merge_loop(texts: str, tokenizer: str, size: str, threads: str) -> dict:
    import tokpipe
    from tokpipe.kernels.count.words import WordCounter
    from tokpipe.text.arrays import slices
    from tokpipe.training.bpe.merges import Rules, learn_merges
    from tokpipe.training.sampling.draw import count_words

    given, counter, splitter = _read(texts), WordCounter(), tokpipe.Tokenizer.load(tokenizer)
    count_words(counter, given[:1], splitter)
    learn_merges(counter.words(), 10, int(threads), Rules())  # loads the kernels
    for rows in slices(given := given[1:]):
        count_words(counter, given[rows], splitter)
    started = time.perf_counter()
    merges = learn_merges(counter.words(), int(size) - 257, int(threads), Rules())
    return {"seconds": time.perf_counter() - started, "digest": hash(tuple(merges))}


def encode_stages(corpus: str, tokenizer: str, output: str) -> dict:
    """Seconds in each stage of a worker, which here is this process."""
    import cProfile
    import pstats

    import tokpipe
    from tokpipe.workers import pool
    from tokpipe.workers.tasks import Link

    profile = cProfile.Profile()

    class Alone(Link):
        def advance(self, amount: int) -> None:
            pass

    def run(work, tasks, *_):
        for task in tasks:
            yield from profile.runcall(list, work(task, Alone()))

    pool.run = run
    tokpipe.encode(corpus, tokenizer, output, report=False, workers=1)
    stats = pstats.Stats(profile)
    package = str(Path(tokpipe.__file__).parent)  # the standard library has an encoder.encode too
    within = {
        (Path(file).stem, name): row[3] for (file, _, name), row in stats.stats.items() if file.startswith(package)
    }
    stages = {
        "Read and decompress": within["compression", "inflate"],
        "Check and parse JSON": within["json", "frame"] + within["json", "columns"],
        "Encode": within["encoder", "encode"],
        "Write Parquet": within["shard", "flush"],
    }
    return stages | {"Counts, hashes and the rest": stats.total_tt - sum(stages.values())}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
