"""URLs, with their credentials and options set aside as soon as they are given, so that no record can hold them."""

import os
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from tokpipe.errors import UsageError

BUCKETS = ("s3", "s3a", "gs", "gcs")
_URL = re.compile(r"([a-zA-Z][\w+.-]*)://(.*)", re.DOTALL)
_MISSPELLED = re.compile(r"[a-zA-Z][\w+.-]+:(?:/(?!/)|:[\w:]+://)")
_USER = re.compile(r"([^/?]*)@")
_BUCKET_USER = re.compile(r"([^/@:]*:[^@]*(?:@[^/@]*)*|[^/?]*)@")  # a secret key may hold a slash
_OPTIONS = re.compile(r"\?(?=[\w.-]+=)")  # off the web, any other ? is a glob's
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")


class Access(NamedTuple):
    user: str = ""  # and password, as the URL has them
    query: str = ""


known: dict[str, Access] = {}  # by bucket; on the web, by URL
is_one_run = False  # the process ends with it, so a bucket's options cannot be a correction of earlier ones


def is_url(path: str) -> bool:
    return "://" in path and _URL.fullmatch(path) is not None


def _key(url: str) -> str:
    return url if url.startswith(("http:", "https:")) else "/".join(url.split("/", 3)[:3])


def set_aside(given: str) -> str:
    """The URL without them. A file:// URL becomes a path."""
    if wrong := _MISSPELLED.match(given):
        raise UsageError(
            f"A path starts with {wrong[0]}. Write a URL as scheme://place, or a local path with ./ first."
        )
    match = _URL.fullmatch(given)
    if not match:
        return given
    scheme, rest = match[1].lower(), match[2]
    if scheme == "file":
        return unquote("/" + rest.partition("/")[2])
    user = (_BUCKET_USER if scheme in BUCKETS else _USER).match(rest)
    rest = rest[user.end() if user else 0 :]
    place, *query = rest.split("?", 1) if scheme in ("http", "https") else _OPTIONS.split(rest, 1)
    url = f"{scheme}://{re.sub('//+', '/', place) if scheme in BUCKETS else place}"
    if user or query:
        key, access = _key(url.rstrip("/")), Access(user[1] if user else "", *query)
        if is_one_run and known.get(key, access) != access:
            raise UsageError(f"{key} is given twice, with other credentials or options. Give it the same each time.")
        known[key] = access
    return url


def access_to(url: str) -> Access:
    return known.get(_key(url), Access())


def redact(message: str) -> str:
    """For what a library or a server says."""
    secrets = [os.environ.get(name, "") for name in _SECRET_VARIABLES]
    for user, query in known.values():
        secrets += [*user.split(":"), *unquote(user).split(":")]
        secrets += [query] if "=" not in query else []
        secrets += (value for key, value in parse_qsl(query) if re.search("key|secret|token|sig", key, re.IGNORECASE))
    message = re.sub(r"(?:(?<=://)|(?<=:/))[^\s/@:]*:\S*@|\?[\w.-]+=[^\s'\")]*", "", message)
    for secret in (secret for secret in secrets if len(secret) > 7):
        message = message.replace(secret, "***")
    return message
