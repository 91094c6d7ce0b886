"""Leases, and the locks that they hold."""

import contextlib
import math
import threading
import time
from typing import Any

from ._cluster import FIRST_LIMIT, Cluster, Request, log, segment, slices
from ._fork import this_process
from ._meta import Meta
from .errors import Error, Fenced, NotFound, OutcomeUnknown, Unavailable


class Lease:
    """This process's proof of life, as `Client.lease` returns it. A thread renews it.

    A `with` block revokes it at its end. A forked child neither renews nor revokes it.
    """

    id: int

    def __init__(self, cluster: Cluster, ttl: float) -> None:
        sent = time.monotonic()
        reply = cluster.json("POST", "/leases", {"ttl_ms": round(ttl * 1000)})
        self.id = reply["lease"]
        self._cluster, self._path, self._process = cluster, f"/leases/{self.id}", this_process()
        self._ttl: float = reply["ttl_ms"] / 1000
        if time.monotonic() - sent > self._ttl / 2:  # too little is left to renew in
            sent = time.monotonic()
            cluster.call(Request("POST", f"{self._path}/renew", keyed=False))
        self._deadline = sent + self._ttl
        self._ended = threading.Event()
        threading.Thread(target=self._keep_alive, name=f"nsd lease {self.id}", daemon=True).start()

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(Error):  # the ttl will do it
            self.revoke()

    @property
    def lost(self) -> bool:
        """Whether it has ended, or a ttl has passed since its last acknowledged renewal was sent."""
        if time.monotonic() >= self._deadline:
            self._deadline = 0  # so that it stays lost
            return True
        return self._ended.is_set()

    def wait_until_lost(self, timeout: float = math.inf) -> bool:
        """Return `lost`, as soon as it is true or after `timeout`."""
        end = time.monotonic() + timeout
        while not self.lost and (left := min(end, self._deadline) - time.monotonic()) > 0:
            self._ended.wait(left)
        return self.lost

    def revoke(self) -> None:
        """End the lease, which frees its locks and deletes its keys."""
        if self._process == this_process():
            self._ended.set()
            with contextlib.suppress(Fenced):
                self._cluster.json("DELETE", self._path)

    def _keep_alive(self) -> None:
        period = self._ttl / 4
        renewal = Request(
            "POST", f"{self._path}/renew", timeout=period, limit=min(period, FIRST_LIMIT), keyed=False
        )
        pause = period
        while not self.wait_until_lost(pause):
            sent = time.monotonic()
            try:
                self._cluster.call(renewal)
            except (Fenced, NotFound):
                break
            except Error as e:
                passing = isinstance(e, Unavailable | OutcomeUnknown)
                (log.info if passing else log.warning)("nsd: lease %d was not renewed: %s", self.id, e)
                pause = 0.05 if passing else period
            else:
                if not self.lost:
                    self._deadline = sent + self._ttl
                pause = sent + period - time.monotonic()
        self._ended.set()


class Lock:
    """One grant of a lock, as `Client.lock` returns it. A `with` block releases it at its end.

    It can be lost at any time, so guard what it protects with `meta` or `fencing_token`.
    """

    name: str
    fencing_token: int
    """Higher than that of every earlier grant."""
    lease: Lease
    meta: Meta
    """The namespace's metadata. Its writes raise Fenced once this grant is over."""

    def __init__(self, cluster: Cluster, name: str, lease: Lease, fencing_token: int) -> None:
        self.name, self.lease, self.fencing_token = name, lease, fencing_token
        self.meta = Meta(cluster, None).guarded(lock=self)

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        self.lease.__exit__()

    @property
    def lost(self) -> bool:
        """Whether another may hold it by now. Reading it makes no call."""
        return self.lease.lost

    def wait_until_lost(self, timeout: float = math.inf) -> bool:
        """Return `lost`, as soon as it is true or after `timeout`."""
        return self.lease.wait_until_lost(timeout)

    def release(self) -> None:
        """Hand the lock on."""
        self.lease.revoke()


def acquire(cluster: Cluster, name: str, fields: dict[str, Any], ttl: float, timeout: float) -> Lock:
    """Wait for a lock under a new lease, and queue again if that is lost meanwhile."""
    end = time.monotonic() + timeout
    while True:
        with contextlib.ExitStack() as unless_held:
            lease = unless_held.enter_context(Lease(cluster, ttl))
            token = _wait_for_turn(cluster, name, lease, fields, max(end - time.monotonic(), 0))
            if token is not None:
                unless_held.pop_all()
                return Lock(cluster, name, lease, token)
        if time.monotonic() >= end:
            raise TimeoutError(f"the lock {name!r} is taken")


def _wait_for_turn(
    cluster: Cluster, name: str, lease: Lease, fields: dict[str, Any], timeout: float
) -> int | None:
    body = {**fields, "lease": lease.id, "try": timeout == 0}
    with contextlib.suppress(Fenced):
        for wait in slices(timeout):
            try:
                reply = cluster.call(Request("POST", f"/locks/{segment(name)}", body, wait=wait)).json()
            except (Unavailable, OutcomeUnknown):
                if lease.lost or timeout == 0:
                    raise
                continue
            if lease.lost:
                break
            if reply["held"]:
                return int(reply["fencing_token"])
    return None
