"""The settings of train."""

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokpipe.errors import UsageError
from tokpipe.settings.fields import Settings, setting
from tokpipe.settings.kinds import (
    FLAG,
    SEED,
    SHARE,
    SIZE_OR_ALL,
    SPLIT,
    TOKENIZER,
    WEIGHTS,
    Kind,
    choice,
    integer,
    path,
    text,
)
from tokpipe.settings.sizes import GB, size_as_typed
from tokpipe.settings.tokenizers import BYTE_TOKENS, LARGEST_VOCABULARY

BPE, UNIGRAM, WORDPIECE = "bpe", "unigram", "wordpiece"  # the models

DEFAULT_SPLIT = "o200k"
DEFAULT_SPECIAL = "<|endoftext|>"
UNIGRAM_UNKNOWN = "<unk>"  # the file format needs one, though no text is encoded as it
STRIP_ACCENTS = "strip-accents"
LONGEST_MATCHED = 256  # bytes. Unigram and WordPiece look this far ahead from every character


class _BertSpecial(NamedTuple):
    """The special tokens of WordPiece, in the order of their ids. Models take 0 for padding by default."""

    pad: str = "[PAD]"
    unk: str = "[UNK]"
    cls: str = "[CLS]"
    sep: str = "[SEP]"
    mask: str = "[MASK]"


BERT_SPECIAL = _BertSpecial()

# The defaults that --classic goes without.
TEMPERATURE = 2.25
LONGEST_TOKEN = 48  # bytes
HOLDOUT = 0.01
MEMORY = 8 * GB

HIGHEST_TEMPERATURE = 1e6  # stands for infinity, which a recipe's JSON cannot hold

_SAMPLES_PER_READ_BUDGET = 4
_LEAST_READ_BUDGET = GB


def default_read_budget(sample: int) -> int:
    """Return the stored bytes that a sample of this size is drawn from, unless --read-budget is given."""
    return max(_SAMPLES_PER_READ_BUDGET * sample, _LEAST_READ_BUDGET)


def read_budget_setting() -> Any:
    """Declare the setting that `train` and `count` share."""
    return setting(
        SIZE_OR_ALL, "Bytes of files to draw the sample from. Default: four times --sample, at least 1GB.", None
    )


def _parse_temperature(value: Any) -> float:
    with contextlib.suppress(ValueError, TypeError):
        if not isinstance(value, bool) and float(value) >= 1:
            return min(float(value), HIGHEST_TEMPERATURE)
    raise ValueError("a number from 1")


def _refuse_beside(flag: str, others: dict[str, bool]) -> None:
    """Refuse other flags that do not go with one. `others` says of each whether it is given."""
    for other, is_given in others.items():
        if is_given:
            raise UsageError(f"{flag} and {other} do not go together. Give one of them.")


@dataclass(frozen=True)
class Training(Settings):
    """The settings of train."""

    heading = "Training"

    vocab_size: int = setting(integer(BYTE_TOKENS, LARGEST_VOCABULARY), "Entries in all, special tokens included.")
    model: str = setting(choice(BPE, UNIGRAM, WORDPIECE), "The kind of tokenizer.", BPE, only_if_used=True)
    classic: bool = setting(FLAG, "Textbook BPE, with every document weighted alike.", False)
    split: str | None = setting(SPLIT, f"Pattern that cuts text into words. Default: {DEFAULT_SPLIT}.", None)
    sample: int = setting(SIZE_OR_ALL, "Bytes of text to train on.", 2 * GB)
    read_budget: int | None = read_budget_setting()
    seed: int = setting(SEED, "Seed of the sample.", 0)
    special: tuple[str, ...] | None = setting(
        text("TOKEN", many=True), f"Special token; repeatable. Default: {DEFAULT_SPECIAL}.", None
    )
    reserve: int = setting(integer(0, LARGEST_VOCABULARY), "So many more special tokens, as <|reserved_0|>.", 0)
    word: tuple[str, ...] = setting(text("TEXT", many=True), "A domain word that is one token; repeatable.", ())
    word_list: str | None = setting(path("FILE"), "More of those, one per line.", None)
    whole_words: bool = setting(FLAG, "Match those only where they are whole words.", False, only_if_used=True)
    digits: str | None = setting(choice("single", "left", "right"), "Singly, or in threes from one side.", None)
    normalize: tuple[str, ...] = setting(
        choice("nfc", "nfkc", "lowercase", "strip-punctuation", STRIP_ACCENTS, many=True),
        "Change the text first, for good; repeatable.",
        (),
    )
    temperature: float | None = setting(
        Kind("T", _parse_temperature), f"Languages count as share^(1/T). Default: {TEMPERATURE:g}.", None
    )
    lang_weight: tuple[tuple[str, float], ...] = setting(WEIGHTS, "Factors on top of that.", ())
    whole_characters: bool = setting(FLAG, "Whether merges respect character boundaries.", True)
    filter: bool = setting(FLAG, "Whether repeated documents and junk count for less.", True)
    max_token_length: int | None = setting(integer(1, 1 << 30), f"In bytes. Default: {LONGEST_TOKEN}.", None)
    min_count: int = setting(integer(1, 1 << 40), "Merge no pair that is rarer.", 1)
    holdout: float | None = setting(
        SHARE, f"Share of the text to score on, not train on. Default: {HOLDOUT:.0%}.", None
    )
    max_memory: int | None = setting(
        SIZE_OR_ALL, f"For merging; past it, rare words are dropped. Default: {size_as_typed(MEMORY)}.", None
    )
    parity: tuple[str, ...] = setting(path("INPUT", many=True), "Parallel text on which to even out languages.", ())
    extend: str | None = setting(TOKENIZER, "Go on training this tokenizer; its ids stay.", None)
    super_after: int | None = setting(integer(0, LARGEST_VOCABULARY), "SuperBPE: span spaces after N merges.", None)
    retrain: bool = setting(
        FLAG, "Replace the tokenizer in the output folder. Its ids will change.", False, in_recipe=False
    )

    def check(self) -> None:
        self._check_model()
        if self.classic:
            weighing = {
                "--temperature": self.temperature is not None,
                "--lang-weight": bool(self.lang_weight),
                "--parity": bool(self.parity),
            }
            _refuse_beside("--classic", weighing)
        if self.extend:
            fixed_by_the_base = {
                "--digits": self.digits is not None,
                "--normalize": bool(self.normalize),
                "--super-after": self.super_after is not None,
            }
            _refuse_beside("--extend", fixed_by_the_base)
        if len(set(self.special_tokens)) < len(self.special_tokens):
            raise UsageError("A special token is given twice. Give each once.")
        least = BYTE_TOKENS + len(self.special_tokens)
        if self.vocab_size < least and self.model != WORDPIECE:
            raise UsageError(f"--vocab-size must be at least {least}: it counts the 256 bytes and the special tokens.")

    def _check_model(self) -> None:
        """Refuse what makes no sense for the model."""
        of_bpe = {
            "--classic is textbook BPE": self.classic,
            "--parity deals out merges, and only BPE has those": bool(self.parity),
            "--super-after counts merges, and only BPE has those": self.super_after is not None,
            "--extend adds merges to a BPE tokenizer": bool(self.extend),
            "--no-whole-characters is for BPE, as other models' entries are text": not self.whole_characters,
        }
        not_of_wordpiece = {
            "--split is not for WordPiece, which cuts at white space and punctuation as BERT does": bool(self.split),
            "--digits changes a split pattern, and WordPiece has none": bool(self.digits),
        }
        of_wordpiece = {
            f"--normalize {STRIP_ACCENTS} is a rule of BERT's, for WordPiece": STRIP_ACCENTS in self.normalize
        }
        senseless = {BPE: of_wordpiece, UNIGRAM: of_bpe | of_wordpiece, WORDPIECE: of_bpe | not_of_wordpiece}
        for reason, is_given in senseless[self.model].items():
            if is_given:
                raise UsageError(f"{reason}. Leave it out, or give another --model than {self.model}.")
        if self.model != BPE and (self.max_token_length or 0) > LONGEST_MATCHED:
            raise UsageError(f"With --model {self.model}, --max-token-length must be at most {LONGEST_MATCHED}.")

    @property
    def special_tokens(self) -> list[str]:
        """The special tokens that training adds: those that the model needs, the chosen ones, and the reserved."""
        chosen = self._chosen_special_tokens
        needed = {BPE: [], UNIGRAM: [UNIGRAM_UNKNOWN], WORDPIECE: list(BERT_SPECIAL)}[self.model]
        return needed + [token for token in chosen if token not in needed]

    @property
    def _chosen_special_tokens(self) -> list[str]:
        reserved = [f"<|reserved_{number}|>" for number in range(self.reserve)]
        if self.special is not None:
            return [*self.special, *reserved]
        if self.extend or self.model == WORDPIECE:  # which have their own
            return reserved
        return [DEFAULT_SPECIAL, *reserved]

    def or_default(self, given: Any, default: Any) -> Any:
        """Return a setting as it was given, or else its default. Under --classic, it then stays None."""
        if given is None and not self.classic:
            return default
        return given
