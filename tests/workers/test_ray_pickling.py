"""What is sent to a cluster's workers."""

import sys
import types
from pathlib import Path

import pytest

from tokpipe.workers import ray_pickling
from tokpipe.workers.sent_once import SentOnce


class Large(SentOnce):
    def __init__(self, name):
        self.name = name
        self.content = bytes(10_000)

    def __sent_as__(self):
        return self.name


@pytest.fixture(autouse=True)
def object_store(monkeypatch):
    """A list that stands in for Ray's object store, with an index as the reference."""
    objects = []

    def put(content):
        objects.append(content)
        return len(objects) - 1

    monkeypatch.setitem(sys.modules, "ray", types.SimpleNamespace(put=put, get=objects.__getitem__))
    return objects


def test_a_marked_value_is_sent_once_and_unpickled_once(object_store):
    sent = {}
    pickles = [ray_pickling.dumps(Large(name), sent) for name in ("a", "b", "a")]
    assert len(object_store) == 2
    assert max(map(len, pickles)) < 1000
    first, other, again = (ray_pickling.loads(content, sent) for content in pickles)
    assert (first.name, other.name) == ("a", "b")
    assert again is first


def test_a_tokenizer_is_such_a_value(small):
    sent = {}
    content = ray_pickling.dumps(small, sent)
    assert len(content) < 1000
    assert ray_pickling.loads(content, sent).fingerprint == small.fingerprint


def test_a_path_arrives_absolute():
    content = ray_pickling.dumps([Path("out")], sent={})
    assert ray_pickling.loads(content, sent={}) == [Path.cwd() / "out"]
