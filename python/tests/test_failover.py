import http.client
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import Cluster, free_addrs, until

from nsd_client import Client, errors


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_the_only_known_server_fails(cluster, fault):
    leader = cluster.leader()
    with Client(leader, timeout=60) as client, ThreadPoolExecutor() as pool:
        job = client.create_job(roles={"worker": 1}, ttl=3)
        with job.join() as member:
            member.wait_for_rank()
            late = pool.submit(client.get_tag, "late", wait=120)
            sums = [job.meta.add("n") for _ in range(20)]
            cluster.servers[leader].signal(fault)
            sums += [job.meta.add("n") for _ in range(20)]
            assert sums == list(range(1, 41))
            assert client.assign_tag("late") == late.result()
            assert not member.wait_for_interruption(4), "it outlives its ttl under the new leader"
        assert job.info()["state"] == "finished"


@contextmanager
def losing_replies(addr):
    """Pass requests on to `addr`, and drop the reply to every write."""
    lost = []

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(addr)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                reply = upstream.getresponse().read()
            if self.command == "GET":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + reply)
            else:
                lost.append(reply)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{relay.server_port}", lost
        finally:
            relay.shutdown()


def test_a_write_whose_reply_is_lost_acts_once(shared):
    with losing_replies(shared.endpoint) as (addr, lost), Client(addr) as client:
        assert client.meta.add("once") == 1
        assert len(lost) == 1


def test_a_write_that_nobody_confirms_has_an_unknown_outcome(binary, tmp_path):
    with Cluster(binary, tmp_path, size=1) as cluster, Client(cluster.leader(), timeout=1) as client:
        client.assign_tag()
        cluster.servers[cluster.endpoint].signal(signal.SIGSTOP)
        with pytest.raises(errors.OutcomeUnknown):
            client.assign_tag()


def test_no_write_goes_to_another_cluster(shared, binary, tmp_path):
    with (
        Cluster(binary, tmp_path, size=1) as own,
        Client([own.leader(), shared.endpoint], timeout=1) as client,
    ):
        client.assign_tag()
        own.servers[own.endpoint].kill()
        with pytest.raises(errors.Error, match="belongs to cluster"):
            client.assign_tag()


def test_no_write_goes_to_a_cluster_that_took_the_address(binary, tmp_path_factory):
    with Cluster(binary, tmp_path_factory.mktemp("old"), size=1) as old:
        client = Client(old.leader(), timeout=1)
        client.assign_tag()
        client.close()  # so that no broken connection warns it
    with Cluster(binary, tmp_path_factory.mktemp("new"), size=1, addrs=old.addrs) as new:
        new.leader()
        with pytest.raises(errors.Unavailable, match="cluster"):
            client.assign_tag()
        assert Client(new.endpoint).assign_tag() == 2000


def test_an_unreachable_cluster_is_named():
    [addr] = free_addrs(1)
    with pytest.raises(errors.Unavailable, match=f"{addr}.*refused"):
        Client(addr, timeout=0.1).assign_tag()


def test_a_state_folders_server_is_followed(binary, tmp_path):
    config = tmp_path / "config.json"
    client = Client(state_dir=tmp_path, timeout=0.1)
    with pytest.raises(errors.Unavailable, match="no server is running"):
        client.assign_tag()
    with Cluster(binary, tmp_path, size=1) as cluster, Client(state_dir=tmp_path, timeout=0.001) as client:
        config.write_text(f'{{"addr": "{free_addrs(1)[0]}"}}')
        with ThreadPoolExecutor() as pool:
            tag = pool.submit(client.assign_tag)
            until(lambda: any(s.failed_at > 0 for s in client._cluster._ranked()), "a failed attempt")
            (moved := tmp_path / "moved").write_text(f'{{"addr": "{cluster.leader()}"}}')
            moved.rename(config)
            assert tag.result() == 2000
