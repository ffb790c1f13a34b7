"""Local workers, and each kind of message between them and the parent."""

import functools
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from support import refused

from tokpipe.errors import InputError
from tokpipe.log import log
from tokpipe.settings.access import access_to, sharing_access
from tokpipe.settings.urls import hide_credentials
from tokpipe.storage import retries
from tokpipe.workers import pool, stalls
from tokpipe.workers.spare_core import has_spare_core


def results(work, tasks, advance=lambda amount: None):
    return sorted(pool.run(work, tasks, 2, advance))


def count_down(number, link):
    link.advance(number)
    if number > 1 and link.others_need_work():
        link.share(number - 1)
    yield number


def die_once(folder, task, link):
    mark = folder / task
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    yield task


def always_exit(task, link):
    os._exit(7)


def fail(error, link):
    raise error


def user_for(url, link):
    yield access_to(url).user


def test_a_task_reports_progress_and_shares_work():
    amounts = []
    assert results(count_down, [3], amounts.append) == [1, 2, 3]
    assert sum(amounts) == 6


def echo(task, link):
    yield task


def test_arrays_of_any_size_go_to_a_worker_and_back():
    numbers = np.arange(1_000_000)
    arrays = [numbers, numbers[:3], numbers[::2], numbers.reshape(1000, -1).T, pa.array(numbers)]
    (returned,) = pool.run(echo, [arrays], 1, lambda amount: None)
    assert all(np.array_equal(one, other) for one, other in zip(arrays, returned, strict=True))
    assert returned[0].flags.writeable


def die_while_sending_once(mark, link):
    if not mark.exists():
        mark.touch()
        os.write = lambda *_: os.kill(os.getpid(), signal.SIGKILL)  # the connection keeps the real one for the head
    yield np.ones(1_000_000)


def test_a_worker_that_dies_within_a_large_array_is_replaced(tmp_path, caplog):
    (ones,) = pool.run(die_while_sending_once, [tmp_path / "mark"], 1, lambda amount: None)
    assert ones.sum() == 1_000_000
    assert "A worker was ended by signal 9" in caplog.text


def look_for_spare_core(task, link):
    link.others_need_work()  # the answer comes after all else that the parent had to say
    yield has_spare_core()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_task_has_a_spare_core_if_a_worker_has_no_task(workers):
    assert list(pool.run(look_for_spare_core, ["only"], workers, lambda amount: None)) == [workers == 2]


def wait_for_mark(mark, link):
    while not mark.exists():
        time.sleep(0.01)
    yield mark


def test_the_parent_never_waits_for_a_task_to_hear_of_its_spare_core(tmp_path, monkeypatch):
    mark = tmp_path / "mark"
    deal = pool._Pool._deal_spare_cores  # noqa: SLF001

    def deal_often(self):
        """Tell it far more often than its connection has room for, as when many short tasks come and go beside it."""
        for workers in [1, 2] * 1000:
            self._most_workers = workers
            deal(self)
            assert not self._workers[0]._hangs  # noqa: SLF001
        mark.touch()

    monkeypatch.setattr(pool._Pool, "_deal_spare_cores", deal_often)  # noqa: SLF001
    monkeypatch.setattr(stalls, "PATIENCE", 1)
    assert results(wait_for_mark, [mark]) == [mark]


def test_the_task_of_a_killed_worker_is_tried_again(tmp_path, caplog):
    assert results(functools.partial(die_once, tmp_path), ["a", "b"]) == ["a", "b"]
    assert "A worker was ended by signal 9 on a. Trying again." in caplog.text


def test_a_task_is_given_up_after_four_workers():
    with refused(75, "A worker exited with code 7 on a, as with the 3 before it"):
        results(always_exit, ["a"])


def test_an_error_is_raised_in_the_parent():
    with refused(3, "bad data"):
        results(fail, [InputError("bad data")])
    with pytest.raises(RuntimeError, match=r"(?s)A worker failed on a bug.*ValueError"):
        results(fail, [ValueError("a bug")])


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_workers_get_the_credentials_of_their_run_and_no_others(start_method, monkeypatch):
    monkeypatch.setattr(pool, "START_METHOD", start_method)
    with sharing_access():
        hide_credentials("local://key:secret@bucket/a")
        assert results(user_for, ["local://bucket/b"]) == ["key:secret"]
    assert results(user_for, ["local://bucket/b"]) == [""]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(stalls, "PATIENCE", 1)
    monkeypatch.setattr(pool, "_LOOK_EVERY", 0.05)


def hang_once(folder, task, link):
    mark = folder / task
    if not mark.exists():
        mark.touch()
        if task == "within a message":
            os.write(link._connection.fileno(), b"\0")  # noqa: SLF001
        os.kill(os.getpid(), signal.SIGSTOP)
    yield task


def compute_in_silence(seconds, link):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
    yield seconds


def die_and_leave_the_connection_open(folder, task, link):
    if not (folder / task).exists():
        heir = os.fork()
        if not heir:
            signal.pause()
        (folder / task).write_text(str(heir))
        os._exit(7)
    yield task


@pytest.mark.parametrize("task", ["between messages", "within a message"])
def test_the_task_of_a_worker_that_hangs_is_tried_again(task, impatient, tmp_path, caplog):
    assert results(functools.partial(hang_once, tmp_path), [task]) == [task]
    assert f"A worker hung for 1 seconds on {task}. Trying again." in caplog.text


def test_a_worker_that_computes_does_not_hang(impatient, caplog):
    assert results(compute_in_silence, [1.3]) == [1.3]
    assert not caplog.text


def wait_for_a_store(seconds, link):
    yield retries.request("local:///key", lambda store: time.sleep(seconds) or seconds)


def compute_on_a_thread(seconds, link):
    with ThreadPoolExecutor(1) as thread:
        yield from thread.submit(list, compute_in_silence(seconds, link)).result()


@pytest.mark.parametrize("work", [wait_for_a_store, compute_on_a_thread])
def test_a_worker_that_waits_for_a_store_or_a_thread_does_not_hang(work, impatient, caplog):
    assert results(work, [1.5]) == [1.5]
    assert not caplog.text


def test_a_worker_without_a_parent_to_watch_it_ends_itself_when_it_hangs():
    script = "import time; from tokpipe.workers import stalls; stalls.PATIENCE = 0.2\n"
    script += "with stalls.exiting_if_stalled(): time.sleep(300)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=200)
    assert (done.returncode, done.stderr) == (1, b"")


def warn_in_worker(text, link):
    log.warning("%s", text)
    yield text


def test_the_warning_of_a_spawned_worker_is_the_runs(caplog):
    assert list(pool.run(warn_in_worker, ["slow store"], 1, lambda amount: None, may_fork=False)) == ["slow store"]
    assert caplog.messages == ["slow store"]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, 75), (signal.SIGBUS, 2)])
def test_only_a_crash_is_put_down_to_the_limit_of_address_space(number, code, monkeypatch):
    def die(task, link):
        signal.signal(signal.SIGBUS, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        yield os.kill(os.getpid(), number)

    monkeypatch.setattr(resource, "getrlimit", lambda kind: (10**12, 10**12))
    with refused(code, f"signal {int(number)}"):
        results(die, ["a"])


def test_a_death_is_noticed_though_another_process_has_the_connection(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(pool, "_LOOK_EVERY", 0.05)
    monkeypatch.setattr(pool, "_LONGEST_END", 0.5)
    try:
        assert results(functools.partial(die_and_leave_the_connection_open, tmp_path), ["a"]) == ["a"]
    finally:
        os.kill(int((tmp_path / "a").read_text()), signal.SIGKILL)
    assert "A worker exited with code 7 on a." in caplog.text
