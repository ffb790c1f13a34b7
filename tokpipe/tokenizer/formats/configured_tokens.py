"""The tokens that transformers adds to a bare vocabulary, from its class and its configuration."""

from typing import Any, NamedTuple

from tokpipe.tokenizer.configuration import LISTED_TOKENS, token_text
from tokpipe.tokenizer.errors import BadTokenizerError
from tokpipe.tokenizer.formats.shapes import expect, expect_object
from tokpipe.tokenizer.formats.tokenizer_classes import TokenizerClass
from tokpipe.tokenizer.formats.tokenizer_json import FLAGS, Json, with_all_flags

# In the order in which they get ids, if the vocabulary lacks them.
_ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_EXTRA = "extra_special_tokens"
_ADDITIONAL = "additional_special_tokens"  # the older name of that


class TokenFiles(NamedTuple):
    """The files that name tokens, each checked, and empty if it is not there."""

    configuration: Json
    special_tokens_map: Json
    added_tokens: dict[str, int]


class ConfiguredTokens(NamedTuple):
    """The added tokens in the order in which they are added, and the text of those that have a role."""

    added: list[Json]
    roles: dict[str, str]


def check_tokens(settings: Json) -> None:
    """Check the tokens in a tokenizer_config.json or a special_tokens_map.json."""
    expect_object(settings, "", optional={LISTED_TOKENS: dict, _ADDITIONAL: list})
    for token_id, token in (settings.get(LISTED_TOKENS) or {}).items():
        if not (token_id.isdecimal() and len(token_id) < 10):
            raise BadTokenizerError(f"has {token_id!r} as a key of {LISTED_TOKENS}, where an id is expected")
        expect(token, dict, f"{LISTED_TOKENS}.{token_id}")
        _check_token(token, f"{LISTED_TOKENS}.{token_id}")
    for role in _ROLES:
        if settings.get(role) is not None:
            _check_token(settings[role], role)
    for key in (_EXTRA, _ADDITIONAL):
        tokens = settings.get(key) or []
        if not isinstance(tokens, dict):
            expect(tokens, list, key)
        for token in _as_list(tokens):
            _check_token(token, f"a token in {key}")


def check_ids(added_tokens: Json) -> None:
    """Check an added_tokens.json."""
    for text, token_id in added_tokens.items():
        expect(token_id, int, f"the id of {text!r}")


def configured_tokens(files: TokenFiles, rules: TokenizerClass) -> ConfiguredTokens:
    """Return the tokens that are listed with ids, and after them those that are only named as special."""
    if LISTED_TOKENS in files.configuration:  # then the other two files are only copies for older programs
        settings = files.configuration
        by_id = {int(token_id): token for token_id, token in (settings[LISTED_TOKENS] or {}).items()}
    else:
        settings = files.configuration | files.special_tokens_map
        by_id = _older_listed_tokens(files, settings)
    added = {by_id[token_id]["content"]: with_all_flags(by_id[token_id]) for token_id in sorted(by_id)}

    roles = _roles(settings, rules)
    for token in roles.values():
        added.setdefault(token["content"], token)["special"] = True
    extra = [_as_special(token) for token in _extra_tokens(files.configuration) or _extra_tokens(settings)]
    for token in extra:
        added.setdefault(token["content"], token)
    if rules.resets_flags:
        added |= {token["content"]: _as_special(token["content"]) for token in [*roles.values(), *extra]}

    texts = {role: token["content"] for role, token in roles.items()}
    return ConfiguredTokens([token for text, token in added.items() if text], texts)


def _older_listed_tokens(files: TokenFiles, settings: Json) -> dict[int, Json]:
    """Return the tokens of added_tokens.json, which has no flags, by id."""
    named = [*map(settings.get, _ROLES), *_extra_tokens(files.configuration)]
    matched_first = set(map(token_text, named))  # before the text is normalized
    special = matched_first.union(map(token_text, _extra_tokens(settings)))
    return {
        token_id: {"content": text, "special": text in special, "normalized": text not in matched_first}
        for text, token_id in files.added_tokens.items()
    }


def _roles(settings: Json, rules: TokenizerClass) -> dict[str, Json]:
    """Return the token of each role. A model may have roles of its own, such as an `image_token`."""
    named: Json = {role: settings.get(role, rules.roles.get(role)) for role in _ROLES}
    named |= {key: value for key, value in settings.items() if key.endswith("_token") and isinstance(value, str)}
    if isinstance(settings.get(_EXTRA), dict):
        named |= settings[_EXTRA]
    if rules.mask_takes_space and isinstance(named["mask_token"], str):
        named["mask_token"] = {"content": named["mask_token"], "lstrip": True}
    return {role: _as_special(token) for role, token in named.items() if token_text(token)}


def _extra_tokens(settings: Json) -> list[Any]:
    """Return the special tokens that have no role."""
    tokens = settings.get(_EXTRA) or settings.get(_ADDITIONAL)
    return tokens if isinstance(tokens, list) else []


def _as_special(token: str | Json) -> Json:
    given = {"content": token} if isinstance(token, str) else token
    return with_all_flags(given | {"special": True})


def _as_list(tokens: Json | list[Any]) -> list[Any]:
    return list(tokens.values()) if isinstance(tokens, dict) else tokens


def _check_token(token: Any, place: str) -> None:
    if isinstance(token, dict):
        expect_object(token, place, required={"content": str}, optional=dict.fromkeys(FLAGS, bool))
    else:
        expect(token, str, place)
