"""Writing the files of a report or an inventory."""

from collections.abc import Mapping

from tokpipe.storage.files import same_content
from tokpipe.storage.output import Output


def write_if_changed(output: Output, files: Mapping[str, bytes]) -> None:
    """Write some files together, unless the folder has them all with just this content."""
    if not all(same_content(output.root / name, content) for name, content in files.items()):
        output.write(files)
