"""Decompression that is recognised by content, reads every member, and never takes a cut file for a whole one."""

import bz2
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import zstandard

SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
MAGIC_SIZE = 10
_PIECE = 1 << 20
_ZSTD_FEED = 1 << 12  # its output cannot be capped, and four bytes can inflate to 128 KiB


class DamagedError(Exception):
    """The file cannot be read to its end. The message completes a sentence that starts with its name."""

    def __init__(self, message: str, remedy: bool = True) -> None:
        super().__init__(message + (". Fetch or write the file again, or leave it out." if remedy else "."))


def _drain_zlib(inflater: Any, data: bytes) -> Iterator[bytes]:
    while not inflater.eof and (piece := inflater.decompress(data, _PIECE)):
        yield piece
        data = inflater.unconsumed_tail


def _drain_buffered(inflater: Any, data: bytes) -> Iterator[bytes]:
    yield inflater.decompress(data, _PIECE)
    while not inflater.eof and not inflater.needs_input:
        yield inflater.decompress(b"", _PIECE)


def _drain_zstd(inflater: Any, data: bytes) -> Iterator[bytes]:
    yield inflater.decompress(data)


@dataclass(frozen=True)
class Codec:
    name: str
    magic: bytes  # a pattern
    start: Callable[[], Any]
    drain: Callable[[Any, bytes], Iterator[bytes]]
    feed: int = 1 << 14


_CODECS = (
    Codec("gzip", rb"\x1f\x8b", lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), _drain_zlib),
    Codec(
        "zstd",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
        lambda: zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj(),
        _drain_zstd,
        _ZSTD_FEED,
    ),
    Codec("bz2", rb"BZh[1-9](1AY&SY|\x17\x72\x45\x38\x50\x90)", bz2.BZ2Decompressor, _drain_buffered),
    Codec("xz", rb"\xfd7zXZ\x00", lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), _drain_buffered),
)


def find_codec(head: bytes) -> Codec | None:
    return next((codec for codec in _CODECS if re.match(codec.magic, head)), None)


def inflate(read: Callable[[int], bytes], name: str) -> Iterator[bytes]:
    """The content of a file, compressed or not, in pieces of bounded size."""
    head = read(MAGIC_SIZE)
    codec = find_codec(head)
    if codec is None:
        if len(head) < MAGIC_SIZE and name.lower().endswith(SUFFIXES):
            raise DamagedError("is too short to be a compressed file")
        if not any(head) and name.lower().endswith(SUFFIXES):
            raise DamagedError("starts with zeros where a compressed file has its header, as an unfinished copy does")
        yield head
        yield from iter(lambda: read(1 << 18), b"")
        return
    inflater = None
    for data in itertools.chain([head], iter(lambda: read(codec.feed), b"")):
        # Zeros after a member are padding, as tapes and xz write it.
        while data := data if inflater else data.lstrip(b"\0"):
            inflater = inflater or codec.start()
            try:
                yield from filter(None, codec.drain(inflater, data))
            except (zlib.error, zstandard.ZstdError, lzma.LZMAError, OSError) as error:
                raise DamagedError(f"has damaged {codec.name} data ({error})") from None
            data, inflater = (inflater.unused_data, None) if inflater.eof else (b"", inflater)
    if inflater:
        raise DamagedError(f"is cut short: its {codec.name} data ends in mid-stream")
