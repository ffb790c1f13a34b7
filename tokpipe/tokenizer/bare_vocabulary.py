"""Reading a folder that has no tokenizer.json, but vocab.json with merges.txt, or BERT's vocab.txt.

Those hold only the vocabulary. transformers takes the rest from a class and a configuration, and so does this.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from tokpipe.errors import InputError, UsageError
from tokpipe.storage.locations import Location
from tokpipe.tokenizer.configuration import Configuration, Folder, read_object
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.file_names import (
    ADDED_TOKENS_FILE,
    BPE_VOCABULARY,
    CONFIG_FILE,
    MERGES_FILE,
    MODEL_CONFIG_FILE,
    SPECIAL_TOKENS_FILE,
)
from tokpipe.tokenizer.formats import assembling, tokenizer_classes
from tokpipe.tokenizer.formats.configured_tokens import TokenFiles, check_ids, check_tokens, configured_tokens
from tokpipe.tokenizer.formats.detection import refuse_git_lfs_pointer
from tokpipe.tokenizer.formats.shapes import expect_object
from tokpipe.tokenizer.formats.tokenizer_classes import TokenizerClass
from tokpipe.tokenizer.formats.tokenizer_json import as_content
from tokpipe.tokenizer.formats.vocabulary_files import read_merges_txt, read_vocab_json, read_vocab_txt
from tokpipe.tokenizer.reading import read_file

_CLASS_KEY = "tokenizer_class"
_FEW = 0.01  # the share of a vocabulary that may be unlike the rest
_BRACKETS = ("[", "<")  # with which special tokens start


class Assembled(NamedTuple):
    """A tokenizer.json that was made from a bare vocabulary."""

    content: bytes
    roles: dict[str, str]  # such as the `eos_token`
    warnings: tuple[str, ...]  # what had to be assumed, or looks wrong


def assemble(folder: Folder, name: str, content: bytes) -> Assembled:
    """Make a tokenizer.json of the content of a folder's vocab.json or vocab.txt, and of the files beside it."""
    refuse_git_lfs_pointer(content)
    is_bpe = name == BPE_VOCABULARY
    vocab = read_vocab_json(content) if is_bpe else read_vocab_txt(content)
    files = _read_token_files(folder)
    named_class = _named_class(folder, name, files.configuration)
    rules = named_class or _likely_class(vocab, is_bpe)
    tokens = configured_tokens(files, rules)
    options = files.configuration

    warnings = []
    if named_class is None:
        options = options if is_bpe else {"do_lower_case": not _is_cased(vocab)} | options
        warnings.append(_assumption(rules, options))
    elif not is_bpe and options.get("do_lower_case") is None and _is_cased(vocab):
        warnings.append(
            "has capital letters, but as in transformers the text is put in lower case. "
            f'To keep its case, put "do_lower_case": false in {CONFIG_FILE}'
        )

    if is_bpe:
        merges = _read_merges(folder, vocab)
        stages = assembling.bpe_stages(vocab, merges, rules, options)
        if (unmade := _count_unmade(vocab, merges)) > _FEW * len(vocab):
            warnings.append(f"has {unmade:,} entries that no merge makes. Check that {MERGES_FILE} is whole")
    else:
        stages = assembling.wordpiece_stages(vocab, tokens.roles.get("unk_token"), options)
    try:
        made = as_content(assembling.whole_document(stages, tokens, rules, options))
    except UnicodeEncodeError:
        raise BadTokenizerError("or its configuration has a token with only half of a character") from None
    return Assembled(made, tokens.roles, tuple(warnings))


@contextlib.contextmanager
def _blaming(file: Location) -> Iterator[None]:
    """Name another file than the vocabulary as the one at fault."""
    try:
        yield
    except BadTokenizerError as error:
        raise InputError(f"{file} {error}. Mend the file, or fetch it again.") from None


def _read_token_files(folder: Folder) -> TokenFiles:
    paths = [folder.file(name) for name in (CONFIG_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE)]
    files = TokenFiles(*map(read_object, paths))
    with _blaming(folder.file(CONFIG_FILE)):
        expect_object(files.configuration, "", optional=assembling.OPTIONS | {_CLASS_KEY: str})
        check_tokens(files.configuration)
    with _blaming(folder.file(SPECIAL_TOKENS_FILE)):
        check_tokens(files.special_tokens_map)
    with _blaming(folder.file(ADDED_TOKENS_FILE)):
        check_ids(files.added_tokens)
    return files


def _read_merges(folder: Folder, vocab: dict[str, int]) -> list[list[str]]:
    file = folder.file(MERGES_FILE)
    if not file.is_file():
        raise InputError(f"{folder.file(BPE_VOCABULARY)} is only half of a tokenizer. Put its {MERGES_FILE} beside it.")
    content = read_file(file)
    with _blaming(file):
        refuse_git_lfs_pointer(content)
        return read_merges_txt(content, vocab)


def _count_unmade(vocab: dict[str, int], merges: list[list[str]]) -> int:
    """Count the ordinary entries of several bytes that are the result of no merge."""
    unmade = vocab.keys() - map("".join, merges)
    return sum(len(name) > 1 and not name.startswith(_BRACKETS) for name in unmade)


def _named_class(folder: Folder, name: str, configuration: Configuration) -> TokenizerClass | None:
    """Return the class that AutoTokenizer would choose, or None if nothing names one. Refuse one that is unknown."""
    model = read_object(folder.file(MODEL_CONFIG_FILE))
    with _blaming(folder.file(MODEL_CONFIG_FILE)):
        expect_object(model, "", optional={_CLASS_KEY: str, "model_type": str})
    class_name = configuration.get(_CLASS_KEY) or model.get(_CLASS_KEY)
    model_type = model.get("model_type")
    if class_name and model_type not in tokenizer_classes.OVERRULING_MODEL_TYPES:
        rules = tokenizer_classes.BY_NAME.get(class_name.removesuffix("Fast"))
        owner = f"the class {class_name}"
    elif model_type:
        rules = tokenizer_classes.BY_MODEL_TYPE.get(model_type)
        owner = f"a model of the type {model_type}"
    else:
        return None
    if rules is None or rules.vocabulary_file != name:
        known = [known.name for known in tokenizer_classes.CLASSES if known.vocabulary_file == name]
        raise UsageError(
            f"{folder.file(name)} belongs to {owner}, whose rules for such a file tokpipe does not know. "
            "Use the model's tokenizer.json, or save one from transformers. "
            f"If it has the rules of {' or '.join(known)}, name that as {_CLASS_KEY} in {CONFIG_FILE}."
        )
    return rules


def _likely_class(vocab: dict[str, int], is_bpe: bool) -> TokenizerClass:
    """Return the class whose special tokens a vocabulary has."""
    if not is_bpe:
        return tokenizer_classes.MPNET if _has_roles(vocab, tokenizer_classes.MPNET) else tokenizer_classes.BERT
    if "Ġ" not in vocab or "a</w>" in vocab:  # the space in GPT-2's alphabet, and the end of a word in CLIP's
        raise BadTokenizerError("is not a byte-level vocabulary like GPT-2's, and no configuration names its class")
    return tokenizer_classes.ROBERTA if _has_roles(vocab, tokenizer_classes.ROBERTA) else tokenizer_classes.GPT2


def _has_roles(vocab: dict[str, int], rules: TokenizerClass) -> bool:
    return all(token in vocab for token in rules.roles.values())


def _is_cased(vocab: dict[str, int]) -> bool:
    with_capitals = sum(name != name.lower() for name in vocab if not name.startswith(_BRACKETS))
    return with_capitals > _FEW * len(vocab)


def _assumption(rules: TokenizerClass, options: Configuration) -> str:
    if rules.vocabulary_file == BPE_VOCABULARY:
        meaning = "GPT-2's split pattern and no normalizer"
        keys = _CLASS_KEY
    else:
        meaning = "the text's case kept" if options["do_lower_case"] is False else "the text in lower case"
        keys = f"{_CLASS_KEY} and do_lower_case"
    return (
        f"has no configuration that names its class. Assuming {rules.name}, with {meaning}. "
        f"To settle it, give {keys} in a {CONFIG_FILE} beside it"
    )
