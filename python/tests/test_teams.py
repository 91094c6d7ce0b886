"""Namespaces, and tokens that are revoked and replaced."""

import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from harness import Cluster, until
from torch.distributed.elastic.rendezvous import RendezvousParameters
from torch.distributed.elastic.rendezvous.registry import get_rendezvous_handler

from nsd_client import Client, errors


class Team:
    """The namespace vision, whose token is in a file."""

    def __init__(self, cluster, admin_file, file):
        self.cluster, self.admin_file, self.file = cluster, admin_file, file
        self.nsd("namespace", "create", "vision")
        self.give_token("first")

    def nsd(self, *args):
        flags = ["--addr", self.cluster.endpoint, "--token-file", self.admin_file, "--timeout", "1m"]
        return subprocess.check_output([self.cluster.binary, *args, *flags], text=True)

    def give_token(self, name):
        self.file.write_text(self.nsd("token", "create", name, "--namespace", "vision"))

    def client(self, **settings):
        return Client(self.cluster.endpoint, **{"token_file": self.file, **settings})


def is_ready(addr):
    with contextlib.closing(HTTPConnection(addr, timeout=1)) as c, contextlib.suppress(OSError):
        c.request("GET", "/readyz")
        return c.getresponse().status == 200
    return False


@pytest.fixture
def team(binary, tmp_path):
    (admin_file := tmp_path / "admin").write_text("the-cluster-token")
    with Cluster(binary, tmp_path, size=1, flags=["--token-file", admin_file]) as cluster:
        until(lambda: is_ready(cluster.endpoint), "the server")
        yield Team(cluster, admin_file, tmp_path / "token")


def test_the_namespace_is_the_one_given_or_the_tokens(team, monkeypatch):
    assert team.client().whoami() == {"name": "first", "access": "write", "namespace": "vision"}
    team.client().meta.update({"k": b"v"})
    with pytest.raises(errors.Forbidden, match="vision"):
        team.client(namespace="default").assign_tag()
    monkeypatch.setenv("NSD_NAMESPACE", "vision")
    assert team.client(token_file=team.admin_file).meta.get("k").value == b"v"
    with pytest.raises(errors.NotFound):
        team.client(token_file=team.admin_file, namespace="default").meta.get("k")


def test_a_new_token_is_checked_for_the_default_namespace_too(team):
    team.file.write_text(team.nsd("token", "create", "mine", "--namespace", "default"))
    client = team.client(namespace="default")
    assert client.assign_tag() == 2000
    team.nsd("token", "revoke", "mine")
    team.give_token("second")
    for _ in range(2):
        with pytest.raises(errors.Forbidden, match="vision"):
            client.assign_tag()


def test_a_member_outlasts_a_refused_token(team, caplog):
    client = team.client()
    with client.create_job(ttl=120).join() as member:
        team.nsd("token", "revoke", "first")
        until(lambda: "no heartbeat" in caplog.text, "a warning")
        team.file.write_text("")
        with pytest.raises(errors.Unauthorized):
            client.assign_tag()
        assert not member.interrupted
        team.give_token("second")
        assert client.assign_tag() == 2000


def test_torchrun_outlasts_a_refused_token(team, caplog, request, monkeypatch):
    def agent(**conf):
        parameters = RendezvousParameters("nsd", team.cluster.endpoint, "train", 1, 1, ttl="2m", **conf)
        return get_rendezvous_handler(parameters)

    monkeypatch.setenv("NSD_NAMESPACE", "")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, on_sigterm))
    with pytest.raises(errors.NotFound, match="speech"):
        agent(token_file=team.admin_file, namespace="speech")
    handler = agent(token_file=team.file, namespace="vision")
    assert os.environ["NSD_NAMESPACE"] == "vision"
    store = handler.next_rendezvous().store
    team.nsd("token", "revoke", "first")
    with pytest.raises(errors.Unauthorized):
        agent(token_file=team.file)
    with ThreadPoolExecutor() as pool:
        added = pool.submit(store.add, "k", 1)
        until(lambda: "refuses the token" in caplog.text, "a warning")
        assert handler.num_nodes_waiting() == 0
        team.give_token("second")
        assert added.result() == 1
    assert handler.shutdown()
    assert team.client().get_job("train").info()["state"] == "finished"


def test_what_a_server_does_not_know_names_the_upgrade(team):
    cluster = team.client()._cluster
    for method, path, body in [("GET", "/novel", None), ("POST", "/tags", {"novel": 1})]:
        with pytest.raises(errors.Conflict, match=r"nsd cluster upgrade.*novel"):
            cluster.json(method, path, body)


def test_usage_names_the_largest_jobs(team):
    with team.client() as client:
        for name, size in {"small": 10, "large": 5000}.items():
            client.create_job(name).meta.put("k", b"x" * size)
        (namespace,) = client.usage(jobs=1)["namespaces"]
    assert [job["label"] for job in namespace["jobs"]] == ["large"]
    assert namespace["kinds"]["keys"] > 5010
