"""Short texts as keys of one size, which are compared in one instruction and hashed a vector at a time.

A key has KEY_BYTES: the text, then zeros, and last its *ending*. That is the text's size, plus a role in the top two
bits. A text that leaves no room for the ending counts as empty, with a size of KEY_BYTES. So all long texts of one
role have the same key, which a caller must never store.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from llvmlite import ir

from tokpipe.kernels.arrays import WIDTH, Array, Vector
from tokpipe.kernels.decorators import inline, intrinsic
from tokpipe.kernels.simd import KEY_BYTES, at, put
from tokpipe.kernels.vectors import gives_vector

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_KEY_TYPE = ir.VectorType(ir.IntType(8), KEY_BYTES)

_WITHOUT_SIGN = (1 << 63) - 1
_TEMPLATE_BYTES = 2 * KEY_BYTES
# One for each 32-bit number of a key. They are odd, and have well-mixed bits.
_FACTORS = [0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F, 0x165667B1, 0x6A09E667, 0xBB67AE85, 0x3C6EF373]
_FOLD = 15  # bits. A product carries upwards only, so high bits are first folded down


def _templates() -> bytes:
    """Return two keys for each ending: a mask that keeps the text, and that ending in its place."""
    table = b""
    for ending in range(256):
        size = ending % KEY_BYTES
        table += (b"\xff" * size).ljust(KEY_BYTES, b"\0")
        table += bytes([ending]).rjust(KEY_BYTES, b"\0")
    return table


@intrinsic(None)
def _make_key(call: Call, keys: Argument, k: Argument, text: Argument, i: Argument, template: Argument) -> None:
    """Store at `keys[k]` the key of the text from `i`, given the place of the template for its ending."""
    builder = call.builder
    templates = _templates()
    place = call.integer(template)
    mask = call.constant(templates, place, _KEY_TYPE)
    ending = call.constant(templates, builder.add(place, _I64(KEY_BYTES)), _KEY_TYPE)
    call.store(keys, k, builder.or_(builder.and_(call.load(text, i, _KEY_TYPE), mask), ending))


@gives_vector
def _hashes(call: Call, keys: Argument, k: Argument) -> Any:
    """Return the hashes of WIDTH keys from `keys[k]`: the sum of each one's numbers, times their factors."""
    builder = call.builder
    kind = ir.VectorType(_I32, WIDTH * len(_FACTORS))
    numbers = call.load(keys, k, kind)
    folded = builder.xor(numbers, builder.lshr(numbers, kind([_FOLD] * kind.count)))
    terms = builder.mul(folded, kind(_FACTORS * WIDTH))
    while terms.type.count > WIDTH:
        places = ir.VectorType(_I32, terms.type.count // 2)
        evens = builder.shuffle_vector(terms, terms, places(list(range(0, terms.type.count, 2))))
        odds = builder.shuffle_vector(terms, terms, places(list(range(1, terms.type.count, 2))))
        terms = builder.add(evens, odds)
    return terms


@inline
def make_keys(
    text: Array, starts: Array, ends: Array, roles: Array, first: int, past: int, keys: Array, scratch: Array
) -> None:
    """Write the keys of the texts from `first` up to `past`. `scratch` has a 32-bit place for each."""
    for k in range(first, past):  # apart from the next loop, so that it becomes SIMD
        size = min((at(ends, k) - at(starts, k)) & _WITHOUT_SIGN, KEY_BYTES)  # a gap may end before it starts
        put(scratch, k, (size + at(roles, k)) * _TEMPLATE_BYTES)
    for k in range(first, past):
        _make_key(keys, k * KEY_BYTES, text, at(starts, k), at(scratch, k))


@inline
def hash_keys(keys: Array, first: int) -> Vector:
    """Return the hashes of WIDTH keys. They are weaker and quicker than `hash_bytes`: a collision costs only a miss."""
    sums = _hashes(keys, first * KEY_BYTES)
    hashes: Vector = sums ^ (sums >> _FOLD)
    return hashes
