"""What the benchmarks run in fresh processes: each library's fastest way to do the work. Each prints a line of JSON.

Imports are inside the functions, so that no process pays for another's.
"""

import functools
import gc
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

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
# The stages of an encoding worker, each with the functions that do it, as a profile names them: by file and name.
STAGES = {
    "Read and decompress": [("compression", "inflate")],
    "Check and parse JSON": [("json", "frame"), ("json", "parse_all")],
    "Encode": [("kernel_engine", "_encode")],
    "Write Parquet": [("shard_writer", "_write_row_group")],
}


def _read_texts(path: str):
    import pyarrow as pa

    return pa.ipc.open_file(pa.OSFile(path)).read_all().column(0).chunk(0)


class BatchEncoder(NamedTuple):
    """A library's way to encode many texts. Only `encode` is timed."""

    prepare: Callable  # turns Arrow strings into the form that the library takes
    encode: Callable
    unpack: Callable  # turns the library's result into two arrays: all ids, and each text's number of ids


def _as_list(texts):
    return texts.to_pylist()


def _gigatoken(tokenizer: str, on_arrow: bool) -> BatchEncoder:
    import awkward
    import gigatoken
    import pyarrow as pa

    def as_bytes(texts):
        return texts.cast(pa.large_binary()).to_pylist()

    def unpack(result):
        return awkward.to_numpy(awkward.flatten(result)), awkward.to_numpy(awkward.num(result))

    peer = gigatoken.Tokenizer(tokenizer)
    prepare = awkward.from_arrow if on_arrow else as_bytes
    return BatchEncoder(prepare, functools.partial(peer.encode_batch, parallel=False), unpack)


def _fastokens(tokenizer: str) -> BatchEncoder:
    import fastokens
    import numpy as np

    peer = fastokens.Tokenizer.from_file(tokenizer)

    def encode(texts):
        starts = range(0, len(texts), FASTOKENS_BATCH)
        return [peer.encode_batch_flat(texts[start : start + FASTOKENS_BATCH]) for start in starts]

    def unpack(batches):
        all_ids = np.concatenate([np.frombuffer(ids, "<u4") for ids, _ in batches])
        lengths = np.concatenate([np.diff(np.frombuffer(offsets, "<u8")) for _, offsets in batches])
        return all_ids, lengths

    return BatchEncoder(_as_list, encode, unpack)


def _tokenizers_1(tokenizer: str) -> BatchEncoder:
    sys.path.insert(0, str(Path(sys.prefix, "tokenizers-1")))
    import numpy as np
    import tokenizers

    def unpack(encodings):
        rows = [np.array(encoding.ids, "<u4") for encoding in encodings]
        return np.concatenate(rows), np.array([len(row) for row in rows])

    tokenizers.set_max_threads(1)
    peer = tokenizers.Tokenizer.from_file(tokenizer).compile()
    return BatchEncoder(_as_list, functools.partial(peer.encode_batch, add_special_tokens=False), unpack)


def _tokie(tokenizer: str) -> BatchEncoder:
    import numpy as np
    import tokie

    def unpack(result):
        return tuple(map(np.asarray, result))

    peer = tokie.Tokenizer.from_json(tokenizer)
    return BatchEncoder(_as_list, functools.partial(peer.encode_batch_flat, add_special_tokens=False), unpack)


def _tokpipe(tokenizer: str, on_arrow: bool) -> BatchEncoder:
    import numpy as np

    import tokpipe

    def prepare(texts):
        return texts if on_arrow else _as_list(texts)

    def unpack(lists):
        return lists.values.to_numpy(), np.diff(lists.offsets.to_numpy())

    encode = functools.partial(tokpipe.Tokenizer.load(tokenizer).encode_batch, allow_special=True)  # as the peers do
    return BatchEncoder(prepare, encode, unpack)


BATCH_ENCODERS = {
    "Arrow": functools.partial(_tokpipe, on_arrow=True),
    "list": functools.partial(_tokpipe, on_arrow=False),
    "gigatoken": functools.partial(_gigatoken, on_arrow=False),
    "gigatoken on Arrow": functools.partial(_gigatoken, on_arrow=True),
    "fastokens": _fastokens,
    "tokenizers 1.0": _tokenizers_1,
    "tokie": _tokie,
}


def encode_batch(who: str, texts_file: str, tokenizer: str) -> dict:
    """Time one call of a library on one core. Also time its imports, loading and first word."""
    import pyarrow as pa
    import xxhash

    os.environ["RAYON_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # fastokens takes a thread for each core that it sees
    word = pa.array(["warm"], pa.large_string())
    started = time.perf_counter()
    encoder = BATCH_ENCODERS[who](tokenizer)
    encoder.encode(encoder.prepare(word))
    load_seconds = time.perf_counter() - started
    texts = encoder.prepare(_read_texts(texts_file))
    started = time.perf_counter()
    result = encoder.encode(texts)
    seconds = time.perf_counter() - started
    digests = [xxhash.xxh3_64_hexdigest(numbers.astype("<u4")) for numbers in encoder.unpack(result)]
    return {"seconds": seconds, "load": load_seconds, "digest": digests}


def load_and_encode(who: str, tokenizer: str) -> dict:
    """Time loading a tokenizer.json and encoding a word, which builds whatever tables wait for that."""
    if who == "tokenizers":
        import tokenizers

        load = tokenizers.Tokenizer.from_file
    else:
        import tokpipe

        load = tokpipe.Tokenizer.load
    started = time.perf_counter()
    loaded = load(tokenizer)
    load_seconds = time.perf_counter() - started
    loaded.encode("word")
    return {"load": load_seconds, "seconds": time.perf_counter() - started}


def _start_lean() -> None:
    """Shorten the start as the tokpipe command does for itself. Call this before any import."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(1_000_000)
    sys.meta_path.insert(0, SimpleNamespace(find_spec=_refuse_pandas))  # or Arrow would import it


def _refuse_pandas(name: str, *_: object) -> None:
    if name == "pandas":
        raise ModuleNotFoundError(name=name)


def _on_files(work: Callable[[Path], int], folder: str, workers: str) -> dict:
    """Run `work` on a folder's files, largest first, on forked processes, and sum the tokens that it returns."""
    import multiprocessing

    global _work  # a fork inherits it, so it need not be pickled
    _work = work
    files = sorted(Path(folder).iterdir(), key=lambda path: -path.stat().st_size)
    with multiprocessing.get_context("fork").Pool(int(workers)) as pool:
        return {"tokens": sum(pool.imap_unordered(_call_work, files))}


def _call_work(path: Path) -> int:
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
        ids = awkward.to_numpy(awkward.flatten(result))
        ends = np.cumsum(awkward.to_numpy(awkward.num(result)))
        lists = pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), ids.astype(np.uint16))
        pq.write_table(pa.table({"input_ids": lists}), Path(output, f"{path.name}.parquet"), **PARQUET)
        return len(ids) + len(lists)  # as if each had an EOS

    return _on_files(work, corpus, workers)


def files_floor(corpus: str, encoded: str, output: str, workers: str) -> dict:
    """Do only what no tokenizer can avoid: decompress each file, and write its ids, which are ready in `encoded`."""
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
    steps = [JsonlReader(corpus), writer]
    tasks = len(os.listdir(corpus))
    LocalPipelineExecutor(steps, tasks, int(workers), logging_dir=f"{output}/logs", start_method="fork").run()
    stored_bytes = sum(path.stat().st_size for path in Path(output).glob("*.ds"))
    return {"tokens": stored_bytes // 2}  # an id has 16 bits


def train_gigabpe(text_file: str, size: str, threads: str) -> list:
    """Return the merges that gigabpe learns."""
    import gigabpe

    return gigabpe.train_bpe([text_file], int(size), pretokenizer="bytelevel", threads=int(threads))[1]


def train_rustbpe(text_file: str, size: str, threads: str, pattern: str) -> list:
    """Return the tokens that rustbpe learns, in hexadecimal."""
    os.environ["RAYON_NUM_THREADS"] = threads
    import rustbpe

    peer = rustbpe.Tokenizer()
    with open(text_file, newline="\n", encoding="utf-8") as lines:
        peer.train_from_iterator(lines, int(size), buffer_size=RUSTBPE_LINES, pattern=pattern)
    return [bytes(token).hex() for token, _ in peer.get_mergeable_ranks()]


def train_sentencepiece(text_file: str, size: str, prefix: str) -> None:
    """Write a lossless Unigram model to PREFIX.model."""
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=text_file,
        model_prefix=prefix,
        model_type="unigram",
        vocab_size=int(size),
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=1 << 20,  # it would skip lines of over 4 KB
        num_threads=os.cpu_count(),
    )


def train_wordpiece(text_file: str, size: str, output: str, casing: str) -> None:
    """Write the tokenizer.json that Hugging Face's trainer learns under BERT's rules."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    peer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    peer.normalizer = normalizers.BertNormalizer(lowercase=casing == "lowercase", strip_accents=False)
    peer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    peer.train(
        [text_file], trainers.WordPieceTrainer(vocab_size=int(size), special_tokens=special_tokens, show_progress=False)
    )
    peer.save(output)


def merge_loop(texts_file: str, tokenizer: str, size: str, threads: str) -> dict:
    """Time tokpipe's merge rounds alone, on words that are already counted."""
    import tokpipe
    from tokpipe.kernels.count.words import WordCounter
    from tokpipe.text.arrays import slices
    from tokpipe.training.bpe.merges import Rules, learn_merges
    from tokpipe.training.words import count_pre_tokens

    texts = _read_texts(texts_file)
    counter = WordCounter()
    splitter = tokpipe.Tokenizer.load(tokenizer)
    count_pre_tokens(counter, texts[:1], splitter)
    learn_merges(counter.words(), 10, int(threads), Rules())  # loads the kernels
    other_texts = texts[1:]
    for rows in slices(other_texts):
        count_pre_tokens(counter, other_texts[rows], splitter)
    wanted = int(size) - 257  # the bytes and the EOS need no merge
    started = time.perf_counter()
    merges = learn_merges(counter.words(), wanted, int(threads), Rules())
    return {"seconds": time.perf_counter() - started, "digest": hash(tuple(merges))}


def encode_stages(corpus: str, tokenizer: str, output: str) -> dict:
    """Return the seconds that an encoding worker spends in each stage."""
    import pstats

    import tokpipe

    stats = pstats.Stats(_profile_worker(corpus, tokenizer, output))
    package = str(Path(tokpipe.__file__).parent)  # the standard library has files of the same names
    seconds_within = {}
    for (file, _, name), (_, _, _, cumulative_seconds, _) in stats.stats.items():
        if file.startswith(package):
            seconds_within[Path(file).stem, name] = cumulative_seconds
    seconds = {stage: sum(seconds_within[function] for function in functions) for stage, functions in STAGES.items()}
    return seconds | {"Counts, hashes and the rest": stats.total_tt - sum(seconds.values())}


def _profile_worker(corpus: str, tokenizer: str, output: str):
    """Encode a corpus with this process as the only worker, and return a profile of the worker's tasks."""
    import cProfile
    from unittest import mock

    import tokpipe
    from tokpipe.workers import pool
    from tokpipe.workers.tasks import Link

    profile = cProfile.Profile()

    class SilentLink(Link):
        def advance(self, amount: int) -> None:
            pass

    def run_here(work, tasks, *_):
        for task in tasks:
            yield from profile.runcall(list, work(task, SilentLink()))

    with mock.patch.object(pool, "run", run_here):
        tokpipe.encode(corpus, tokenizer, output, report=False, workers=1)
    return profile


if __name__ == "__main__":
    _, function_name, *arguments = sys.argv
    print(json.dumps(globals()[function_name](*arguments)))
