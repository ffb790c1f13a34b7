"""Opening an S3 bucket, by the options in its URL and the AWS variables."""

import os
from typing import Any
from urllib.parse import parse_qsl, unquote

_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
PLACE_VARIABLES = (*_ENDPOINT_VARIABLES, *_REGION_VARIABLES)  # they say where the store is, and are no secret

_OPTIONS = {"endpoint_override", "scheme", "region", "anonymous"}
_REGION_OF_OTHER_ENDPOINTS = "us-east-1"
_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 60


def open_bucket(bucket: str, user: str, query: str) -> Any:
    """Return pyarrow's file system for a bucket. Raise ValueError for an option that it does not take."""
    from pyarrow import fs

    options = dict(parse_qsl(query))
    unknown = options.keys() - _OPTIONS
    if unknown:
        raise ValueError(f"its options can be endpoint_override, scheme, region and anonymous, not {min(unknown)}")

    credentials = _credentials(user, anonymous=options.get("anonymous", "").lower() == "true")
    if credentials or os.environ.get("AWS_ACCESS_KEY_ID"):
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # nothing is needed from there

    scheme = options.get("scheme")
    endpoint = options.get("endpoint_override") or _first_set(_ENDPOINT_VARIABLES)
    if endpoint and "://" in endpoint:
        scheme, endpoint = endpoint.rstrip("/").split("://", 1)
    region = options.get("region") or _first_set(_REGION_VARIABLES)
    if not region:
        region = _REGION_OF_OTHER_ENDPOINTS if endpoint else fs.resolve_s3_region(bucket)

    return fs.S3FileSystem(
        scheme=scheme,
        endpoint_override=endpoint,
        region=region,
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_REQUEST_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),  # retries.py does the retrying
        background_writes=False,
        allow_delayed_open=True,
        **credentials,
    )


def _credentials(user: str, anonymous: bool) -> dict[str, Any]:
    """Return them as pyarrow's arguments. With none, it goes by the AWS chain."""
    if anonymous:
        return {"anonymous": True}
    key, _, secret = user.partition(":")
    if key:
        return {"access_key": unquote(key), "secret_key": unquote(secret)}
    return {}


def _first_set(variables: tuple[str, ...]) -> str | None:
    return next((os.environ[name] for name in variables if os.environ.get(name)), None)
