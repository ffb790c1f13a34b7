"""Warning of a language that goes by several labels, and so counts as several."""

import shlex
from collections.abc import Collection

from tokpipe.log import log, some

_GROUPS_NAMED = 5


def warn_of_twin_labels(labels: Collection[str]) -> None:
    """Name the --lang-map that would join the labels which mean the same, if there are such."""
    labels = [label for label in labels if "," not in label and "=" not in label]  # --lang-map cannot name those
    if len(labels) < 2:
        return
    from tokpipe.text.languages import twin_labels  # slow to load

    # The label that is kept is the plainest.
    groups = [sorted(group, key=lambda label: (not label.islower(), len(label))) for group in twin_labels(labels)]
    if not groups:
        return
    renamings = ",".join(f"{old}={new}" for new, *others in groups for old in others)
    log.warning(
        "These labels seem to mean one language, but each counts as its own: %s. To join them, give --lang-map %s "
        "where the corpus is read.",
        some([" = ".join(group) for group in groups], _GROUPS_NAMED),
        shlex.quote(renamings),
    )
