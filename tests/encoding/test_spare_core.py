"""A worker stores its batches on a second thread while it has a spare core, which changes nothing in the dataset."""

import errno
import itertools
import threading

import pytest
from support import contents

from tokpipe.dataset.shard_writer import ShardWriter
from tokpipe.errors import TokpipeError
from tokpipe.workers import serving
from tokpipe.workers.spare_core import second_thread


@pytest.mark.parametrize("answers", [[True], [True, True, False]])
def test_the_dataset_is_the_same(answers, encode, out, tmp_path, monkeypatch):
    encode(folder=tmp_path / "alone", workers=1)
    in_turn = itertools.cycle(answers)
    monkeypatch.setattr(serving._PipeLink, "has_spare_core", lambda link: next(in_turn))  # noqa: SLF001
    encode(workers=1)
    assert contents(out / "shards") == contents(tmp_path / "alone/shards")
    assert (out / "manifest.json").read_bytes() == (tmp_path / "alone/manifest.json").read_bytes()


def test_an_error_on_the_second_thread_ends_the_run(encode, out, monkeypatch):
    def fill_disk(*_):
        assert threading.current_thread() is not threading.main_thread()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(serving._PipeLink, "has_spare_core", lambda link: True)  # noqa: SLF001
    monkeypatch.setattr(ShardWriter, "add", fill_disk)
    with pytest.raises(TokpipeError, match="space"):
        encode(workers=1)
    assert not list(out.glob("shards/*"))


@pytest.mark.parametrize("calls", [1, 9])
def test_the_error_is_the_one_that_a_single_thread_would_raise(calls):
    numbers = itertools.count()

    def fail():
        raise OSError(f"call {next(numbers)}")

    with pytest.raises(OSError, match="call 0"), second_thread() as thread:
        for _ in range(calls):
            thread.call(fail)
        raise ValueError("a bad record after those")
