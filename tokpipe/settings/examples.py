"""The settings that make examples to fine-tune on: conversations, or pairs of a prompt and a completion."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from tokpipe.errors import UsageError
from tokpipe.settings.fields import Settings, flag_name, setting
from tokpipe.settings.kinds import Kind, choice, path, text

# The values of --loss.
ASSISTANT_TURNS = "assistant"
LAST_TURN = "last"
ALL_TOKENS = "all"

NO_TEMPLATE = "none"  # as the value of --chat-template
DEFAULT_DATE = "2026-01-01"
_ALPACA_PROMPT = ("instruction", "input")


class ExampleFields(NamedTuple):
    """The fields of a record that an example is made from."""

    required: dict[str, str]  # with the flag that names each
    optional: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional]))


class ExampleMaker(Protocol):
    """What a corpus of examples is read with. It is sent to the workers."""

    @property
    def fields(self) -> ExampleFields: ...

    def make(self, record: Mapping[str, Any]) -> Any:
        """Return the `Example` of corpus/chunks.py for a record's fields, or raise BadRecordError."""


def _parse_date(value: Any) -> str:
    try:
        return datetime.date.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise ValueError("a date such as 2025-07-26") from None


@dataclass(frozen=True)
class Examples(Settings):
    """Which fields hold the examples, how they become text, and what of that is trained on."""

    heading = "Conversations and pairs"

    chat: str | None = setting(text("FIELD"), "Field that holds a conversation.", None, only_if_used=True)
    prompt_field: tuple[str, ...] = setting(
        text("FIELD", many=True), "Field that holds a prompt; repeat it to join several.", (), only_if_used=True
    )
    completion_field: str | None = setting(text("FIELD"), "Field that holds its completion.", None, only_if_used=True)
    # A recipe holds a hash of the template, not its path.
    chat_template: str | None = setting(
        path("FILE|none"), "A Jinja template. Default: the tokenizer's own.", None, in_recipe=False
    )
    chat_date: str | None = setting(
        Kind("YYYY-MM-DD", _parse_date),
        f"For a template that reads the date. Default: {DEFAULT_DATE}.",
        None,
        only_if_used=True,
    )
    loss: str | None = setting(
        choice(ASSISTANT_TURNS, LAST_TURN, ALL_TOKENS),
        "Train on each assistant turn (the default), on the last, or on all tokens.",
        None,
        only_if_used=True,
    )

    def check(self) -> None:
        if self.chat and (self.prompt_field or self.completion_field):
            raise UsageError("--chat reads conversations, and --prompt-field and --completion-field pairs. Give one.")
        if bool(self.prompt_field) != bool(self.completion_field):
            raise UsageError("--prompt-field and --completion-field go together. Give both.")
        if self.completion_field in self.prompt_field:
            raise UsageError(f"{self.completion_field!r} is both the prompt and the completion. Name two fields.")
        if self.chat and self.chat_template == NO_TEMPLATE:
            raise UsageError("A conversation needs a chat template. --chat-template none is for pairs.")

    @property
    def are_wanted(self) -> bool:
        return bool(self.chat or self.completion_field)

    @classmethod
    def if_wanted(cls, values: Mapping[str, Any]) -> Self | None:
        """Return the settings if the input is to be read as conversations or pairs. If not, refuse any of them."""
        examples = cls.pick(values)
        examples.refuse_unused()
        return examples if examples.are_wanted else None

    def refuse_unused(self) -> None:
        """Refuse settings that would do nothing. This is no part of `check`, as a job may give them for any corpus."""
        for name in self.names():
            if getattr(self, name) and not self.are_wanted:
                raise UsageError(f"{flag_name(name)} needs --chat, or --prompt-field and --completion-field.")

    @property
    def fields(self) -> ExampleFields:
        if self.chat:
            required = {self.chat: "--chat"}
        else:
            required = dict.fromkeys(self.prompt_field, "--prompt-field")
            required[str(self.completion_field)] = "--completion-field"
        optional = [self.beside("system"), self.beside("tools"), *filter(None, [self.unread_input])]
        return ExampleFields(required, tuple(optional))

    def beside(self, name: str) -> str:
        """Return the full name of a field that stands in the same object as the conversation or the completion."""
        parent, dot, _ = str(self.chat or self.completion_field).rpartition(".")
        return parent + dot + name

    @property
    def unread_input(self) -> str | None:
        """The field in which Alpaca's layout has the rest of a prompt, if the settings leave that out."""
        instruction, rest = _ALPACA_PROMPT
        return rest if self.prompt_field == (instruction,) and self.completion_field != rest else None
