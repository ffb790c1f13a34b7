"""Which variant of the machine code a CPU gets, and that all give the same results."""

import pytest
from support import SAMPLE, cli, contents, run_kernel_tests, write_job

from tokpipe.kernels.machine_code.variants import NATIVE, PREBUILT, Variant, chosen_variant, runnable_on, this_machine

AVX512, AVX2, *_ = PREBUILT
OTHERS_THAT_RUN_HERE = [variant.name for variant in runnable_on(this_machine())[1:] if variant.name != NATIVE]


def without(features, missing):
    return tuple(feature for feature in features if feature != missing)


@pytest.mark.parametrize(
    ("triple", "features", "best"),
    [
        ("x86_64-unknown-linux-gnu", AVX512.features, "avx512"),
        ("x86_64-conda-linux-gnu", without(AVX512.features, "avx512bw"), "avx2"),
        ("x86_64-alpine-linux-musl", AVX2.features, "avx2"),
        ("x86_64-unknown-linux-gnu", without(AVX512.features, "bmi2"), "baseline"),
        ("x86_64-unknown-linux-gnu", (), "baseline"),
        ("aarch64-unknown-linux-gnu", ("neon",), "aarch64"),
        ("arm64-apple-darwin24.0.0", (), NATIVE),
        ("x86_64-apple-darwin24.0.0", AVX2.features, NATIVE),
        ("powerpc64le-unknown-linux-gnu", (), NATIVE),
    ],
)
def test_the_best_variant_that_a_machine_can_run(triple, features, best):
    assert runnable_on(Variant(NATIVE, triple, "generic", features))[0].name == best


def test_machines_that_share_a_cache_do_not_share_code():
    older = Variant(NATIVE, "x86_64-apple-darwin", "generic", AVX2.features)
    newer = older._replace(features=AVX512.features)
    checked = older._replace(checks_bounds=True)
    assert len({older.folder_name, newer.folder_name, checked.folder_name}) == 3


@pytest.mark.parametrize("name", ["avx1024", "baseline" if chosen_variant().name == "aarch64" else "aarch64"])
def test_a_variant_that_cannot_run_here_is_refused(name, small_folder):
    message = cli("show", "-t", small_folder, "a", code=2, env={"TOKPIPE_KERNELS": name}).stderr
    assert f"TOKPIPE_KERNELS is '{name}', but this machine can run only {chosen_variant().name}" in message


def test_each_variant_writes_the_same_bytes(tmp_path):
    written = []
    for name in (chosen_variant().name, *OTHERS_THAT_RUN_HERE):
        job = write_job(tmp_path / f"{name}.toml", SAMPLE, tmp_path / name)
        assert "Compiling" not in cli("run", job, env={"TOKPIPE_KERNELS": name}).stderr
        tokenizer = (tmp_path / name / "tokenizer/tokenizer.json").read_bytes()
        written.append((tokenizer, contents(tmp_path / name / "data/shards")))
    assert all(tokenizer and shards and (tokenizer, shards) == written[0] for tokenizer, shards in written)


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS_THAT_RUN_HERE)
def test_each_variant_passes_the_kernels_tests(name):
    run_kernel_tests({"TOKPIPE_KERNELS": name})
