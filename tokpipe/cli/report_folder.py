"""Where the command line writes a dataset's report if no -o is given. Python's function then writes nothing."""

from tokpipe.dataset.folder import REPORT
from tokpipe.dataset.manifest import is_dataset
from tokpipe.log import log
from tokpipe.storage.files import can_write_in
from tokpipe.storage.locations import location
from tokpipe.storage.output import Output
from tokpipe.storage.owners import Owner


def own_report_folder(path: str) -> str | None:
    """Return the folder in which a dataset keeps its own report, or None if the dataset can only be read."""
    dataset = location(path)
    if is_dataset(dataset) and not can_write_in(Output(dataset, Owner.DATASET).scratch):
        log.warning("%s can only be read, so the report is only printed. Give -o to keep it.", dataset)
        return None
    return str(dataset / REPORT)
