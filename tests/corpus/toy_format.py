"""A format for the tests, in which each line after the magic bytes is a document in hexadecimal."""

from tokpipe.corpus.chunks import BadRecordError, Document
from tokpipe.corpus.formats.reader import Reader
from tokpipe.corpus.formats.text import TEXT, LineFramer
from tokpipe.corpus.streams.opening import open_text
from tokpipe.corpus.streams.spans import read_from_start

MAGIC = b"#hex\n"


class HexFramer(LineFramer):
    def parse_all(self, chunk):
        return None

    def parse_one(self, chunk, index):
        try:
            return Document(bytes.fromhex(chunk.decode_record(index)).decode())
        except ValueError:
            raise BadRecordError("it is not hexadecimal") from None


def read(opened):
    text = open_text(opened)
    text.stream.skip(len(MAGIC))
    return read_from_start(opened, text.stream, HexFramer(), first_position=2)


HEX = Reader(read, TEXT.load_kernels)
