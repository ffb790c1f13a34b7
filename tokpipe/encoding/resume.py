"""SHIM"""

from typing import Any

from tokpipe.encoding import plan


def make_plan(journal: Any, wanted: Any, listing: Any, corpus: Any, overwrite: Any, resources: Any) -> Any:  # SHIM
    return plan.make_plan(journal, wanted, listing, corpus, resources, overwrite=overwrite)
