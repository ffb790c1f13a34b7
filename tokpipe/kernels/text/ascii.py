"""Names for the ASCII bytes that kernels look for."""

TAB, LF, CR, BLANK = b"\t\n\r "
QUOTE, COMMA = b'",'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
