"""From the many ways in which datasets write a conversation to the one that chat templates expect."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tokpipe.corpus.chunks import BadRecordError
from tokpipe.corpus.formats.json_values import type_name

Message = dict[str, Any]
Plain = tuple[tuple[str, ...], list[str]]  # the roles and the texts of messages that have nothing else

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
REASONING = "reasoning_content"
_FUNCTION_CALL = "function_call"  # a role in ShareGPT, and a key in OpenAI's older layout
_ROLES = {
    **{role: role for role in (SYSTEM, USER, ASSISTANT, TOOL, "developer", "ipython", _FUNCTION_CALL)},
    "human": USER,
    **dict.fromkeys(["gpt", "chatgpt", "bing", "bard", "model"], ASSISTANT),
    **dict.fromkeys(["observation", "function", "function_response"], TOOL),
}
_PLAIN_ROLES = {given: role for given, role in _ROLES.items() if role != _FUNCTION_CALL}
_TOOL_ROLES = (TOOL, "ipython")
_REASONING_KEYS = (REASONING, "thinking", "reasoning")
_TEXT_PARTS = ("text", "input_text", "output_text")
_LONGEST_SHOWN = 40  # characters of a role


class Conversation(NamedTuple):
    messages: list[Message]
    tools: list[dict[str, Any]] | None = None

    def first(self, count: int) -> "Conversation":
        return Conversation(self.messages[:count], self.tools)

    def assistant_turns(self) -> list[int]:
        """Return the numbers of the assistant's messages."""
        return [number for number, message in enumerate(self.messages) if message["role"] == ASSISTANT]


def read_messages(value: Any, field: str) -> list[Message]:
    """Return a field's messages, each with a `role`, and with text or a list of text parts as any `content`."""
    if type(value) is not list:
        value = _as_messages(value, field)
    messages = []
    try:
        for given in value:
            messages.append(_read_message(given))
    except BadRecordError as error:
        raise BadRecordError(f"message {len(messages) + 1} {error}") from None
    return messages


def _as_messages(value: Any, field: str) -> list[Any]:
    value = _parsed(value, f"the field {field!r} is text, and no list of messages in JSON")
    if isinstance(value, dict) and all(isinstance(column, list) for column in value.values()):
        return _from_columns(value, field)
    if not isinstance(value, list):
        raise BadRecordError(f"the field {field!r} is {type_name(value)}, not a list of messages")
    return value


def read_plain(value: Any) -> Plain | None:
    """Return a list of messages that are each a usual role and a text, as nearly all are; or else None."""
    if type(value) is not list or not value or type(value[0]) is not dict:
        return None
    role_key, content_key = ("role", "content") if "role" in value[0] else ("from", "value")
    roles = []
    contents = []
    try:
        for message in value:
            content = message[content_key]
            if type(content) is not str or len(message) != 2:
                return None
            roles.append(_PLAIN_ROLES[message[role_key]])
            contents.append(content)
    except (KeyError, TypeError):
        return None
    return tuple(roles), contents


def read_tools(value: Any, field: str) -> list[dict[str, Any]] | None:
    """Return the definitions of a record's tools, or None if it has none."""
    if not value:
        return None
    reason = f"the field {field!r} is no list of tool definitions"
    tools = _parsed(value, reason)
    tools = [_parsed(tool, reason) for tool in _as_list(tools or [])]
    if not all(isinstance(tool, dict) for tool in tools):
        raise BadRecordError(reason)
    return tools or None


def _parsed(value: Any, reason: str) -> Any:
    """Return the JSON that a string holds, which is how tables store what has no fixed shape; or any other value."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise BadRecordError(reason) from None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _from_columns(columns: dict[str, list[Any]], field: str) -> list[Message]:
    """Return the messages of an object of lists, as `datasets` used to store a list of objects."""
    if len(set(map(len, columns.values()))) > 1:
        raise BadRecordError(f"the lists in the field {field!r} differ in length")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _read_message(given: Any) -> Message:
    if type(given) is not dict:
        given = _parsed(given, "is text, not an object with a role and content")
        if not isinstance(given, dict):
            raise BadRecordError(f"is {type_name(given)}, not an object")
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and "from" in message:
        message["role"] = message.pop("from")
    if "content" not in message and "value" in message:
        message["content"] = message.pop("value")
    message["role"] = _role_of(message)
    if len(message) == 2 and type(message.get("content")) is str and message["role"] != _FUNCTION_CALL:
        return message
    if "weight" in message:
        _read_weight(message)
    _read_calls(message)
    _read_reasoning(message)
    _read_content(message)
    return message


def _role_of(message: Message) -> str:
    if "role" not in message:
        raise BadRecordError("has neither a 'role' nor a 'from'")
    given = str(message["role"])
    role = _ROLES.get(given) or _ROLES.get(given.strip().lower())
    if role is None:
        raise BadRecordError(
            f"has the unknown role {given[:_LONGEST_SHOWN]!r} (the roles are system, user, assistant and tool, or in "
            "ShareGPT's words human, gpt, function_call and observation)"
        )
    return role


def _read_weight(message: Message) -> None:
    """Keep only a weight that says something, so that the message may still be plain."""
    weight = message["weight"]
    if not isinstance(weight, int | float):
        raise BadRecordError(f"has {type_name(weight)} as its 'weight', not a number")
    if weight != 0 or message["role"] not in (ASSISTANT, _FUNCTION_CALL):
        del message["weight"]


def _read_calls(message: Message) -> None:
    if message["role"] == _FUNCTION_CALL:
        message["role"] = ASSISTANT
        message[_FUNCTION_CALL] = message.pop("content", None)
    reason = "has a tool call that is no object with a name"
    calls = message.get("tool_calls")
    if not calls and (functions := message.pop(_FUNCTION_CALL, None)):
        calls = [{"type": "function", "function": function} for function in _as_list(_parsed(functions, reason))]
    calls = [_parsed(call, reason) for call in _as_list(_parsed(calls or [], reason) or [])]
    if not all(isinstance(function_of(call).get("name"), str) for call in calls):
        raise BadRecordError(reason)
    if calls:
        message["tool_calls"] = calls
    else:
        message.pop("tool_calls", None)  # many templates take an empty list for a call


def function_of(call: Any) -> dict[str, Any]:
    """Return the object with a tool call's name and arguments."""
    function = call.get("function", call) if isinstance(call, dict) else None
    return function if isinstance(function, dict) else {}


def _read_reasoning(message: Message) -> None:
    """Give any reasoning both names that templates read it by, as transformers does."""
    keys = [key for key in _REASONING_KEYS if key in message]
    for key in keys:
        if not isinstance(message[key], str):
            raise BadRecordError(f"has {type_name(message[key])} as its {key!r}, not text")
    if keys:
        reasoning = next(filter(None, map(message.get, keys)), "")
        message["thinking"] = message.get("thinking") or reasoning
        message[REASONING] = reasoning


def _read_content(message: Message) -> None:
    content = message.get("content")
    if content is None:
        if "tool_calls" not in message and not message.get(REASONING):
            raise BadRecordError("has no 'content' or 'value'")
    elif isinstance(content, str) or message["role"] in _TOOL_ROLES:  # a tool's result may be any JSON
        return
    elif not isinstance(content, list):
        raise BadRecordError(f"has {type_name(content)} as its content")
    else:
        message["content"] = as_parts(list(map(_text_of_part, content))) or ""


def _text_of_part(part: Any) -> str:
    text = part.get("text") if isinstance(part, dict) and part.get("type", "text") in _TEXT_PARTS else part
    if not isinstance(text, str):
        raise BadRecordError("has a part that is not text as its content")
    return text


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def as_parts(texts: list[str]) -> list[dict[str, str]]:
    return [{"type": "text", "text": text} for text in texts]


def parts_of(message: Message) -> list[str] | None:
    """Return the texts of a message whose content is a list of text parts."""
    content = message.get("content")
    if content and isinstance(content, list) and all(map(_is_text_part, content)):
        return [part["text"] for part in content]
    return None


def text_of(message: Message) -> str:
    """Return a message's content as text."""
    content = message.get("content", "")
    if type(content) is str:
        return content
    parts = parts_of(message)
    return json.dumps(content, ensure_ascii=False) if parts is None else "".join(parts)


def says_something(message: Message) -> bool:
    return "tool_calls" in message or bool(text_of(message).strip() or message.get(REASONING, "").strip())


def other_forms(conversation: Conversation) -> Iterator[Conversation]:
    """Yield a conversation with its tool calls written in the other ways that templates ask for."""
    missing_contents: list[dict[str, Any]] = [{}]
    if any("content" not in message for message in conversation.messages):
        missing_contents += [{"content": None}, {"content": ""}]
    has_calls = any("tool_calls" in message for message in conversation.messages)
    for convert in (None, _as_object, _as_string) if has_calls else (None,):
        for missing in missing_contents:
            if convert or missing:
                messages = [missing | _with_arguments(message, convert) for message in conversation.messages]
                yield Conversation(messages, conversation.tools)


def _as_object(arguments: Any) -> Any:
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _as_string(arguments: Any) -> Any:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _with_arguments(message: Message, convert: Callable[[Any], Any] | None) -> Message:
    if convert is None or "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        function = function_of(call)
        converted = function | {"arguments": convert(function.get("arguments", {}))}
        calls.append({"type": "function"} | call | {"function": converted})
    return message | {"tool_calls": calls}
