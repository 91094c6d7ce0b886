import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import REPO, forked, until

from nsd_client import Client, errors


def test_the_examples_of_the_page(client):
    page = (REPO / "docs/locks.md").read_text()
    lock, lead, follow, *_ = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(lock, {"client": client})
    assert client.meta.get("checkpoint/latest").value == b"step-4000"
    seen = []
    exec(lead, {"client": client, "work": lambda: exec(follow, {"client": client, "print": seen.append})})
    assert seen == ["node7:8000"]
    assert not list(client.locks("scheduler"))


def test_the_service_discovery_of_the_page(client):
    page = (REPO / "docs/locks.md").read_text()
    *_, announce, watch = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    seen = []

    def note(*words):
        seen.append(words)
        if len(seen) == 2:
            raise StopIteration

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(exec, watch, {"client": client, "print": note})
        exec(announce, {"client": client, "work": lambda: until(lambda: seen, "the watcher")})
        assert isinstance(watcher.exception(), StopIteration)
    assert seen == [("services/web/node7", b"node7:8000"), ("services/web/node7", "is gone")]


def test_turns_come_in_order(client):
    def take_turn():
        with client.lock("a/turn") as lock:
            return lock.meta.add("turns"), lock.fencing_token

    with ThreadPoolExecutor(3) as pool, client.lock("a/turn") as first:
        turns = []
        for _ in range(3):
            turns.append(pool.submit(take_turn))
            until(lambda: client.get_lock("a/turn")["waiting"] == len(turns), "it to queue")
    assert [turn.result() for turn in turns] == [(n, first.fencing_token + n) for n in (1, 2, 3)]


def test_a_refusal_leaves_no_lease(client):
    with client.lock("pair", limit=2), client.lock("pair", limit=2, timeout=0):
        for timeout in (0, 0.05):
            with pytest.raises(TimeoutError, match="taken"):
                client.lock("pair", limit=2, timeout=timeout)
        with pytest.raises(errors.Conflict, match="limit of 2"):
            client.lock("pair")
        assert len(list(client.leases())) == 2


def test_guarded_writes(client):
    with client.lock("guard") as lock:
        version = lock.meta.put("g/a", b"1", if_absent=True)
        with pytest.raises(errors.PreconditionFailed):
            lock.meta.delete("g/a", if_version=version + 1)
        client.meta.guarded(versions={"g/a": version, "g/b": 0}).update({"g/b": b"", "g/c": b""})
        with pytest.raises(errors.PreconditionFailed):
            lock.meta.guarded(versions={"g/b": 0}).update({"g/d": b""})
        assert lock.meta.delete("g/a")
        assert lock.meta.delete_prefix("g/") == 2
        with forked(lock.release):
            pass
        assert lock.meta.add("g/n") == 1
    assert lock.lost
    with pytest.raises(errors.Fenced):
        lock.meta.add("g/n")


def test_a_key_goes_with_its_lease(client):
    with client.lease(ttl=2) as lease:
        client.meta.put("leased", b"", lease=lease)
        assert not lease.wait_until_lost(2.5)
        client.meta.get("leased")
    with pytest.raises(errors.NotFound):
        client.meta.get("leased")


PAUSED_HOLDER = """
import os, signal, sys, nsd_client
with nsd_client.Client(sys.argv[1]).lock("paused", ttl=2) as lock:
    os.kill(os.getpid(), signal.SIGSTOP)
    print(lock.lost)
    lock.meta.put("paused", b"stale")
"""


def test_a_holder_that_is_paused_past_its_ttl_cannot_write(shared):
    args = [sys.executable, "-c", PAUSED_HOLDER, shared.endpoint]
    holder = subprocess.Popen(args, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with Client(shared.endpoint) as client, holder:
        os.waitpid(holder.pid, os.WUNTRACED)
        try:
            with client.lock("paused", timeout=60) as lock:
                lock.meta.put("paused", b"fresh")
        finally:
            holder.send_signal(signal.SIGCONT)
        out, err = holder.communicate()
        assert (out, "errors.Fenced" in err, client.meta.get("paused").value) == ("True\n", True, b"fresh")
