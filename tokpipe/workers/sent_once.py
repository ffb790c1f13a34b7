"""The mark of a value that is too large to travel with every task."""


class SentOnce:
    """A value that a cluster gets once, and that each of its workers unpickles once. Local workers ignore this."""

    def __sent_as__(self) -> str:
        """Return a key that is equal only for interchangeable values."""
        raise NotImplementedError
