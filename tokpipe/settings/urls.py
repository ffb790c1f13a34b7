"""URLs, with their credentials and options set aside as soon as they are given, so that no record can hold them."""

import os
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

# A ? that starts no option is a glob's.
_URL = re.compile(r"([a-zA-Z][\w+.-]*)://(?:([^/@:]*:[^@]*|[^/@]*)@)?([^/?]*)(.*?)(?:\?([\w-]+=.*))?", re.DOTALL)
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")


class Access(NamedTuple):
    user: str = ""  # and password, as the URL has them
    query: str = ""


known: dict[str, Access] = {}  # by bucket; on the web, by URL


def is_url(path: str) -> bool:
    return "://" in path and _URL.fullmatch(path) is not None


def _key(url: str) -> str:
    return url if url.startswith(("http:", "https:")) else "/".join(url.split("/", 3)[:3])


def set_aside(given: str) -> str:
    """The URL without them. A file:// URL becomes a path."""
    match = _URL.fullmatch(given)
    if not match:
        return given
    scheme, user, host, path, query = (part or "" for part in match.groups())
    if scheme.lower() == "file":
        return unquote(path)
    url = f"{scheme.lower()}://{host}{path}"
    if user or query:
        known[_key(url.rstrip("/"))] = Access(user, query)
    return url


def access_to(url: str) -> Access:
    return known.get(_key(url), Access())


def redact(message: str) -> str:
    """For what a library or a server says."""
    secrets = [os.environ.get(name, "") for name in _SECRET_VARIABLES]
    for user, query in known.values():
        secrets += [*user.split(":"), *unquote(user).split(":")]
        secrets += (value for key, value in parse_qsl(query) if re.search("key|secret|token|sig", key, re.IGNORECASE))
    message = re.sub(r"(?<=://)[^\s/@:]*:[^\s@]*@|\?[\w-]+=[^\s'\")]*", "", message)
    for secret in (secret for secret in secrets if len(secret) > 7):
        message = message.replace(secret, "***")
    return message
