"""The `Trainer` of prune."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tokpipe.errors import UsageError
from tokpipe.settings.pruning import Pruning
from tokpipe.tokenizer import Tokenizer
from tokpipe.training import defaults
from tokpipe.training.metadata import BASE
from tokpipe.training.trainer import Learned

if TYPE_CHECKING:  # these load kernels
    from tokpipe.training.pruning.pruner import Pruner
    from tokpipe.training.sampling.sampler import Sampler

ENTRIES = "entries"  # the key in training.json of how many entries stay, by reason

# Returns the ids that `vocab` calls unreachable. It is the audit's, which this package may not import.
FindUnreachable = Callable[[Tokenizer], list[int]]


class PruneTrainer:
    """Chooses among the entries of a base."""

    def __init__(self, base: Tokenizer, settings: Pruning, find_unreachable: FindUnreachable) -> None:
        if settings.vocab_size >= base.vocab_size:
            raise UsageError(
                f"--vocab-size must be below the {base.vocab_size:,} entries of {base.name}. "
                "To add entries, use train --extend."
            )
        self.base = base
        self.settings = settings
        self._find_unreachable = find_unreachable
        self._pruner: Pruner | None = None

    def prepare(self) -> "Pruner":
        """Study the base, which takes seconds, and refuse it or the size if they will not do."""
        from tokpipe.training.pruning.pruner import Pruner

        if self._pruner is None:
            self._pruner = Pruner(self.base, self.settings.vocab_size, self._find_unreachable)
        return self._pruner

    def train(self, sampler: "Sampler", name: str) -> Learned:
        return self.prepare().prune(sampler, name, defaults.max_memory(self.settings.for_sampling()))

    @staticmethod
    def summarize(metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {BASE: metadata[BASE], ENTRIES: metadata[ENTRIES]}
