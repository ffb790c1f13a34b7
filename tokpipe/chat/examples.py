"""Making an example of a record: its text, what of that is trained on, and what is to stay text."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tokpipe.chat.control_tokens import ControlTokens
from tokpipe.chat.conversations import ConversationWriter
from tokpipe.chat.messages import (
    ASSISTANT,
    SYSTEM,
    USER,
    Conversation,
    Message,
    read_messages,
    read_plain,
    read_tools,
    text_of,
)
from tokpipe.chat.stored import DEFAULT, TEMPLATE_KEY, TOOL_USE, Templates
from tokpipe.corpus import signs
from tokpipe.corpus.chunks import BadRecordError, Example
from tokpipe.corpus.formats.json_values import type_name
from tokpipe.settings.examples import ALL_TOKENS, ExampleFields, Examples
from tokpipe.settings.recipe import Recipe, recipe_of
from tokpipe.tokenizer import Tokenizer, engine_of

_BETWEEN_PROMPT_FIELDS = "\n\n"


@dataclass(frozen=True)
class Maker:
    """The `ExampleMaker` of a run."""

    settings: Examples
    templates: Templates
    tokenizer: Tokenizer
    allow_special: bool

    @functools.cached_property
    def fields(self) -> ExampleFields:
        return self.settings.fields

    @functools.cached_property
    def writers(self) -> dict[str, ConversationWriter]:
        """By the name of their template. Asking for them raises UsageError for one that cannot be used."""
        return {
            name: ConversationWriter(source, self.templates.variables, self.settings, self.tokenizer)
            for name, source in self.templates.sources.items()
        }

    @property
    def recipe(self) -> Recipe:
        """What a dataset's recipe says of its examples."""
        digest = self.templates.digest
        return recipe_of(self.settings) | ({TEMPLATE_KEY: digest} if digest else {})

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is compiled."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def make(self, record: Mapping[str, Any]) -> Example:
        example = self._with_template(record) if self.writers else self._without_template(record)
        if self.settings.chat:
            return example
        if not any(map(record.get, self.settings.prompt_field)):
            example.signs.append(signs.EMPTY_PROMPT)
        for name in self.settings.prompt_field[1:]:
            if record.get(name) is None:
                example.signs.append(signs.LACKS_PROMPT_FIELD + name)
        if self.settings.unread_input and record.get(self.settings.unread_input):
            example.signs.append(signs.INPUT_LEFT_OUT)
        return example

    @functools.cached_property
    def _system_field(self) -> str:
        return self.settings.beside("system")

    @functools.cached_property
    def _tools_field(self) -> str:
        return self.settings.beside("tools")

    def _with_template(self, record: Mapping[str, Any]) -> Example:
        chat = self.settings.chat
        # Most records are plain as they stand, and need no messages to be made.
        has_more = record.get(self._system_field) or record.get(self._tools_field)
        conversation = None
        plain = read_plain(record.get(chat)) if chat and not has_more else None
        if plain is None:
            conversation = self._conversation_of(record)
            plain = None if conversation.tools else read_plain(conversation.messages)
        if plain and (example := self.writers[DEFAULT].write_plain(plain)):
            return example
        conversation = conversation or self._conversation_of(record)
        writer = self.writers[TOOL_USE if conversation.tools and TOOL_USE in self.writers else DEFAULT]
        return writer.write(conversation, allow_special=self.allow_special)

    def _conversation_of(self, record: Mapping[str, Any]) -> Conversation:
        chat = self.settings.chat
        messages = read_messages(record.get(chat), chat) if chat else self._messages_of_pair(record)
        if not messages:
            raise BadRecordError("there is nothing to train on: it has no messages")
        if (system := self._system_of(record)) and messages[0]["role"] != SYSTEM:
            messages.insert(0, {"role": SYSTEM, "content": system})
        return Conversation(messages, read_tools(record.get(self._tools_field), self._tools_field))

    def _system_of(self, record: Mapping[str, Any]) -> str | None:
        system = record.get(self._system_field)
        is_given = isinstance(system, str) and system.strip() and self._system_field not in self.fields.required
        return system if is_given else None

    def _messages_of_pair(self, record: Mapping[str, Any]) -> list[Message]:
        """Return a pair as a conversation. Either side may be a list of messages already."""
        prompt_field, *more = self.settings.prompt_field
        completion_field = str(self.settings.completion_field)
        if not more and isinstance(record.get(prompt_field), list):
            prompt = read_messages(record[prompt_field], prompt_field)
            prompt = [message | {"weight": 0} if message["role"] == ASSISTANT else message for message in prompt]
        else:
            prompt = [{"role": USER, "content": self._prompt_of(record)}]
        if not isinstance(record.get(completion_field), list):
            return [*prompt, {"role": ASSISTANT, "content": _text_in(record, completion_field)}]
        completion = read_messages(record[completion_field], completion_field)
        # Preference data repeats the prompt at the start of each answer.
        repeats_prompt = _roles_and_texts(completion[: len(prompt)]) == _roles_and_texts(prompt)
        return prompt + completion[len(prompt) :] if repeats_prompt else prompt + completion

    def _prompt_of(self, record: Mapping[str, Any]) -> str:
        first, *more = self.settings.prompt_field
        texts = [_text_in(record, first), *(_text_in(record, name) for name in more if record.get(name) is not None)]
        return _BETWEEN_PROMPT_FIELDS.join(filter(None, texts))

    @functools.cached_property
    def _special_tokens(self) -> ControlTokens:
        return ControlTokens(engine_of(self.tokenizer), template_text="")

    def _without_template(self, record: Mapping[str, Any]) -> Example:
        """Return a prompt with its completion right behind it."""
        prompt = self._prompt_of(record)
        completion = _text_in(record, str(self.settings.completion_field))
        if not completion.strip():
            raise BadRecordError("there is nothing to train on: its completion is empty")
        text = prompt + completion
        start = 0 if self.settings.loss == ALL_TOKENS else len(prompt)
        example = Example(text, trained=[(start, len(text))], as_text=[], signs=[], prose=completion)
        if self._system_of(record):
            example.signs.append(signs.SYSTEM_LEFT_OUT)
        if not self.allow_special and self._special_tokens.are_spelled_in(text):
            whole = Conversation([{"content": text}])
            places = self._special_tokens.places_of_spelled(whole, text, lambda marked: text_of(marked.messages[0]))
            example.as_text.extend(places)
            example.signs.append(signs.SPELLED_IN_MESSAGE)
        return example


def _roles_and_texts(messages: list[Message]) -> list[tuple[str, str]]:
    return [(message["role"], text_of(message)) for message in messages]


def _text_in(record: Mapping[str, Any], field: str) -> str:
    value = record.get(field)
    if not isinstance(value, str):
        raise BadRecordError(f"the field {field!r} is {type_name(value)}, not text")
    return value
