"""Workers on a Ray cluster."""

import functools
import hashlib
import io
import logging
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

from tokpipe.errors import TokpipeError, TryAgainError, UsageError
from tokpipe.extras import require
from tokpipe.log import counted, log
from tokpipe.settings import urls
from tokpipe.signals import STOP_SIGNALS
from tokpipe.storage import stores
from tokpipe.workers.progress import Advance
from tokpipe.workers.sent_once import SentOnce
from tokpipe.workers.tasks import Link, another_try, outcomes

# Those that decide a shard's bytes or a report's figures. The last four count only if the run uses them.
LIBRARIES = ("tokpipe", "numba", "numpy", "pyarrow", "zstandard", "xxhash", "icu4py")
EXTRAS = ("tokenizers", "sentencepiece", "tiktoken", "py3langid")
_FORWARDED = (*stores.ENVIRONMENT, "AWS_EC2_METADATA_DISABLED", "TOKPIPE_RETRY_SECONDS")


def _make_entry() -> Callable[..., Iterator[Any]]:
    """A function that travels as code, so that even a node without tokpipe can say what it lacks."""

    def enter(expected: dict[str, str | None], job: dict[str, Any] | None, task: bytes) -> Iterator[Any]:
        import importlib.metadata
        import socket
        import sys

        import ray

        found = vars(sys.modules["__main__"]).setdefault("_tokpipe_versions", {})
        for name in expected.keys() - found.keys():
            found[name] = next((one.version for one in importlib.metadata.distributions(name=name)), None)
        node = (
            f"{socket.gethostname()} ({ray.util.get_node_ip_address()}, {ray.get_runtime_context().get_node_id():.8})"
        )
        if wrong := [
            f"{name} {found[name] or 'missing'}, not {expected[name]}"
            for name in expected
            if found[name] != expected[name]
        ]:
            yield "refused", f"The node {node} has {'; '.join(wrong)}. Install the same versions everywhere."
        elif job:
            yield from importlib.import_module("tokpipe.workers.cluster").serve(job, task, node)

    return enter


def _versions() -> dict[str, str | None]:
    from importlib import metadata

    names = (*LIBRARIES, *filter(sys.modules.__contains__, EXTRAS))
    return {name: next((one.version for one in metadata.distributions(name=name)), None) for name in names}


class Cluster:
    def __init__(self, address: str | None, most: int | None, local_workers: int) -> None:
        self._ray = _connect(address, local_workers)
        self._most, self._sent, self._checked = most, dict[str, Any](), dict[str, str | None]()
        self._entry = self._ray.remote(num_returns="streaming", max_retries=0)(_make_entry())
        log.info("Ray: %s, %s", counted(len(self._nodes()), "node"), counted(self._cpus(), "CPU"))
        if not self._cpus():
            log.warning("The cluster has no CPUs yet. Waiting for a node that has some.")

    def run(
        self, work: Callable[[Any, Link], Iterable[Any]], tasks: Iterable[Any], advance: Advance
    ) -> Generator[Any, None, None]:
        waiting, running = deque((task, 0) for task in tasks), dict[Any, tuple[Any, int]]()
        versions, job, looked = self._check_nodes(), self._share(work), 0.0
        try:
            while waiting or running:
                if time.monotonic() - looked > 5:  # nodes come and go
                    room, looked = self._most or self._cpus() * 5 // 4 + 1, time.monotonic()
                while waiting and len(running) < room:
                    running[self._entry.remote(versions, job, self._dumps(waiting[0][0]))] = waiting[0]
                    waiting.popleft()
                advance(0)
                self._ray.wait(list(running), timeout=1)
                for stream in self._ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                    kind, value = self._receive(stream)
                    task, failures = running[stream]
                    if kind == "result":
                        running[stream] = task, 0
                        yield value
                    elif kind == "advance":
                        advance(value)
                    else:
                        del running[stream]
                        waiting.extendleft([another_try(task, failures, value)] if kind == "lost" else [])
        finally:
            for stream in running:
                self._ray.cancel(stream, force=True)

    def _receive(self, stream: Any) -> tuple[str, Any]:
        errors = self._ray.exceptions
        try:
            kind, value = self._ray.get(next(stream))
        except StopIteration:
            return "lost", "ended without a result"
        except errors.RayTaskError:
            raise
        except errors.RayError as error:
            return "lost", f"was lost ({type(error).__name__})"
        if kind in ("refused", "error"):
            raise UsageError(value) if kind == "refused" else value
        return kind, value

    def _nodes(self) -> list[str]:
        return [node["NodeID"] for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _cpus(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    def _check_nodes(self) -> dict[str, str | None]:
        """Before any work. A node that joins later is checked by its first task."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if (versions := _versions()) != self._checked:
            places = (NodeAffinitySchedulingStrategy(node, soft=True) for node in self._nodes())
            for probe in [
                self._entry.options(num_cpus=0, scheduling_strategy=p).remote(versions, None, b"") for p in places
            ]:
                self._receive(probe)
            self._checked = versions
        return versions

    def _share(self, work: Any) -> dict[str, Any]:
        content = self._dumps(work)
        environment = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
        key, access = hashlib.sha256(content).hexdigest(), {name: tuple(one) for name, one in urls.known.items()}
        return {
            "key": key,
            "work": self._ray.put(content),
            "sent": self._sent,
            "access": access,
            "environment": environment,
        }

    def _dumps(self, value: Any) -> bytes:
        cluster = self

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> Any:
                if isinstance(part, Path):  # a worker has another working folder
                    return "path", os.path.abspath(part)
                key = part.__sent_as__() if isinstance(part, SentOnce) else getattr(part, "_shared_as", None)  # SHIM
                if isinstance(key, str) and key not in cluster._sent:
                    cluster._sent[key] = cluster._ray.put(pickle.dumps(part))
                return ("sent", key) if isinstance(key, str) else None

        Pickler(sink := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        return sink.getvalue()


def _connect(address: str | None, local_workers: int) -> Any:
    address = address or os.environ.get("RAY_ADDRESS")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps it on loopback
    ray = require("ray", "ray", "--executor ray")
    if ray.is_initialized():
        return ray
    if address and "://" in address:
        raise UsageError(f"{address} is Ray's client or dashboard. Give the head's HOST:PORT, or use ray job submit.")
    local = {} if address else {"num_cpus": local_workers, "include_dashboard": False, "object_store_memory": 1 << 29}
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        host, _, port = (address or "").rpartition(":")
        if host and port.isdecimal():  # Ray itself would wait for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **local)
    except getattr(ray.exceptions, "AuthenticationError", ()):
        raise UsageError(
            f"Ray at {address} wants its token. Put that in RAY_AUTH_TOKEN or ~/.ray/auth_token."
        ) from None
    except OSError as error:
        raise TryAgainError(f"Ray at {address} cannot be reached ({error}). Check the address, or try again.") from None
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"Ray refuses the connection: {error}") from None
    finally:
        for number, handler in handlers.items() if threading.current_thread() is threading.main_thread() else ():
            signal.signal(number, handler)
    return ray


# The rest runs on the workers.

_received: dict[str, Any] = {}


class _Unpickler(pickle.Unpickler):
    sent: dict[str, Any]

    def persistent_load(self, name: Any) -> Any:
        import ray

        kind, key = name
        if kind == "sent" and key not in _received:
            _received[key] = pickle.loads(ray.get(self.sent[key]))
        return Path(key) if kind == "path" else _received[key]


def _loads(content: bytes, job: dict[str, Any]) -> Any:
    unpickler = _Unpickler(io.BytesIO(content))
    unpickler.sent = job["sent"]
    return unpickler.load()


class _Tally(Link):
    """Across machines, no block is shared, and progress travels with the results."""

    def __init__(self) -> None:
        self.amount = 0

    def advance(self, amount: int) -> None:
        self.amount += amount


def serve(job: dict[str, Any], task: bytes, node: str) -> Iterator[tuple[str, Any]]:
    import ray

    os.environ.update(job["environment"])
    urls.known.update({name: urls.Access(*one) for name, one in job["access"].items()})
    if _received.get("key") != job["key"]:
        _received.update(work=_loads(ray.get(job["work"]), job), key=job["key"])
    link = _Tally()
    for kind, value in outcomes(_received["work"], _loads(task, job), link):
        if link.amount:
            yield "advance", link.amount
            link.amount = 0
        if isinstance(value, TokpipeError):
            value.args = (f"{value} This was on the node {node}, which must see the same files.",)
        yield kind, value


@functools.cache
def connect(address: str | None, most: int | None, local_workers: int) -> Cluster:
    return Cluster(address, most, local_workers)
