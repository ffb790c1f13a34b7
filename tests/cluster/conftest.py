import contextlib

import pytest
from servers import KEY, RAY_ENVIRONMENT, SECRET, RayCluster, Seaweed, kill_tree


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    yield server
    kill_tree(server.process)


@pytest.fixture
def s3(seaweed, monkeypatch):
    for name, value in {"ENDPOINT_URL": seaweed.endpoint, "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return seaweed


@pytest.fixture(scope="session")
def cluster():
    with contextlib.closing(RayCluster()) as running, pytest.MonkeyPatch.context() as patch:
        for name, value in RAY_ENVIRONMENT.items():
            patch.setenv(name, value)
        for _ in range(2):
            running.add_node(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET)
        yield running
