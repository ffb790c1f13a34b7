"""Machine code that is not as it was built is never run."""

import random

import pytest
from machine_code_support import MODULE, NOTICE, copy_package, environment, messages_of_a_run, prebuilt_file

from tokpipe.kernels.machine_code.files import PREBUILT_ROOT, CodeFile, DamagedCodeError
from tokpipe.kernels.machine_code.variants import PREBUILT, chosen_variant


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


@pytest.fixture
def file(tmp_path):
    """A real file of machine code, below tmp_path."""
    file = CodeFile(MODULE, chosen_variant())
    file.write(tmp_path, file.read(PREBUILT_ROOT))
    assert file.read(tmp_path) == file.read(PREBUILT_ROOT)
    return file


def test_flipped_cut_and_longer_files_are_refused(file, tmp_path):
    path = tmp_path / file.place
    intact = path.read_bytes()
    bits = [0, 8 * len(intact) - 1, *random.Random(0).sample(range(8 * len(intact)), 300)]
    other_sizes = [b"", intact[:20], intact[:-1], intact[:-32], intact + b"\n", bytes(len(intact))]
    for content in [*(flipped(intact, bit) for bit in bits), *other_sizes]:
        path.write_bytes(content)
        with pytest.raises(DamagedCodeError, match="is damaged"):
            file.read(tmp_path)


def test_intact_code_in_the_place_of_other_code_is_refused(file, tmp_path):
    other_variant = next(variant for variant in PREBUILT if variant != file.variant)
    for other in (file._replace(module="tokpipe.kernels.count.ids"), file._replace(variant=other_variant)):
        other.write(tmp_path, b"")
        (tmp_path / other.place).write_bytes((tmp_path / file.place).read_bytes())
        with pytest.raises(DamagedCodeError):
            other.read(tmp_path)


def test_damaged_code_is_named_and_compiled_anew(tmp_path):
    installed = prebuilt_file(copy_package(tmp_path))
    installed.write_bytes(flipped(installed.read_bytes(), 8 * 100))
    variables = environment(tmp_path / "cache")
    warning = f"{installed} is damaged, so it is not run. Reinstall tokpipe to mend it.\n"
    first = messages_of_a_run(variables, cwd=tmp_path)
    assert first.startswith(warning) and NOTICE in first
    assert messages_of_a_run(variables, cwd=tmp_path) == warning

    (cached,) = (tmp_path / "cache").rglob("*.code")
    cached.write_bytes(flipped(cached.read_bytes(), 8 * 100))
    assert f"{cached} is damaged, so it is compiled anew" in messages_of_a_run(variables, cwd=tmp_path)
    assert messages_of_a_run(variables, cwd=tmp_path) == warning
