"""Decompression that is recognised by content, reads every member, and never takes a cut file for a whole one.

A compressed file is one member or several, end to end, each with its own header and end mark.
"""

import bz2
import functools
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import zstandard

SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
MAGIC_SIZE = 10  # bytes that suffice to tell the codec

_LARGEST_OUTPUT = 1 << 20  # of one call to a decompressor
_PLAIN_READ = 256 << 10
_COMPRESSED_READ = 16 << 10
_ZSTD_READ = 4 << 10  # its output cannot be capped, and four bytes can inflate to 128 KiB
_ZSTD_WINDOW = 2 << 30  # as `zstd --long=31` needs
_GZIP_HEADER = 16  # added to zlib's window bits


class DamagedError(Exception):
    """The file cannot be read to its end. The message completes a sentence that starts with its name.

    Give `remedy=False` for a message that has a remedy of its own.
    """

    def __init__(self, message: str, remedy: bool = True) -> None:
        ending = ". Fetch or write the file again, or leave it out." if remedy else "."
        super().__init__(message + ending)


@dataclass(frozen=True)
class Codec:
    """A kind of compression."""

    name: str
    magic: bytes  # a regular expression for the start of a file
    new_decompressor: Callable[[], Any]  # for one member
    decompress: Callable[[Any, bytes], Iterator[bytes]]  # yields all that a decompressor makes of some input
    read_size: int = _COMPRESSED_READ


def _decompress_gzip(decompressor: Any, data: bytes) -> Iterator[bytes]:
    while not decompressor.eof:
        content = decompressor.decompress(data, _LARGEST_OUTPUT)
        if not content:
            return
        yield content
        data = decompressor.unconsumed_tail


def _decompress_bz2_or_xz(decompressor: Any, data: bytes) -> Iterator[bytes]:
    yield decompressor.decompress(data, _LARGEST_OUTPUT)
    while not decompressor.eof and not decompressor.needs_input:
        yield decompressor.decompress(b"", _LARGEST_OUTPUT)


def _decompress_zstd(decompressor: Any, data: bytes) -> Iterator[bytes]:
    yield decompressor.decompress(data)


_CODECS = (
    Codec(
        name="gzip",
        magic=rb"\x1f\x8b",
        new_decompressor=lambda: zlib.decompressobj(zlib.MAX_WBITS | _GZIP_HEADER),
        decompress=_decompress_gzip,
    ),
    Codec(
        name="zstd",
        magic=rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
        new_decompressor=lambda: zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW).decompressobj(),
        decompress=_decompress_zstd,
        read_size=_ZSTD_READ,
    ),
    Codec(
        name="bz2",
        magic=rb"BZh[1-9](1AY&SY|\x17\x72\x45\x38\x50\x90)",  # with data behind it, or with the end mark
        new_decompressor=bz2.BZ2Decompressor,
        decompress=_decompress_bz2_or_xz,
    ),
    Codec(
        name="xz",
        magic=rb"\xfd7zXZ\x00",
        new_decompressor=lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
        decompress=_decompress_bz2_or_xz,
    ),
)


def find_codec(head: bytes) -> Codec | None:
    """Return the codec of a file that starts with these bytes, or None if it is not compressed."""
    return next((codec for codec in _CODECS if re.match(codec.magic, head)), None)


def inflate(read: Callable[[int], bytes], name: str) -> Iterator[bytes]:
    """Yield the content of a file, compressed or not, a bounded amount at a time."""
    head = read(MAGIC_SIZE)
    codec = find_codec(head)
    if codec:
        yield from _inflate_members(codec, itertools.chain([head], _reads(read, codec.read_size)))
        return
    if name.lower().endswith(SUFFIXES):
        _refuse_lost_header(head)
    yield head
    yield from _reads(read, _PLAIN_READ)


def _reads(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    return iter(functools.partial(read, size), b"")


def _refuse_lost_header(head: bytes) -> None:
    """Check a file that is named as compressed and has no header. It may just be plain, but not if it starts so."""
    if len(head) < MAGIC_SIZE:
        raise DamagedError("is too short to be a compressed file")
    if not any(head):
        raise DamagedError("starts with zeros where a compressed file has its header, as an unfinished copy does")


def _inflate_members(codec: Codec, reads: Iterator[bytes]) -> Iterator[bytes]:
    decompressor = None  # between members
    for data in reads:
        while data:
            if decompressor is None:
                data = data.lstrip(b"\0")  # padding, as tapes and xz write it
                if not data:
                    break
                decompressor = codec.new_decompressor()
            yield from _decompress(codec, decompressor, data)
            if not decompressor.eof:
                break
            data = decompressor.unused_data
            decompressor = None
    if decompressor is not None:
        raise DamagedError(f"is cut short: its {codec.name} data ends in mid-stream")


def _decompress(codec: Codec, decompressor: Any, data: bytes) -> Iterator[bytes]:
    try:
        for content in codec.decompress(decompressor, data):
            if content:
                yield content
    except (zlib.error, zstandard.ZstdError, lzma.LZMAError, OSError) as error:
        raise DamagedError(f"has damaged {codec.name} data ({error})") from None
