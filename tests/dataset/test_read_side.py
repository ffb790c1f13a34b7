"""Reading a dataset needs its manifest and shards, and nothing of what a run keeps in order to resume."""

import shutil
import sys

from support import ROOT, call

READ = """
import sys, tokpipe
dataset = tokpipe.Dataset(sys.argv[1])
assert len(dataset[0]) and len(dataset.windows(8)[0])
assert not {"tokpipe.kernels", "llvmlite"} & set(sys.modules)
assert dataset.trace(offset=0)  # which loads the tokenizer
print(*sys.modules)
"""


def test_reading_needs_neither_the_state_nor_its_modules(tmp_path):
    hidden = shutil.ignore_patterns(".tokpipe")
    dataset = shutil.copytree(ROOT / "tests/golden/1/dataset", tmp_path / "dataset", ignore=hidden)
    modules = call(sys.executable, "-c", READ, dataset).stdout.split()
    assert "tokpipe.dataset.reader" in modules
    unneeded = ("tokpipe.dataset.state", "tokpipe.encoding", "tokpipe.kernels.bpe_encode.encode", "numba")
    assert not [name for name in modules if name.startswith(unneeded)]
