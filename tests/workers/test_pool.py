"""Local workers, and each kind of message between them and the parent."""

import functools
import os
import signal

import pytest
from support import refused

from tokpipe.errors import InputError
from tokpipe.settings.access import access_to, sharing_access
from tokpipe.settings.urls import hide_credentials
from tokpipe.workers import pool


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
