"""The settings of train."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokpipe.errors import UsageError
from tokpipe.settings.fields import (
    FLAG,
    GB,
    SHARE,
    SIZE_OR_ALL,
    SPLIT,
    TOKENIZER,
    WEIGHTS,
    Kind,
    Settings,
    choice,
    integer,
    path,
    setting,
    text,
)
from tokpipe.settings.verbs import BYTE_TOKENS, LARGEST_VOCABULARY, SEED

TEMPERATURE, LONGEST_TOKEN, HOLDOUT, MEMORY = 2.25, 48, 0.01, 8 * GB


def _temperature(value: Any) -> float:
    try:
        if not isinstance(value, bool) and float(value) >= 1:
            return min(float(value), 1e6)
    except (ValueError, TypeError):
        pass
    raise ValueError("a number from 1")


_NORMALIZER = choice("nfc", "nfkc", "lowercase", "strip-punctuation")


@dataclass(frozen=True)
class Training(Settings):
    vocab_size: int = setting(integer(BYTE_TOKENS, LARGEST_VOCABULARY), "Entries in all, special tokens included.")
    classic: bool = setting(FLAG, "Textbook BPE, with every document weighted alike.", False)
    split: str | None = setting(SPLIT, "Pattern that cuts text into words. Default: o200k.", None)
    sample: int = setting(SIZE_OR_ALL, "Bytes of text to train on.", 2 * GB)
    read_budget: int | None = setting(
        SIZE_OR_ALL, "Bytes of files to draw the sample from. Default: four times --sample, at least 1GB.", None
    )
    seed: int = setting(SEED, "Seed of the sample.", 0)
    special: tuple[str, ...] | None = setting(
        text("TOKEN", many=True), "Special token; repeatable. Default: <|endoftext|>.", None
    )
    reserve: int = setting(integer(0, LARGEST_VOCABULARY), "So many more special tokens, as <|reserved_0|>.", 0)
    word: tuple[str, ...] = setting(text("TEXT", many=True), "A domain word that is one token; repeatable.", ())
    word_list: str | None = setting(path("FILE"), "More of those, one per line.", None)
    digits: str | None = setting(choice("single", "left", "right"), "Singly, or in threes from one side.", None)
    normalize: tuple[str, ...] = setting(
        Kind(_NORMALIZER.metavar, _NORMALIZER.parse, many=True), "Change the text first, for good; repeatable.", ()
    )
    temperature: float | None = setting(
        Kind("T", _temperature), f"Languages count as share^(1/T). Default: {TEMPERATURE:g}.", None
    )
    lang_weight: tuple[tuple[str, float], ...] = setting(WEIGHTS, "Factors on top of that.", ())
    whole_characters: bool = setting(FLAG, "Whether merges respect character boundaries.", True)
    filter: bool = setting(FLAG, "Whether repeated documents and junk count for less.", True)
    max_token_length: int | None = setting(integer(1, 1 << 30), f"In bytes. Default: {LONGEST_TOKEN}.", None)
    min_count: int = setting(integer(1, 1 << 40), "Merge no pair that is rarer.", 1)
    holdout: float | None = setting(
        SHARE, f"Share of the text to score on, not train on. Default: {HOLDOUT:.0%}.", None
    )
    max_memory: int | None = setting(SIZE_OR_ALL, "For merging; past it, rare words are dropped. Default: 8GB.", None)
    parity: tuple[str, ...] = setting(path("INPUT", many=True), "Parallel text on which to even out languages.", ())
    extend: str | None = setting(TOKENIZER, "Go on training this tokenizer; its ids stay.", None)
    super_after: int | None = setting(integer(0, LARGEST_VOCABULARY), "SuperBPE: span spaces after N merges.", None)
    retrain: bool = setting(
        FLAG, "Replace the tokenizer in the output folder. Its ids will change.", False, in_recipe=False
    )

    def check(self) -> None:
        conflicts = {
            "--classic": self.classic
            and {"--temperature": self.temperature, "--lang-weight": self.lang_weight, "--parity": self.parity},
            "--extend": self.extend
            and {"--digits": self.digits, "--normalize": self.normalize, "--super-after": self.super_after is not None},
        }
        for flag, others in conflicts.items():
            for other in (other for other, given in (others or {}).items() if given):
                raise UsageError(f"{flag} and {other} do not go together. Give one of them.")
        if len(set(self.special_tokens)) < len(self.special_tokens):
            raise UsageError("A special token is given twice. Give each once.")
        least = BYTE_TOKENS + len(self.special_tokens)
        if self.vocab_size < least:
            raise UsageError(f"--vocab-size must be at least {least}: it counts the 256 bytes and the special tokens.")

    @property
    def special_tokens(self) -> list[str]:
        usual = [] if self.extend else ["<|endoftext|>"]
        return [*(usual if self.special is None else self.special), *(f"<|reserved_{k}|>" for k in range(self.reserve))]

    def domain_words(self) -> list[str]:
        try:
            content = Path(self.word_list).read_bytes() if self.word_list else b""
            lines = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").splitlines()
        except (FileNotFoundError, UnicodeDecodeError) as error:
            raise UsageError(
                f"--word-list {self.word_list} cannot be read ({error}). Give a local UTF-8 file."
            ) from None
        return list(dict.fromkeys([*self.word, *filter(str.strip, lines)]))

    def or_default(self, given: Any, default: Any) -> Any:
        """--classic has none of the defaults, but takes what is given."""
        return given if given is not None or self.classic else default
