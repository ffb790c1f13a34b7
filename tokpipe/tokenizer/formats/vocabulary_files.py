"""The files of a bare vocabulary: vocab.json with merges.txt, and BERT's vocab.txt."""

import re

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import BPE_VOCABULARY
from tokpipe.tokenizer.formats.detection import is_rank_file
from tokpipe.tokenizer.formats.parsing import parse_json
from tokpipe.tokenizer.formats.shapes import expect
from tokpipe.tokenizer.models.bpe.merge_list import HEADER
from tokpipe.tokenizer.pretokenize.separators import WHITE_SPACE
from tokpipe.tokenizer.vocabulary import list_by_id

_WHOLE_TOKENIZER_KEY = re.compile(rb'"(model|config)"\s*:\s*\{')  # in a vocabulary, a number would follow


def is_whole_tokenizer(content: bytes) -> bool:
    """Return whether a file that is named as a bare vocabulary is a rank file, a tokenizer.json or a tekken file."""
    return is_rank_file(content) or _WHOLE_TOKENIZER_KEY.search(content) is not None


def read_vocab_json(content: bytes) -> dict[str, int]:
    """Return the ids by name."""
    vocab: dict[str, int] = parse_json(content)
    expect(vocab, dict, "its content")
    list_by_id(list(vocab), list(vocab.values()), unused="", may_share=True)  # which checks the ids
    return vocab


def read_merges_txt(content: bytes, vocab: dict[str, int]) -> list[list[str]]:
    """Return the pair of names on each line. Blank lines and headers are passed over."""
    merges = []
    for number, line in enumerate(_lines(content), 1):
        if not line or line.startswith(HEADER):
            continue
        pair = line.split(" ")
        if len(pair) != 2:
            raise BadTokenizerError(f"has {line[:40]!r} in line {number:,}, where two tokens and a space are expected")
        for name in (*pair, "".join(pair)):
            if name not in vocab:
                raise BadTokenizerError(f"needs {name!r} in line {number:,}, which {BPE_VOCABULARY} lacks")
        merges.append(pair)
    return merges


def read_vocab_txt(content: bytes) -> dict[str, int]:
    """Return the ids by name, which are the numbers of the lines. A name that is listed twice gives its last."""
    return {name: entry_id for entry_id, name in enumerate(_lines(content))}


def _lines(content: bytes) -> list[str]:
    """Return the lines without white space at their ends, up to the last that is not blank."""
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadTokenizerError(f"is not UTF-8 in line {line:,}") from None
    line_end = "\n" if "\n" in text else "\r"  # and no other, since an entry may hold U+2028 and the like
    return [line.rstrip(WHITE_SPACE) for line in text.rstrip(" \t\r\n").split(line_end)]
