"""The table of formats. Each has a module here, and its name in FORMAT_SETTINGS of settings/exporting.py."""

from tokpipe.exports.formats.base import Format
from tokpipe.exports.formats.datatrove import Datatrove
from tokpipe.exports.formats.hf import HuggingFace
from tokpipe.exports.formats.llmc import LlmC
from tokpipe.exports.formats.megatron import Megatron
from tokpipe.exports.formats.nanogpt import NanoGpt
from tokpipe.exports.formats.olmo import Olmo
from tokpipe.exports.formats.packed import Packed

FORMATS: dict[str, type[Format]] = {
    "megatron": Megatron,
    "nanogpt": NanoGpt,
    "llmc": LlmC,
    "datatrove": Datatrove,
    "olmo": Olmo,
    "packed": Packed,
    "hf": HuggingFace,
}
