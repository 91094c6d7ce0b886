import os
import signal
import tempfile

import pytest
from harness import Cluster, nsd_binary

from nsd_client import Client


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NSD_") and name != "NSD_BINARY"]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    return nsd_binary(tmp_path_factory.mktemp("bin"))


@pytest.fixture(scope="session")
def shared(binary, tmp_path_factory):
    """A server for the tests that do it no harm."""
    with Cluster(binary, tmp_path_factory.mktemp("shared"), size=1) as cluster:
        cluster.leader()
        yield cluster


@pytest.fixture
def client(shared):
    with Client(shared.endpoint) as client:
        yield client


@pytest.fixture
def cluster(binary, tmp_path):
    """Three servers for one test."""
    with Cluster(binary, tmp_path) as cluster:
        cluster.leader()
        yield cluster


@pytest.fixture
def user(binary, tmp_path, monkeypatch):
    """A user with nsd on the PATH and no configuration, whose folders are the test's."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nsd").symlink_to(binary)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    for name in ("TMPDIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
