"""The 64-bit XXH3 hash without a seed, for many texts in one call. The steps are those of xxHash's specification.

The xxhash package takes one text a call, and for a line of text that call costs ten times as much as the hash.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numpy import uint64

from tokpipe.kernels.arrays import Array, Bytes, Int64s
from tokpipe.kernels.decorators import inline, intrinsic, kernel
from tokpipe.kernels.simd import at, four_bytes_at, put

if TYPE_CHECKING:
    from tokpipe.kernels.compiler.intrinsic_call import Argument, Call

_SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221"
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb"
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
_SMALL_1, _SMALL_2, _SMALL_3 = map(uint64, (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D))  # primes, as are the next five
_LARGE_1, _LARGE_2, _LARGE_3 = map(uint64, (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9))
_LARGE_4, _LARGE_5 = map(uint64, (0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5))
_MIXER_1, _MIXER_2 = map(uint64, (0x165667919E3779F9, 0x9FB21C651E98DF25))
_FIRST_SUMS = (_SMALL_3, _LARGE_1, _LARGE_2, _LARGE_3, _LARGE_4, _SMALL_2, _LARGE_5, _SMALL_1)

# A long text is read in stripes, each of which adds to a sum in every lane.
_LANES = 8
_STRIPE = 8 * _LANES  # bytes
_STRIPES_PER_BLOCK = 16

_I64 = ir.IntType(64)
_STRIPE_TYPE = ir.VectorType(_I64, _LANES)


def hash_ranges(text: Array, starts: Array, ends: Array) -> Array:
    """Return the hash of each `text[starts[k]:ends[k]]`. The text needs no padding."""
    hashes = np.empty(len(starts), np.int64)
    _hash_each(text, starts, ends, hashes, np.frombuffer(_SECRET, np.uint8), np.empty(_LANES, np.int64))
    return hashes.view(uint64)


@intrinsic(int)
def _load_eight(call: "Call", text: "Argument", i: "Argument") -> Any:
    """Return eight bytes as a number, the first lowest."""
    return call.load(text, i, _I64)


@intrinsic(int)
def _swap_bytes(call: "Call", number: "Argument") -> Any:
    """Return a number with its eight bytes in the opposite order."""
    return call.builder.bswap(number.value)


@intrinsic(int)
def _high_product(call: "Call", first: "Argument", second: "Argument") -> Any:
    """Return the upper half of the 128-bit product of two unsigned numbers."""
    builder = call.builder
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(first.value, wide), builder.zext(second.value, wide))
    return builder.trunc(builder.lshr(product, wide(64)), _I64)


@intrinsic(None)
def _add_stripe(
    call: "Call", sums: "Argument", lane: "Argument", text: "Argument", i: "Argument", secret: "Argument", j: "Argument"
) -> None:
    """Add the stripe at `text[i]`, keyed by `secret[j]`, to the sums from `lane` on."""
    builder = call.builder
    stripe = call.load(text, i, _STRIPE_TYPE)
    keyed = builder.xor(stripe, call.load(secret, j, _STRIPE_TYPE))
    low_halves = builder.and_(keyed, _STRIPE_TYPE([0xFFFFFFFF] * _LANES))
    high_halves = builder.lshr(keyed, _STRIPE_TYPE([32] * _LANES))
    partners = ir.VectorType(ir.IntType(32), _LANES)([k ^ 1 for k in range(_LANES)])
    terms = builder.add(builder.mul(low_halves, high_halves), builder.shuffle_vector(stripe, stripe, partners))
    call.store(sums, lane, builder.add(call.load(sums, lane, _STRIPE_TYPE), terms))


@inline
def _eight(text: Array, i: int) -> uint64:
    return uint64(_load_eight(text, i))


@inline
def _folded_product(first: uint64, second: uint64) -> uint64:
    return (first * second) ^ uint64(_high_product(first, second))


@inline
def _rotated(number: uint64, bits: int) -> uint64:
    return (number << uint64(bits)) | (number >> uint64(64 - bits))


@inline
def _shifted_in(number: uint64, bits: int) -> uint64:
    return number ^ (number >> uint64(bits))


@inline
def _avalanche(state: uint64) -> uint64:
    return _shifted_in(_shifted_in(state, 37) * _MIXER_1, 32)


@inline
def _mix_sixteen(text: Array, i: int, secret: Array, j: int) -> uint64:
    return _folded_product(_eight(text, i) ^ _eight(secret, j), _eight(text, i + 8) ^ _eight(secret, j + 8))


@inline
def _hash_up_to_3(text: Array, start: int, size: int, secret: Array) -> uint64:
    if size:
        first, middle, last = at(text, start), at(text, start + size // 2), at(text, start + size - 1)
        combined = middle << 24 | first << 16 | size << 8 | last
        state = uint64(combined ^ four_bytes_at(secret, 0) ^ four_bytes_at(secret, 4))
    else:
        state = _eight(secret, 56) ^ _eight(secret, 64)
    state = _shifted_in(state, 33) * _LARGE_2
    state = _shifted_in(state, 29) * _LARGE_3
    return _shifted_in(state, 32)


@inline
def _hash_up_to_8(text: Array, start: int, size: int, secret: Array) -> uint64:
    combined = uint64(four_bytes_at(text, start)) << uint64(32) | uint64(four_bytes_at(text, start + size - 4))
    state = combined ^ _eight(secret, 8) ^ _eight(secret, 16)
    state = (state ^ _rotated(state, 49) ^ _rotated(state, 24)) * _MIXER_2
    state = (state ^ ((state >> uint64(35)) + uint64(size))) * _MIXER_2
    return _shifted_in(state, 28)


@inline
def _hash_up_to_16(text: Array, start: int, size: int, secret: Array) -> uint64:
    low = _eight(text, start) ^ _eight(secret, 24) ^ _eight(secret, 32)
    high = _eight(text, start + size - 8) ^ _eight(secret, 40) ^ _eight(secret, 48)
    return _avalanche(uint64(size) + uint64(_swap_bytes(low)) + high + _folded_product(low, high))


@inline
def _hash_up_to_128(text: Array, start: int, size: int, secret: Array) -> uint64:
    state = uint64(size) * _LARGE_1
    for k in range((size + 31) // 32):
        state += _mix_sixteen(text, start + 16 * k, secret, 32 * k)
        state += _mix_sixteen(text, start + size - 16 * (k + 1), secret, 32 * k + 16)
    return _avalanche(state)


@inline
def _hash_up_to_240(text: Array, start: int, size: int, secret: Array) -> uint64:
    state = uint64(size) * _LARGE_1
    for k in range(8):
        state += _mix_sixteen(text, start + 16 * k, secret, 16 * k)
    state = _avalanche(state)
    for k in range(8, size // 16):
        state += _mix_sixteen(text, start + 16 * k, secret, 16 * (k - 8) + 3)
    return _avalanche(state + _mix_sixteen(text, start + size - 16, secret, 119))


@inline
def _hash_long(text: Array, start: int, size: int, secret: Array, sums: Array) -> uint64:
    for lane in range(_LANES):
        put(sums, lane, _FIRST_SUMS[lane])
    for stripe in range((size - 1) // _STRIPE):
        in_block = stripe % _STRIPES_PER_BLOCK
        _add_stripe(sums, 0, text, start + _STRIPE * stripe, secret, 8 * in_block)
        if in_block == _STRIPES_PER_BLOCK - 1:
            for lane in range(_LANES):
                scrambled = _shifted_in(uint64(at(sums, lane)), 47) ^ _eight(secret, 128 + 8 * lane)
                put(sums, lane, scrambled * _SMALL_1)
    _add_stripe(sums, 0, text, start + size - _STRIPE, secret, 121)
    state = uint64(size) * _LARGE_1
    for lane in range(0, _LANES, 2):
        first = uint64(at(sums, lane)) ^ _eight(secret, 11 + 8 * lane)
        second = uint64(at(sums, lane + 1)) ^ _eight(secret, 19 + 8 * lane)
        state += _folded_product(first, second)
    return _avalanche(state)


@kernel
def _hash_each(text: Bytes, starts: Int64s, ends: Int64s, hashes: Int64s, secret: Bytes, sums: Int64s) -> None:
    for k in range(len(starts)):
        start = at(starts, k)
        size = at(ends, k) - start
        if size > 240:
            hashed = _hash_long(text, start, size, secret, sums)
        elif size > 128:
            hashed = _hash_up_to_240(text, start, size, secret)
        elif size > 16:
            hashed = _hash_up_to_128(text, start, size, secret)
        elif size > 8:
            hashed = _hash_up_to_16(text, start, size, secret)
        elif size > 3:
            hashed = _hash_up_to_8(text, start, size, secret)
        else:
            hashed = _hash_up_to_3(text, start, size, secret)
        put(hashes, k, hashed)
