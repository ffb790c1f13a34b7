"""The other stages of a tokenizer.json whose model works on characters."""

from tokpipe.kernels.text.trie import MOST_CHARACTERS
from tokpipe.tokenizer.decode.steps import StepDecoder
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.tokenizer_json import Json, TokenizerJson
from tokpipe.tokenizer.models.words import WordModel
from tokpipe.tokenizer.normalize.base import Normalizers
from tokpipe.tokenizer.normalize.characters import BlankMarker
from tokpipe.tokenizer.normalize.reading import read_normalizers
from tokpipe.tokenizer.pretokenize.chain import Chain
from tokpipe.tokenizer.pretokenize.reading import read_steps
from tokpipe.tokenizer.pretokenize.steps import Step
from tokpipe.tokenizer.vocabulary import EntryBytes


def stages_around(model: WordModel, file: TokenizerJson) -> Stages:
    """Return a file's stages, with a model that was read from it. Raise UnsupportedError if the kernels lack one."""
    check_size(model.entry_bytes)
    normalizers = read_normalizers(file)
    added = file.added_for_kernels(Normalizers(tuple(normalizers)).normalize_string)
    steps: list[Step] = [*normalizers]
    for listed in file.steps("pre_tokenizer"):
        if not _does_nothing(listed, steps):
            steps += read_steps(listed)
    # The chain runs most steps only for text that it has not seen. So it takes the normalizer's too, if it can.
    normalizer = Normalizers(tuple(normalizers) if any(token.normalized for token in added) else ())
    names = list(file.names)
    for token in added:
        if token.normalized:  # the library decodes what it matches
            names[token.id] = normalizer.normalize_string(token.text)
    decoder = StepDecoder.from_json(file, names)
    return Stages(added, normalizer, Chain(steps[len(normalizer.steps) :]), model, decoder)


def check_size(entry_bytes: EntryBytes) -> None:
    """Refuse a vocabulary that a trie cannot hold."""
    if len(entry_bytes.data) > MOST_CHARACTERS:
        raise BadTokenizerError(f"has entries of more than the limit of {MOST_CHARACTERS:,} bytes in all")


def _does_nothing(listed: Json, earlier: list[Step]) -> bool:
    """Return whether a step splits at blanks just after they have all been replaced, as Gemma's does."""
    follows_marker = bool(earlier) and isinstance(earlier[-1], BlankMarker) and earlier[-1].mark != " "
    return follows_marker and listed.get("pattern") == {"String": " "} and listed.get("invert") is False
