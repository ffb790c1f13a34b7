"""Names for the ASCII bytes that kernels look for."""

from tokpipe.kernels.decorators import inline

TAB, LF, CR, BLANK = b"\t\n\r "
QUOTE, APOSTROPHE, SLASH, BACKSLASH = b"\"'/\\"
COMMA, COLON, MINUS, PLUS, POINT = b",:-+."
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
ZERO, NINE = b"09"
UPPER_A, UPPER_Z = b"AZ"
LOWER_A, LOWER_D, LOWER_E, LOWER_F, LOWER_L, LOWER_M = b"adeflm"
LOWER_R, LOWER_S, LOWER_T, LOWER_U, LOWER_V, LOWER_Z = b"rstuvz"

CASE_BIT = 0x20  # set in a small letter, and clear in its capital
LAST_ASCII = 0x7F


@inline
def is_ascii_white(byte: int) -> bool:
    return byte == BLANK or TAB <= byte <= CR
