"""The Tokenizer that users hold."""

import functools
import json
import operator
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tokpipe.errors import InputError, UsageError, machine_errors
from tokpipe.log import log, some
from tokpipe.settings import StrPath
from tokpipe.settings.verbs import Destination, TokenizerChoice
from tokpipe.storage.locations import Location, full_path, location
from tokpipe.storage.output import Output
from tokpipe.text.arrays import IdBuffer, as_arrays, buffers, id_lists, likely_ids, one_text, slices
from tokpipe.tokenizer.engine import Engine
from tokpipe.tokenizer.formats import hugging_face, hugging_face_writer
from tokpipe.tokenizer.formats.ranks import NeedsSplitError
from tokpipe.tokenizer.libraries import encode_with
from tokpipe.tokenizer.loading import CONFIG, SAVED, Stored, define, locate, read_stored
from tokpipe.tokenizer.model import BadTokenizerError, known_eos

if TYPE_CHECKING:
    from tokpipe.tokenizer.models.bpe.encoder import Encoder

KERNELS = "tokpipe kernels"
SMALL_RESULT = 1 << 22  # ids


class UnknownSplitError(UsageError):
    pass


class Tokenizer:
    """A tokenizer of any kind. Get one from `Tokenizer.load` or `tokpipe.train`. Threads can share it."""

    def __init__(self, stored: Stored, name: str) -> None:
        self._stored = stored
        self._definition = definition = define(stored)
        self._library = definition.library() if definition.library else None
        self._spellings = definition.spellings.as_arrow()
        named = filter(None, (stored.eos, definition.eos, known_eos(definition.special)))
        self._eos = next(named, None)
        self._bos = stored.bos or definition.bos
        self._is_lossless = bool(definition.model and definition.model.is_lossless)
        self.name = name
        self.engine = self._library.name if self._library else KERNELS
        self.fingerprint = definition.fingerprint
        self.vocab_size = len(self._spellings)
        self.eos_id = None if self._eos is None else self.token_id(self._eos)
        self.dtype = np.dtype(np.uint16 if self.vocab_size <= 1 << 16 else np.uint32)

    @classmethod
    def load(cls, path: StrPath, *, split: str | None = None) -> "Tokenizer":
        """Load a tokenizer's file, compressed or not, its folder, or a Hugging Face model as `name[@revision]`.

        `split` is for a rank file that is not a well-known one: a pattern, or its name.
        """
        choice = TokenizerChoice.pick({"tokenizer": "" if path is None else path, "split": split})
        with machine_errors():
            file, name = locate(str(choice.tokenizer))
            try:
                tokenizer = cls(read_stored(file, choice.split), name)
            except NeedsSplitError as error:
                raise UnknownSplitError(
                    f"{file} {error}. Give --split with gpt2, cl100k, o200k or a pattern."
                ) from None
            except BadTokenizerError as error:
                if choice.split and "refused by tiktoken" in str(error):
                    raise UsageError(f"--split {error}. Mend the pattern.") from None
                raise InputError(f"{file} {error}. Check the file, or use another tokenizer.") from None
        if extra := tokenizer._configured_beyond_the_file():
            problem = f"The configuration beside {file} has {extra}, which transformers would apply and the file lacks"
            if str(file) != full_path(location(str(choice.tokenizer))):
                raise UsageError(f"{problem}. Save the tokenizer again from transformers, or name that file itself.")
            log.warning("%s. Using the file alone.", problem)
        return tokenizer

    def save(self, output: StrPath) -> None:
        """Write tokenizer.json and tokenizer_config.json; for SentencePiece, the model in place of the first."""
        folder = Output(location(Destination.pick({"output": output}).output))
        files = self._portable_files()
        with machine_errors():
            folder.refuse_foreign(files)
            with folder.locked():
                if not all(same_content(folder.root / name, content) for name, content in files.items()):
                    # training.json describes the tokenizer that was there.
                    folder.remove({"training.json", *SAVED} - files.keys())
                folder.write(files)

    def encode(self, text: str, *, allow_special: bool = False) -> list[int]:
        """The ids of a text, with no BOS or EOS. A special token in the text is plain text unless allowed."""
        ids: list[int] = self._encode(one_text(text), allow_special)[0].tolist()
        return ids

    def encode_batch(self, texts: Iterable[str] | pa.Array, *, allow_special: bool = False) -> pa.Array:
        """An Arrow list of ids for each of some Python or Arrow strings. It runs on the calling thread."""
        found, bounds = IdBuffer(likely_ids(texts), self.dtype), [np.zeros(1, np.int64)]
        for array in as_arrays(texts):
            for rows in slices(array):
                ids, ends = self._encode(array[rows], allow_special, out=found.room)
                bounds.append(ends[1:] + found.size)
                found.add(ids)
        # A small result, of which a caller may keep many, gives its spare room back.
        return id_lists(found.ids.copy() if found.size < SMALL_RESULT else found.ids, np.concatenate(bounds))

    def decode(self, ids: Iterable[int]) -> str:
        """The text of some ids, with special tokens spelled out. Bytes that make no character become U+FFFD."""
        if self._library and not self._definition.model:
            return self._library.decode(self._checked(ids).tolist())
        spelled = self._spell(ids)
        try:
            return spelled.decode(errors="surrogatepass")
        except UnicodeDecodeError:
            return spelled.decode(errors="replace")

    def token_bytes(self, id: int) -> bytes:
        return self._spell([id])

    def token_id(self, token: str) -> int | None:
        """The id of a special token, or of a text that is one entry of the vocabulary."""
        if not isinstance(token, str):
            raise UsageError(f"A token is given as a string, not as {type(token).__name__}.")
        if token in self._definition.special:
            return self._definition.special[token]
        # From the end, as SentencePiece lists its fallback for a byte before the piece that spells the same.
        found = np.flatnonzero(pc.equal(self._spellings, token.encode(errors="surrogatepass")))
        return int(found[-1]) if token and len(found) else None

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}: {self.vocab_size:,} entries>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self._stored, self.name)

    def __tokpipe_engine__(self) -> Engine:
        return self._engine

    @functools.cached_property
    def _engine(self) -> Engine:
        return Engine(self)

    # The rest is for tokpipe's own use.

    @property
    def _shared_as(self) -> str:
        """A cluster sends it once under this name."""
        return f"{self.fingerprint} {self.name}"

    def _configured_beyond_the_file(self) -> str:
        stored, model = self._stored, self._definition.model
        lacking = [
            repr(token)
            for token in stored.added
            if self.token_id(token.replace("▁", " ")) is None and self.token_id(token) is None
        ]
        if lacking:
            return f"added tokens ({some(lacking, 3)})"
        return "add_prefix_space" if stored.prefix_space and model and not model.prefix_space else ""

    def _files(self) -> dict[str, bytes]:
        """The tokenizer as it was given. The file that makes a folder look finished comes last."""
        return self._config(hugging_face.FILE in self._definition.files) | self._definition.files

    def _hugging_face_files(self) -> dict[str, bytes]:
        model = self._definition.model
        if hugging_face.FILE in self._definition.files or model is None:
            return self._files()
        from tokpipe.tokenizer.models.bpe.encoder import merge_list

        return self._config(True) | {hugging_face.FILE: hugging_face_writer.write(model, merge_list(model))}

    def _portable_files(self) -> dict[str, bytes]:
        try:
            return self._hugging_face_files()
        except BadTokenizerError:
            return self._files()

    def _config(self, for_transformers: bool) -> dict[str, bytes]:
        # Under any other class name, transformers puts that class's split rule in place of the file's.
        fixed = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
        config = (fixed if for_transformers else {}) | ({"eos_token": self._eos} if self.eos_id is not None else {})
        config |= {"bos_token": self._bos, "add_bos_token": True} if self._bos else {}
        return {CONFIG: json.dumps(config, indent=2).encode() + b"\n"}

    def _introduce(self) -> None:
        definition = self._definition
        why = f", as the kernels do not implement {definition.lacking}" if definition.lacking else ""
        log.info("Tokenizer: %s, %s entries. Engine: %s%s", self.name, f"{self.vocab_size:,}", self.engine, why)
        for note in definition.notes:
            log.warning("%s: %s", self.name, note, extra={"notice": True})

    def _encode(
        self,
        texts: pa.Array,
        allow_special: bool = False,
        bos: int | None = None,
        eos: int | None = None,
        out: NDArray[Any] | None = None,
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        if not isinstance(allow_special, bool):
            raise UsageError(f"allow_special must be True or False, not {allow_special!r}.")
        if self._library:
            ends = [] if bos is None else [bos], [] if eos is None else [eos]
            return encode_with(self._library, texts, allow_special, ends, self.dtype)
        return self._encoder.encode(texts, allow_special, bos, eos, out)

    def _load_kernels(self, allow_special: bool = False) -> None:
        """Call before workers are forked, so that they start ready."""
        self.encode("" if self._library else "e\u0301", allow_special=allow_special)

    @functools.cached_property
    def _encoder(self) -> "Encoder":
        from tokpipe.tokenizer.models.bpe.encoder import Encoder  # loads Numba, which only encoding needs

        assert self._definition.model
        return Encoder(self._definition.model, self.dtype)

    def _spell(self, ids: Any) -> bytes:
        return buffers(self._spellings.take(self._checked(ids)))[0].tobytes()

    def _checked(self, ids: Any) -> NDArray[np.int64]:
        ids = ids.values if isinstance(ids, pa.ListScalar) else ids
        try:
            listed = isinstance(ids, np.ndarray | pa.Array)
            numbers = np.asarray(ids) if listed else np.array(list(map(operator.index, ids)), np.int64)
            if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
                raise TypeError
        except (TypeError, OverflowError):
            raise UsageError("Ids must be a flat sequence of whole numbers within the vocabulary.") from None
        numbers, offsets = numbers.astype(np.int64), self._definition.spellings.offsets
        unknown = (numbers < 0) | (numbers >= self.vocab_size)
        if not unknown.any():
            unknown = offsets[numbers] == offsets[numbers + 1]
        if unknown.any():
            raise UsageError(f"{self!r} has no id {numbers[unknown.argmax()]}. Check that it made these ids.")
        return numbers


def engine_of(tokenizer: Tokenizer) -> Engine:
    return tokenizer.__tokpipe_engine__()


def log_tokenizer(tokenizer: Tokenizer) -> None:
    tokenizer._introduce()


def load_all(given: Sequence[Any], split: str | None = None) -> list[Tokenizer]:
    """Of several tokenizers, `split` goes to those that need one."""

    def load(one: Any) -> Tokenizer:
        if isinstance(one, Tokenizer):
            return one
        if not isinstance(one, str | os.PathLike):
            raise UsageError(f"A tokenizer must be a tokpipe.Tokenizer or a path, not {type(one).__name__}.")
        try:
            return Tokenizer.load(one, split=split if len(given) == 1 else None)
        except UnknownSplitError:
            return Tokenizer.load(one, split=split)

    tokenizers = list(map(load, given))
    if split and not any(tokenizer._stored.split for tokenizer in tokenizers):
        raise UsageError("--split is for rank files without a pattern, and none is given. Leave it out.")
    return tokenizers


def same_content(path: Location, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
