import contextlib

import pytest
from servers import KEY, RAY_ENVIRONMENT, SCOPED_KEY, SECRET, RayCluster, Seaweed, kill_tree


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """An S3 server, which a run finds only if its URLs say where it is."""
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    yield server
    kill_tree(server.process)


@pytest.fixture(autouse=True)
def no_other_endpoint(monkeypatch):
    """Keep a URL that has lost its endpoint on loopback, where it fails."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")


@pytest.fixture
def s3(seaweed, monkeypatch):
    """The same server, with its endpoint and credentials in the environment."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    return seaweed


@pytest.fixture(scope="session")
def cluster():
    """A Ray cluster of two worker nodes, which have the S3 server's scoped key."""
    with contextlib.closing(RayCluster()) as running, pytest.MonkeyPatch.context() as patch:
        for name, value in RAY_ENVIRONMENT.items():
            patch.setenv(name, value)
        for _ in range(2):
            running.add_node(AWS_ACCESS_KEY_ID=SCOPED_KEY, AWS_SECRET_ACCESS_KEY=SECRET)
        yield running
