"""Reading a number as the JSON reader of tokenizers does, which may be off in the last bit. That can break a tie."""

_LARGEST_DIGITS = 2**64 - 1
_HIGHEST_POWER = 308
_POWERS_OF_TEN = [float(10**power) for power in range(_HIGHEST_POWER + 1)]


def as_tokenizers_reads(written: str) -> float:
    """Round twice: the digits that fit 64 bits to a float, and then that times or over a power of ten."""
    mantissa, _, exponent = written.lower().lstrip("-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = int(whole + fraction)
    power = int(exponent or 0) - len(fraction)
    while digits > _LARGEST_DIGITS:
        digits //= 10
        power += 1
    if abs(power) > _HIGHEST_POWER:
        return float(written)
    size = float(digits) * _POWERS_OF_TEN[power] if power >= 0 else float(digits) / _POWERS_OF_TEN[-power]
    return -size if written.startswith("-") else size
