"""What can be wrong with a tokenizer's file. These errors reach a user only as part of a TokpipeError."""


class BadTokenizerError(Exception):
    """The file cannot be used. The message completes a sentence that starts with the file's name."""


class UnknownPatternError(BadTokenizerError):
    """A rank file comes without its split pattern, and is not a well-known one."""


class RefusedByLibraryError(BadTokenizerError):
    """The library that would run the tokenizer cannot load it."""


class RefusedByTiktokenError(RefusedByLibraryError):
    """tiktoken cannot load a rank file whose entries have been checked, so the fault is in its split pattern."""


class UnsupportedError(Exception):
    """The kernels cannot run the tokenizer, so its library must. The message names the feature that they lack."""
