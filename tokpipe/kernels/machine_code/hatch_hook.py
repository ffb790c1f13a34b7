"""The hook by which building a wheel compiles the kernels. pyproject.toml names it, and nothing imports it."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface[Any]):
    """Puts the machine code in a wheel, or for an editable install in the checkout."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)  # the package is not installed yet
        from tokpipe.kernels.machine_code.building import build, build_in_place
        from tokpipe.kernels.machine_code.files import PREBUILT_ROOT

        self._scratch = Path(tempfile.mkdtemp(prefix="tokpipe-kernels-"))  # the source may be read-only
        if version == "editable":
            build_in_place()
        else:
            build(self._scratch)
            build_data["force_include"][str(self._scratch)] = str(PREBUILT_ROOT.relative_to(self.root))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch)
