"""The tokens that a run puts before and after each document, as --bos and --eos name them."""

import re
import shlex

from tokpipe.errors import UsageError
from tokpipe.log import log, some
from tokpipe.tokenizer.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.vocabulary import Vocabulary

NO_TOKEN = "none"  # as the value of --eos or --bos
_AN_ID = re.compile("[0-9]{1,9}")


def eos_id_of(tokenizer: Tokenizer, eos: str | None) -> int | None:
    return tokenizer.eos_id if eos is None else _token_id(tokenizer, "--eos", eos)


def bos_id_of(tokenizer: Tokenizer, bos: str | None) -> int | None:
    return None if bos is None else _token_id(tokenizer, "--bos", bos)


def special_tokens_of(*tokenizers: Tokenizer) -> tuple[str, ...]:
    """Return the special tokens of some tokenizers, each once."""
    tokens = (token for tokenizer in tokenizers for token in engine_of(tokenizer).vocabulary.special)
    return tuple(dict.fromkeys(token for token in tokens if token.strip()))


def _token_id(tokenizer: Tokenizer, flag: str, token: str) -> int | None:
    if token == NO_TOKEN:
        return None
    token_id = tokenizer.token_id(token)
    vocabulary = engine_of(tokenizer).vocabulary
    if token_id is None:
        raise UsageError(f"{flag} {token!r} is not a token of {tokenizer.name}. {_advice(vocabulary, flag, token)}")
    has_a_role = token in vocabulary.special or token in (vocabulary.eos, vocabulary.bos)
    if not has_a_role:
        log.warning(
            "%s %r is an ordinary token of %s, with the id %s, which any text can hold. %s",
            flag,
            token,
            tokenizer.name,
            token_id,
            _advice(vocabulary, flag, token),
        )
    return token_id


def _advice(vocabulary: Vocabulary, flag: str, token: str) -> str:
    """Say what a user may have meant by a token that is not a special one."""
    if _AN_ID.fullmatch(token) and int(token) < vocabulary.size:
        meant = vocabulary.text_of(int(token))
        return f"{flag} takes a token's text, not its id. For the id {int(token)}, give {flag} {shlex.quote(meant)}"
    special = [repr(name) for name in vocabulary.special]
    return f"Its special tokens: {some(special) if special else 'none'}."
