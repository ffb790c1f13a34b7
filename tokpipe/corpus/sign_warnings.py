"""The warnings that a finished pass gives for its signs. Each names the flag that mends what it found."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from tokpipe.corpus import signs
from tokpipe.corpus.formats.table import is_named_compressed
from tokpipe.corpus.listing import Source
from tokpipe.corpus.path_labels import are_languages, path_advice
from tokpipe.corpus.signs import Sign
from tokpipe.log import counted, some
from tokpipe.settings import Corpus

_DOCUMENTS_PER_SPECIAL_TOKEN = 100  # where they are rarer, the text only mentions them
_MOST_PATHS = 2000  # in which a rule for the language is looked for
_FEW_FILES = 50
_CORPUS_NAME = re.compile(r"(.*[-_])?(train|valid|corpus|data|shard)([-_\d]|$)")

_WARNINGS = {
    signs.NUMBERED_LINES: "The lines of {source} start with a number and a tab, which become text. To read the "
    "text's column alone, give --no-header --no-quotes --text-field {detail}",
    signs.MARKUP: "{source} is read as plain text, so its headers and tags become text too. For a document per record, "
    "give --input-format {detail}",
    signs.UNKNOWN_FORMAT: "The name of {source} tells no format, so it is read as plain text, with any markup. "
    "Give --input-format to say what it is, or --text-unit line if each line is a document.",
    signs.ESCAPED_LINE_BREAKS: "The documents of {source} have a backslash and an n where line breaks would be. "
    "To turn those into line breaks, give --unescape",
    signs.SWALLOWED_ROWS: "In {source}, a quote on line {detail} joins several lines that look like rows into one. "
    "If quotes are plain text in this file, give --no-quotes",
    signs.MEMBERS_PASSED_OVER: "Most of {source} is passed over, as the names tell no format: {detail}. "
    "To read those too, give --input-format.",
    signs.TWIN_MEMBERS: "{source} holds both {detail}, so their documents may be read twice. Leave one out with "
    "--exclude.",
    signs.HELD_OUT_MEMBERS: "{detail}",
}
_OTHER_TEMPLATE = "Give --chat-template with one that writes them, or leave those conversations out."
_EXAMPLE_WARNINGS = {
    signs.MESSAGES_LEFT_OUT: "The chat template leaves messages out of {examples}, as in {source}. " + _OTHER_TEMPLATE,
    signs.TOOLS_LEFT_OUT: "The chat template leaves the tools out of {examples}, as in {source}. " + _OTHER_TEMPLATE,
    signs.CALLS_LEFT_OUT: "The chat template leaves tool calls out of {examples}, as in {source}. " + _OTHER_TEMPLATE,
    signs.REASONING_LEFT_OUT: "The chat template leaves the last turn's reasoning out of {examples}, as in {source}. "
    "To train on that, give --chat-template with one that writes it.",
    signs.UNENDED_CALL: "In {examples}, as in {source}, the chat template ends a tool call's turn with no special "
    "token, so a model will not learn to stop there. Give --chat-template with one that does.",
    signs.ARGUMENTS_QUOTED: "In {examples}, as in {source}, a tool call's arguments are JSON in a string, and the chat "
    "template puts that in quotes again. Store the arguments as objects.",
    signs.INPUT_LEFT_OUT: "The field 'input' of {examples}, as in {source}, is in no prompt. To add it, give "
    "--prompt-field instruction --prompt-field input",
    signs.EMPTY_PROMPT: "The prompt of {examples} is empty, as in {source}. Check --prompt-field.",
    signs.SYSTEM_LEFT_OUT: "The field 'system' of {examples}, as in {source}, is in no prompt. To add it, name it in "
    "a first --prompt-field, or give --chat-template.",
    signs.SPELLED_IN_MESSAGE: "Special tokens are spelled out in {messages}, as in {source}, and they stay ordinary "
    "text. To encode them as their ids, give --allow-special.",
}
# A file that has one of these signs is no list of plain lines or paragraphs.
_EXPLAIN_A_LONG_DOCUMENT = (signs.NUMBERED_LINES, signs.MARKUP, signs.UNKNOWN_FORMAT)


def text_warnings(found: Mapping[str, Sign], documents: int, sources: Sequence[Source]) -> Iterator[str]:
    """Yield the warnings about what became the text of so many documents."""
    for kind, warning in _WARNINGS.items():
        if kind in found:
            yield warning.format(source=found[kind].source, detail=found[kind].detail)
    yield from example_warnings(found, documents)
    spelled = found.get(signs.SPECIAL_TOKENS)
    if spelled and (signs.MANY_SPECIAL_TOKENS in found or spelled.times * _DOCUMENTS_PER_SPECIAL_TOKEN >= documents):
        yield _special_tokens_warning(spelled.times, found.get(signs.MANY_SPECIAL_TOKENS, spelled))
    elif long_document := _long_document(found, documents, sources):
        yield (
            f"{long_document.source} is read as one document. If it holds many, give --text-unit paragraph, "
            "--text-unit line or --separator; if not, --text-unit file says so."
        )


def example_warnings(found: Mapping[str, Sign], examples: int) -> Iterator[str]:
    """Yield the warnings about so many conversations or pairs."""
    for kind in sorted(found):
        if kind.startswith(signs.LACKS_PROMPT_FIELD) and found[kind].times >= examples:
            field = kind.removeprefix(signs.LACKS_PROMPT_FIELD)
            yield f"No record has a value in the field {field!r}, so it is in no prompt. Check --prompt-field."
    for kind, warning in _EXAMPLE_WARNINGS.items():
        if sign := found.get(kind):
            times = {"examples": counted(sign.times, "example"), "messages": counted(sign.times, "message")}
            yield warning.format(source=sign.source, **times)


def _special_tokens_warning(times: int, example: Sign) -> str:
    separator = shlex.quote(example.detail.replace("\n", r"\n"))
    return (
        f"The text spells out {counted(times, 'special token')}, such as {example.detail.strip()} in "
        f"{example.source}, and they stay ordinary text. If they end the documents of a plain text file, give "
        f"--separator {separator}; to encode them as their ids, give --allow-special to encode and count."
    )


def _long_document(found: Mapping[str, Sign], documents: int, sources: Sequence[Source]) -> Sign | None:
    """Return the sign of a file that surely holds many documents. A folder of books has none."""
    if any(kind in found for kind in _EXPLAIN_A_LONG_DOCUMENT):
        return None
    if signs.HUGE_DOCUMENT in found:
        return found[signs.HUGE_DOCUMENT]
    sign = found.get(signs.MANY_LINES)
    if sign is None or documents == 1:
        return sign
    stems = {os.path.basename(source.name).partition(".")[0] for source in sources[:_MOST_PATHS]}
    is_few = documents <= _FEW_FILES
    is_named_as_a_corpus = is_named_compressed(sign.source) or any(map(_CORPUS_NAME.match, stems))
    return sign if (is_few and is_named_as_a_corpus) or are_languages(stems) else None


def label_warnings(
    found: Mapping[str, Sign], unlabelled: int, documents: int, sources: Sequence[Source], corpus: Corpus
) -> Iterator[str]:
    """Yield the warnings about the languages of some documents, of which so many have none in their fields."""
    if corpus.lang_map and signs.RENAMED not in found:
        old_labels = some([repr(old) for old, _ in corpus.lang_map])
        yield f"--lang-map changed nothing, as no document has the label {old_labels}. Check the labels."
    if corpus.lang and (sign := found.get(signs.REPLACED_LABELS)):
        yield (
            f"--lang labels every document {corpus.lang!r}, whatever the field {sign.detail!r} of {sign.source} says. "
            f"To measure one language, give report --only-lang {shlex.quote(corpus.lang)} instead; to label only "
            f"the documents that have none, add --lang-field {shlex.quote(sign.detail)}"
        )
    if not unlabelled or corpus.lang or corpus.lang_from_path or corpus.lang_field:
        return
    if sign := found.get(signs.LABEL_LIKE_FIELD):
        yield (
            f"The documents of {sign.source} have no language label, but the field {sign.detail!r} looks like one. "
            f"To use it, give --lang-field {shlex.quote(sign.detail)}"
        )
    elif unlabelled >= documents and not corpus.detect_lang and (advice := _path_advice(found, sources, corpus)):
        yield f"No document has a language label, but {advice}"


def _path_advice(found: Mapping[str, Sign], sources: Sequence[Source], corpus: Corpus) -> str | None:
    spread = sources[:: 1 + len(sources) // _MOST_PATHS]
    if any(source.lang for source in spread):
        return None
    if signs.LANGUAGES_IN_MEMBERS in found:
        return found[signs.LANGUAGES_IN_MEMBERS].detail
    return path_advice([source.path for source in spread], corpus)
