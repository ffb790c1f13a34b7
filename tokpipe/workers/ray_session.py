"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
import socket
from typing import Any

from tokpipe.errors import TryAgainError, UsageError
from tokpipe.extras import require
from tokpipe.signals import restoring_handlers

_LOCAL_OBJECT_STORE = 512 << 20  # bytes
_CONNECT_SECONDS = 10


def start_ray(address: str | None, local_workers: int) -> Any:
    """Return the module `ray`, connected to `address` or RAY_ADDRESS, or else to a new local cluster."""
    address = address or os.environ.get("RAY_ADDRESS")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps it on loopback
    ray = require("ray", "ray", "--executor ray")
    if ray.is_initialized():
        return ray
    if address and "://" in address:
        raise UsageError(f"{address} is Ray's client or dashboard. Give the head's HOST:PORT, or use ray job submit.")

    wrong_token = getattr(ray.exceptions, "AuthenticationError", ())  # older versions of Ray have no tokens
    with restoring_handlers():
        try:
            _initialize(ray, address, local_workers)
        except wrong_token:
            raise UsageError(
                f"Ray at {address} wants its token. Put that in RAY_AUTH_TOKEN or ~/.ray/auth_token."
            ) from None
        except OSError as error:
            raise TryAgainError(
                f"Ray at {address} cannot be reached ({error}). Check the address, or try again."
            ) from None
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"Ray refuses the connection: {error}") from None
    return ray


def _initialize(ray: Any, address: str | None, local_workers: int) -> None:
    quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address:
        _check_reachable(address)
        ray.init(address, **quiet)
    else:
        ray.init(
            "local", num_cpus=local_workers, include_dashboard=False, object_store_memory=_LOCAL_OBJECT_STORE, **quiet
        )


def _check_reachable(address: str) -> None:
    """Raise OSError if nothing listens at HOST:PORT. Ray itself would wait for many minutes."""
    host, _, port = address.rpartition(":")
    if host and port.isdecimal():
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
