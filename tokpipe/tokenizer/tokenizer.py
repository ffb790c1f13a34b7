"""The Tokenizer that users hold."""

import functools
import hashlib
import json
import operator
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokpipe.errors import InputError, UsageError, machine_errors
from tokpipe.runtime.compression import SUFFIXES, DamagedError, inflate
from tokpipe.runtime.output import Output
from tokpipe.settings import StrPath
from tokpipe.settings.fields import GB, format_size
from tokpipe.settings.verbs import Destination
from tokpipe.tokenizer import hugging_face
from tokpipe.tokenizer.arrays import as_arrays, buffers, id_lists, slices
from tokpipe.tokenizer.model import BadTokenizerError, Model

if TYPE_CHECKING:
    from tokpipe.tokenizer.encoder import Encoder

FILE, CONFIG = "tokenizer.json", "tokenizer_config.json"
LARGEST_FILE = GB
_EOS = re.compile(r"</s>|(<\|?|\[)?(eos|eod|end[_▁]?of[_▁]?(text|sentence|document))(\|?>|\])?", re.IGNORECASE)


class Tokenizer:
    """A byte-level BPE tokenizer. Get one from `Tokenizer.load` or `tokpipe.train`. Threads can share it."""

    def __init__(self, content: bytes, name: str, eos: str | None = None) -> None:
        self._content = content
        self._model: Model = hugging_face.read(content)
        self._special = {token.text: token.id for token in self._model.added if token.special}
        self._eos = eos if eos is not None else known_eos(self._special)
        self.name = name
        self.fingerprint = hashlib.sha256(content).hexdigest()
        self.vocab_size = len(self._model.offsets) - 1
        self.eos_id = None if self._eos is None else self.token_id(self._eos)
        self.dtype = np.dtype(np.uint16 if self.vocab_size <= 1 << 16 else np.uint32)

    @classmethod
    def load(cls, path: StrPath) -> "Tokenizer":
        """Load a tokenizer.json, compressed or not, or a folder that holds one."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"A tokenizer is named by a path, not by {type(path).__name__}.")
        given = Path(os.path.abspath(os.path.expanduser(path)))
        file = given / FILE if given.is_dir() else given
        if not file.is_file():
            raise UsageError(f"There is no tokenizer at {os.fspath(path)}. Give a {FILE} or the folder that holds one.")
        stem = file.stem if file.name.lower().endswith(SUFFIXES) else file.name
        name = file.parent.name if stem == FILE else stem.removesuffix(".json").removesuffix(".tokenizer")
        try:
            with machine_errors():
                eos = _configured_eos(file.with_name(CONFIG)) if stem == FILE else None
                return cls(_read(file), os.fsencode(name).decode(errors="replace") or "tokenizer", eos)
        except DamagedError as error:
            raise InputError(f"{file} {error}") from None
        except BadTokenizerError as error:
            raise InputError(f"{file} {error}. Check the file, or use another tokenizer.") from None

    def save(self, folder: StrPath) -> None:
        """Write tokenizer.json and tokenizer_config.json, which Hugging Face loads as they are."""
        output = Output(Path(Destination(output=folder).output))  # type: ignore[arg-type]
        with machine_errors():
            output.refuse_foreign(self._files())
            with output.locked():
                if not same_content(output.root / FILE, self._content):
                    output.remove(["training.json"])  # it describes the tokenizer that was there
                output.write(self._files())

    def encode(self, text: str, *, allow_special: bool = False) -> list[int]:
        """The ids of a text, with no BOS or EOS. A special token in the text is plain text unless allowed."""
        ids: list[int] = self._encode(next(as_arrays([text])), allow_special)[0].tolist()
        return ids

    def encode_batch(self, texts: Iterable[str] | pa.Array, *, allow_special: bool = False) -> pa.Array:
        """An Arrow list of ids for each of some Python or Arrow strings. It runs on the calling thread."""
        ids, bounds, size = np.empty(0, self.dtype), [np.zeros(1, np.int64)], 0
        for array in as_arrays(texts):
            for rows in slices(array):
                more, ends = self._encode(array[rows], allow_special)
                if size + len(more) > len(ids):
                    ids = _regrown(ids, size, 4 * (size + len(more)))
                ids[size : size + len(more)] = more
                bounds.append(ends[1:] + size)
                size += len(more)
        return id_lists(ids[:size], np.concatenate(bounds))

    def decode(self, ids: Iterable[int]) -> str:
        """The text of some ids. Bytes that make no character become U+FFFD."""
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
        if token in self._special:
            return self._special[token]
        found = self._spellings.index(pa.scalar(token.encode(errors="surrogatepass"), pa.large_binary())).as_py()
        return found if token and found >= 0 else None

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}: {self.vocab_size:,} entries>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self._content, self.name, self._eos)

    # The rest is for tokpipe's own use.

    def _files(self) -> dict[str, bytes]:
        # Under any other class name, transformers puts that class's split rule in place of the file's.
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
        config |= {"eos_token": self._eos} if self.eos_id is not None else {}
        return {CONFIG: json.dumps(config, indent=2).encode() + b"\n", FILE: self._content}

    def _encode(
        self, texts: pa.Array, allow_special: bool = False, bos: int | None = None, eos: int | None = None
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        if not isinstance(allow_special, bool):
            raise UsageError(f"allow_special must be True or False, not {allow_special!r}.")
        return self._encoder.encode(texts, allow_special, bos, eos)

    def _load_kernels(self, allow_special: bool = False) -> None:
        """Call before workers are forked, so that they start ready."""
        self.encode("", allow_special=allow_special)

    @functools.cached_property
    def _encoder(self) -> "Encoder":
        from tokpipe.tokenizer.encoder import Encoder  # loads Numba, which only encoding needs

        return Encoder(self._model, self.dtype)

    @functools.cached_property
    def _spellings(self) -> pa.Array:
        parts = [None, pa.py_buffer(self._model.offsets), pa.py_buffer(self._model.spellings)]
        return pa.Array.from_buffers(pa.large_binary(), self.vocab_size, parts)

    def _spell(self, ids: Any) -> bytes:
        ids = ids.values if isinstance(ids, pa.ListScalar) else ids
        try:
            listed = isinstance(ids, np.ndarray | pa.Array)
            numbers = np.asarray(ids) if listed else np.array(list(map(operator.index, ids)), np.int64)
            if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
                raise TypeError
        except (TypeError, OverflowError):
            raise UsageError("Ids must be a flat sequence of whole numbers within the vocabulary.") from None
        numbers = numbers.astype(np.int64)
        unknown = (numbers < 0) | (numbers >= self.vocab_size)
        if not unknown.any():
            spelled, offsets = buffers(self._spellings.take(numbers))
            unknown = np.diff(offsets) == 0
        if unknown.any():
            raise UsageError(f"{self!r} has no id {numbers[unknown.argmax()]}. Check that it made these ids.")
        return spelled.tobytes()


def known_eos(special: Iterable[str]) -> str | None:
    return next(filter(_EOS.fullmatch, special), None)


def same_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _regrown(ids: NDArray[Any], used: int, size: int) -> NDArray[Any]:
    larger = np.empty(size, ids.dtype)  # pages that are never written cost nothing
    larger[:used] = ids[:used]
    return larger


def _read(file: Path) -> bytes:
    content = bytearray()
    with open(file, "rb") as stored:
        for piece in inflate(stored.read, file.name):
            content += piece
            if len(content) > LARGEST_FILE:
                raise BadTokenizerError(f"is larger than the limit of {format_size(LARGEST_FILE)}")
    return bytes(content).removeprefix(b"\xef\xbb\xbf")


def _configured_eos(config: Path) -> str | None:
    try:
        eos = json.loads(config.read_bytes()).get("eos_token")
    except FileNotFoundError:
        return None
    except (ValueError, AttributeError):
        raise InputError(f"{config} is not a JSON object. Mend or remove it.") from None
    eos = eos.get("content") if isinstance(eos, dict) else eos
    return eos if isinstance(eos, str) else None
