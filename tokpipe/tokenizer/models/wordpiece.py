"""WordPiece, BERT's model."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from tokpipe.kernels.buffers import padded
from tokpipe.kernels.text.trie import make_trie
from tokpipe.kernels.word_encode.tokens import Tokens
from tokpipe.kernels.word_encode.wordpiece import WordPieceTables, encode_wordpiece
from tokpipe.tokenizer.definition import Stages
from tokpipe.tokenizer.errors import BadTokenizerError, UnsupportedError
from tokpipe.tokenizer.formats.tokenizer_json import TokenizerJson
from tokpipe.tokenizer.models.word_stages import stages_around
from tokpipe.tokenizer.models.words import WordKernel, WordModel, without_ids
from tokpipe.tokenizer.stretches import Stretches
from tokpipe.tokenizer.vocabulary import EntryBytes

_ANY_LENGTH = 1 << 62


@dataclass(frozen=True, eq=False)
class WordPiece(WordModel):
    """Takes the longest entry from the left, again and again."""

    description = "the model WordPiece"

    entry_bytes: EntryBytes
    vocab: dict[str, int]
    prefix: str  # of the entries that go on with a word
    unknown_id: int
    longest_word: int  # in characters. A longer one is unknown

    def make_kernel(self) -> WordKernel:
        trie = make_trie(self.vocab, self.vocab.values())
        tables = WordPieceTables(trie, padded(self.prefix.encode()), self.unknown_id, self.longest_word)

        def encode(words: Stretches, out: Tokens) -> int:
            encode_wordpiece(words.for_kernels(), tables, out)
            return 0

        return encode

    @property
    def continuation_prefix(self) -> str:
        return self.prefix

    def without(self, ids: Collection[int]) -> "WordPiece":
        return replace(self, vocab=without_ids(self.vocab, ids))


def read_wordpiece(file: TokenizerJson) -> Stages:
    """Return the stages of a WordPiece tokenizer, or raise UnsupportedError."""
    if file.unknown_id is None:
        raise UnsupportedError("WordPiece without an unknown token")
    longest_word = file.model["max_input_chars_per_word"]
    prefix = file.model["continuing_subword_prefix"]
    if type(longest_word) is not int or longest_word < 0:
        raise BadTokenizerError("has a max_input_chars_per_word that is not a whole number")
    str.encode(prefix)  # refuses what is no text
    model = WordPiece(file.entry_bytes(), file.vocab, prefix, file.unknown_id, min(longest_word, _ANY_LENGTH))
    return stages_around(model, file)
