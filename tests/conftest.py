import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    HF_DATASETS_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    AWS_EC2_METADATA_DISABLED="true",
    TOKENIZERS_PARALLELISM="false",
)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support", "shared_folders")

import support  # noqa: E402

import tokpipe  # noqa: E402
from tokpipe.storage.stores import Store  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the tests that are marked as slow.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def forget_earlier_stores():
    """Once a store is in use, workers are spawned, and would not see what a later test patches."""
    Store.in_use = False


@pytest.fixture(scope="session")
def small_folder(tmp_path_factory):
    """A tokenizer folder, trained on the shipped sample."""
    folder = tmp_path_factory.mktemp("tokenizers") / "small"
    tokpipe.train(support.SAMPLE, folder, vocab_size=1500)
    return folder


@pytest.fixture(scope="session")
def small(small_folder):
    return tokpipe.Tokenizer.load(small_folder)


@pytest.fixture(scope="session")
def gpt2():
    return tokpipe.Tokenizer.load(support.shared("tokenizers/gpt2.tokenizer.json.zst"))
