"""Making a tokenizer.json of a bare vocabulary, with the stages that transformers would give it.

The tokenizer's fingerprint is taken from the result, so a change to any key or its order would disown datasets.
"""

from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.configured_tokens import ConfiguredTokens
from tokpipe.tokenizer.formats.post_processor import Token
from tokpipe.tokenizer.formats.shapes import Kinds
from tokpipe.tokenizer.formats.tokenizer_classes import Framing, TokenizerClass
from tokpipe.tokenizer.formats.tokenizer_json import Json, as_one_step, byte_level_step, split_step

# The keys of a configuration that choose among the stages.
OPTIONS: Kinds = dict.fromkeys(
    [
        "do_lower_case",
        "strip_accents",
        "tokenize_chinese_chars",
        "add_prefix_space",
        "trim_offsets",
        "add_bos_token",
        "add_eos_token",
    ],
    bool,
)

_WHISPER_START = ("<|startoftranscript|>", "<|notimestamps|>")
LONGEST_WORD = 100  # characters; a longer one is unknown to WordPiece


def bpe_stages(vocab: dict[str, int], merges: list[list[str]], rules: TokenizerClass, options: Json) -> Json:
    """Return the sections of a byte-level BPE tokenizer."""
    prefix_space = bool(options.get("add_prefix_space"))
    steps = [byte_level_step(gpt2_pattern=rules.pattern is None, prefix_space=prefix_space)]
    if rules.pattern:
        steps.insert(0, split_step(rules.pattern))
    return {
        "normalizer": {"type": "NFC"} if rules.pattern else None,
        "pre_tokenizer": as_one_step("pre_tokenizer", steps),
        "decoder": byte_level_step(),
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }


def wordpiece_stages(vocab: dict[str, int], unknown: str | None, options: Json) -> Json:
    """Return the sections of a tokenizer like BERT's."""
    if unknown not in vocab:
        raise BadTokenizerError(f"has no line {unknown or '[UNK]'}, which WordPiece needs for unknown words")
    return {
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": options.get("tokenize_chinese_chars") is not False,
            "strip_accents": options.get("strip_accents"),
            "lowercase": options.get("do_lower_case") is not False,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": LONGEST_WORD,
            "vocab": vocab,
        },
    }


def whole_document(stages: Json, tokens: ConfiguredTokens, rules: TokenizerClass, options: Json) -> Json:
    """Return a tokenizer.json of some stages, the added tokens, and what the class puts around a text."""
    vocab = stages["model"]["vocab"]
    texts = [token["content"] for token in tokens.added]
    new_texts = [text for text in texts if text not in vocab]
    ids = vocab | {text: token_id for token_id, text in enumerate(new_texts, len(vocab))}
    roles = {role: Token(text, ids[text]) for role, text in tokens.roles.items()}
    return {
        "version": "1.0",
        "added_tokens": [{"id": ids[token["content"]]} | token for token in tokens.added],
        "post_processor": _post_processor(rules.framing, roles, ids, options),
        **stages,
    }


def _post_processor(framing: Framing, roles: dict[str, Token], ids: dict[str, int], options: Json) -> Json:
    def of_role(role: str, is_wanted: bool | None = True) -> list[Token]:
        return [roles[role]] if is_wanted and role in roles else []

    if framing is Framing.CONFIGURED:
        start = of_role("bos_token", options.get("add_bos_token"))
        end = of_role("eos_token", options.get("add_eos_token"))
        return template(start, between=end + start, end=end)
    if framing is Framing.WHISPER:
        start = [Token(name, ids[name]) for name in _WHISPER_START if name in ids]
        return template(start, between=[], end=of_role("eos_token"))
    separator = of_role("sep_token")
    if framing is Framing.ROBERTA and {"cls_token", "sep_token"} <= roles.keys():
        return {
            "type": "RobertaProcessing",
            "sep": list(roles["sep_token"]),
            "cls": list(roles["cls_token"]),
            "trim_offsets": options.get("trim_offsets") is not False,
            "add_prefix_space": bool(options.get("add_prefix_space")),
        }
    if framing is Framing.ROBERTA:
        return template(of_role("cls_token"), between=separator + separator, end=separator, second_type=0)
    return template(of_role("cls_token"), between=separator, end=separator)


def template(start: list[Token], between: list[Token], end: list[Token], second_type: int = 1) -> Json:
    """Return the post-processor that puts these tokens around a text, and between the two of a pair."""

    def pieces(tokens: list[Token], type_id: int = 0) -> list[Json]:
        return [{"SpecialToken": {"id": token.name, "type_id": type_id}} for token in tokens]

    first = {"Sequence": {"id": "A", "type_id": 0}}
    second = {"Sequence": {"id": "B", "type_id": second_type}}
    return {
        "type": "TemplateProcessing",
        "single": [*pieces(start), first, *pieces(end)],
        "pair": [*pieces(start), first, *pieces(between), second, *pieces(end, second_type)],
        "special_tokens": {name: {"id": name, "ids": [id], "tokens": [name]} for name, id in start + end},
    }
