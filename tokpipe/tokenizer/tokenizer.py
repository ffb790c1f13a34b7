"""The Tokenizer that users hold."""

import functools
import operator
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tokpipe.errors import InputError, UsageError, machine_errors
from tokpipe.log import log
from tokpipe.settings import StrPath
from tokpipe.settings.running import Destination
from tokpipe.settings.tokenizers import TokenizerChoice
from tokpipe.storage.locations import Location, location
from tokpipe.tokenizer.changes import notes_on_changes
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.errors import BadTokenizerError, RefusedByTiktokenError, UnknownPatternError, UnsupportedError
from tokpipe.tokenizer.file_names import TEKKEN_FILE
from tokpipe.tokenizer.kernel_engine import KernelEngine
from tokpipe.tokenizer.library_engine import LibraryEngine
from tokpipe.tokenizer.loading import (
    Stored,
    define,
    is_renumbered,
    only_in_configuration,
    otherwise_in_tekken,
    read_stored,
)
from tokpipe.tokenizer.locating import Located, locate, name_when_alone
from tokpipe.tokenizer.offsets import trimmed_spans
from tokpipe.tokenizer.training_record import find_record
from tokpipe.workers.sent_once import SentOnce

if TYPE_CHECKING:
    import pyarrow as pa
else:
    from tokpipe.text import lazy_arrow as pa  # so that a user's program can resolve the annotations too

_SMALL_RESULT = 1 << 20  # ids


class UnknownSplitError(UsageError):
    """A rank file can be loaded only with a split pattern, and none was given."""


class Tokenizer(SentOnce):
    """A tokenizer of any kind. Get one from `Tokenizer.load` or `tokpipe.train`. Threads can share it."""

    def __init__(self, stored: Stored, name: str) -> None:
        self._stored = stored
        self._engine = _make_engine(stored)
        self._vocabulary = self._engine.vocabulary
        self.name = name
        self.engine = self._engine.name  # only its name: `engine_of` gives the Engine
        self.fingerprint = self._engine.definition.fingerprint
        self.vocab_size = self._vocabulary.size
        self.eos_id = self._vocabulary.eos_id
        self.dtype = self._vocabulary.dtype

    @classmethod
    def load(cls, path: StrPath, *, split: str | None = None) -> "Tokenizer":
        """Load a tokenizer's file, compressed or not, its folder, or a Hugging Face model as `name[@revision]`.

        `split` is for a rank file that is not a well-known one: a pattern, or its name.
        """
        choice = TokenizerChoice.pick({"tokenizer": "" if path is None else path, "split": split})
        with machine_errors():
            located = locate(str(choice.tokenizer))
            try:
                stored = read_stored(located, choice.split)
                tokenizer = cls(stored, name_when_alone(located) if stored.configuration is None else located.name)
            except BadTokenizerError as error:
                raise _with_remedy(error, located.file, choice.split) from None
            _check_configuration(stored, engine_of(tokenizer), located)
            _warn_of_doubts(stored, engine_of(tokenizer), located)
        engine_of(tokenizer).training_record = functools.partial(find_record, located.file, tokenizer.fingerprint)
        return tokenizer

    def save(self, output: StrPath) -> None:
        """Write tokenizer.json and tokenizer_config.json; for SentencePiece, the model in place of the first."""
        from tokpipe.tokenizer.saving import save_to_folder  # with locks and leases, which only writing needs

        destination = Destination.pick({"output": output})
        save_to_folder(self._engine, location(destination.output))

    def encode(self, text: str, *, allow_special: bool = False) -> list[int]:
        """Return the ids of a text, with no BOS or EOS. A special token in the text is plain text unless allowed."""
        ids: list[int] = self._engine.encode_text(text, allow_special=allow_special).tolist()
        return ids

    def encode_with_offsets(self, text: str, *, allow_special: bool = False) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the ids that `encode` gives, and for each the `(start, end)` of the characters that it stems from."""
        try:
            tokens = self._engine.encode_with_offsets(text, allow_special=allow_special)
        except UnsupportedError as error:
            raise UsageError(f"{self.name} gives no offsets, as it needs {self.engine} for {error}.") from None
        return tokens.ids.tolist(), trimmed_spans(tokens, text, self._engine.definition)

    def encode_batch(self, texts: "Iterable[str] | pa.Array", *, allow_special: bool = False) -> "pa.Array":
        """Return an Arrow list of ids for each of some Python or Arrow strings. It runs on the calling thread."""
        from tokpipe.text.arrays import IdBuffer, as_arrays, id_lists, likely_id_count, slices

        buffer = IdBuffer(likely_id_count(texts), self.dtype)
        bounds = [np.zeros(1, np.int64)]
        for array in as_arrays(texts):
            for rows in slices(array):
                encoded = self._engine.encode(array[rows], allow_special=allow_special, out=buffer.room)
                bounds.append(encoded.bounds[1:] + buffer.size)
                buffer.add(encoded.ids)
        # A small result, of which a caller may keep many, is copied so as to free the buffer's spare room.
        ids = buffer.ids.copy() if buffer.size < _SMALL_RESULT else buffer.ids
        return id_lists(ids, np.concatenate(bounds))

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of some ids, with special tokens spelled out. Bytes that make no character become U+FFFD."""
        return self._engine.decode(self._known_ids(ids))

    def decode_batch(self, ids: "Iterable[Iterable[int]] | pa.Array") -> list[str]:
        """Return what `decode` does for each of some lists of ids, in Arrow, polars, NumPy or Python."""
        from tokpipe.tokenizer.id_lists import flat_id_lists

        texts: list[str] = []
        for flat, bounds, _ in flat_id_lists(ids):
            texts += self._engine.decode_batch(self._known_ids(flat), bounds)
        return texts

    def token_bytes(self, id: int) -> bytes:
        """Return the bytes that an id stands for, which need not be whole characters."""
        (known_id,) = self._known_ids([id])
        return self._vocabulary.entry_bytes.entry(known_id)

    def token_id(self, token: str) -> int | None:
        """Return the id of a special token, or of a text that is one entry of the vocabulary."""
        if not isinstance(token, str):
            raise UsageError(f"A token is given as a string, not as {type(token).__name__}.")
        return self._vocabulary.id_of(token)

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}: {self.vocab_size:,} entries>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self._stored, self.name)

    def __sent_as__(self) -> str:
        return f"{self.fingerprint} {self._vocabulary.bos_id} {self.name}"

    def __tokpipe_engine__(self) -> Engine:
        """Serve `engine_of`, as `__fspath__` serves `os.fspath`."""
        return self._engine

    def _known_ids(self, given: Any) -> NDArray[np.int64]:
        """Return a user's ids as an array, or refuse them if one stands for nothing."""
        ids = _as_id_array(given)
        offsets = self._vocabulary.entry_bytes.offsets
        unknown = (ids < 0) | (ids >= self.vocab_size)
        if not unknown.any():
            unknown = offsets[ids] == offsets[ids + 1]
        if unknown.any():
            raise UsageError(f"{self!r} has no id {ids[unknown.argmax()]}. Check that it made these ids.")
        return ids


def engine_of(tokenizer: Tokenizer) -> Engine:
    """Return a tokenizer's engine. It is for tokpipe's own use, and so is no public member of Tokenizer."""
    return tokenizer.__tokpipe_engine__()


def log_tokenizer(tokenizer: Tokenizer) -> None:
    """Log which tokenizer a run uses and what runs it, with any warnings about it."""
    engine = engine_of(tokenizer)
    reason = f", as the kernels do not implement {engine.unsupported}" if engine.unsupported else ""
    size = f"{tokenizer.vocab_size:,}"
    log.info("Tokenizer: %s, %s entries. Engine: %s%s", tokenizer.name, size, tokenizer.engine, reason)
    for note in (*engine.definition.notes, *notes_on_changes(engine)):
        log.warning("%s: %s", tokenizer.name, note, extra={"notice": True})


def distinct_names(tokenizers: Sequence[Tokenizer], taken: Sequence[str] = ()) -> list[str]:
    """Return the tokenizers' names. One that is shared, or is among those that are `taken`, is numbered."""
    names = [tokenizer.name for tokenizer in tokenizers]
    in_use = [*names, *taken]
    return [f"{name} ({number})" if in_use.count(name) > 1 else name for number, name in enumerate(names, 1)]


def load_all(given: Sequence[Any], split: str | None = None) -> list[Tokenizer]:
    """Load some paths, and pass Tokenizers through. Of several, `split` goes only to those that need one."""
    tokenizers = [_load_one(choice, split, is_alone=len(given) == 1) for choice in given]
    if split and not any(engine_of(tokenizer).definition.given_split for tokenizer in tokenizers):
        raise UsageError("--split is for rank files without a pattern, and none is given. Leave it out.")
    return tokenizers


def _load_one(choice: Any, split: str | None, is_alone: bool) -> Tokenizer:
    if isinstance(choice, Tokenizer):
        return choice
    if not isinstance(choice, str | os.PathLike):
        raise UsageError(f"A tokenizer must be a tokpipe.Tokenizer or a path, not {type(choice).__name__}.")
    try:
        tokenizer = Tokenizer.load(choice, split=split if is_alone else None)
    except UnknownSplitError:
        return Tokenizer.load(choice, split=split)
    if split and engine_of(tokenizer).definition.once_needed_split:
        return Tokenizer.load(choice, split=split)
    return tokenizer


def _make_engine(stored: Stored) -> Engine:
    definition = define(stored)
    if definition.load_library is None:
        return KernelEngine(definition)
    return LibraryEngine(definition, definition.load_library())


def _with_remedy(error: BadTokenizerError, file: Location, split: str | None) -> UsageError | InputError:
    """Return the error that tells a user what to do about a file that cannot be loaded."""
    if isinstance(error, UnknownPatternError):
        return UnknownSplitError(f"{file} {error}. Give --split with gpt2, cl100k, o200k or a pattern.")
    if isinstance(error, RefusedByTiktokenError) and split:
        return UsageError(f"--split {error}. Mend the pattern.")
    return InputError(f"{file} {error}. Check the file, or use another tokenizer.")


def _check_configuration(stored: Stored, engine: Engine, located: Located) -> None:
    """Refuse a tokenizer that transformers would run differently. Only warn if its file was named, not its folder."""
    file = located.file
    if is_renumbered(file, engine.definition):
        problem = (
            f"{file} has other ids than the language model that it came with, as transformers renumbers its pieces"
        )
        remedy = (
            "Use the model's tokenizer.json, or save one from transformers. For the file's own ids, name it itself."
        )
    elif extra := only_in_configuration(stored, engine.definition):
        problem = f"The configuration beside {file} has {extra}, which transformers would apply and the file lacks"
        remedy = "Save the tokenizer again from transformers, or name that file itself."
    else:
        return
    if not located.is_named:
        raise UsageError(f"{problem}. {remedy}")
    log.warning("%s. Using the file alone.", problem)


def _warn_of_doubts(stored: Stored, engine: Engine, located: Located) -> None:
    """Warn where the files leave open which ids are the right ones."""
    for warning in stored.warnings:
        log.warning("%s %s.", located.file, warning)
    if difference := otherwise_in_tekken(located, engine.definition):
        log.warning(
            "%s is used, but the %s beside it disagrees: it has %s. For Mistral's own ids, name that file itself.",
            located.file,
            TEKKEN_FILE,
            difference,
        )


def _as_id_array(given: Any) -> NDArray[np.int64]:
    refusal = "Ids must be a flat sequence of whole numbers within the vocabulary."
    try:
        ids = _from_array(given)
        if ids is None:
            ids = np.array(list(map(operator.index, given)), np.int64)
    except (TypeError, OverflowError):
        raise UsageError(refusal) from None
    if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
        raise UsageError(refusal)
    return ids.astype(np.int64)


def _from_array(given: Any) -> NDArray[Any] | None:
    """Return the ids in a NumPy or an Arrow array, or None if they are given in anything else."""
    if isinstance(given, list):  # known without importing Arrow
        return None
    if isinstance(given, pa.ListScalar):
        given = given.values
    return np.asarray(given) if isinstance(given, np.ndarray | pa.Array) else None
