"""A dataset's chat templates, as it keeps them. Reading a manifest needs this, so it imports nothing heavy."""

from typing import NamedTuple

from tokpipe.storage.files import hash_of

DEFAULT = "default"
TOOL_USE = "tool_use"  # the template that a conversation with tools gets, if a tokenizer has one of this name
TEMPLATE_KEY = "template"  # under which a recipe has their digest


class Templates(NamedTuple):
    """What a manifest stores under `chat`, so that its examples can be made again."""

    sources: dict[str, str]  # by name. Pairs may have none
    variables: dict[str, str]  # the named special tokens that they read, such as bos_token

    @property
    def read_the_date(self) -> bool:
        return any("strftime_now" in source for source in self.sources.values())

    @property
    def as_configured(self) -> str | list[dict[str, str]] | None:
        """The value that tokenizer_config.json has for them."""
        if self.sources.keys() <= {DEFAULT}:
            return self.sources.get(DEFAULT)
        return [{"name": name, "template": source} for name, source in self.sources.items()]

    @property
    def digest(self) -> str | None:
        return hash_of([self.sources, self.variables]) if self.sources else None
