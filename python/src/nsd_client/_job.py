"""A job."""

import os
import secrets
import socket
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _tasks
from ._cluster import WAIT_SLICE, Cluster, Request, given
from ._member import Member
from ._meta import Meta
from ._watch import Watch
from ._worker import Worker


class Job:
    """A job, as `Client.create_job` and `Client.get_job` return it."""

    id: int
    meta: Meta
    """The metadata that goes with the job."""

    def __init__(self, cluster: Cluster, id: int) -> None:
        self.id, self.meta = id, Meta(cluster, id)
        self._cluster, self._path = cluster, f"/jobs/{id}"

    def info(self) -> dict[str, Any]:
        """Return the job's settings, state and times, with the fields of the HTTP API."""
        return dict(self._cluster.json("GET", self._path))

    def members(self) -> Iterator[dict[str, Any]]:
        """Yield the members by role and rank, with the fields of the HTTP API."""
        return self._cluster.items(self._path + "/members")

    def watch_members(self) -> Iterator[dict[str, Any]]:
        """Yield the members, and each again when it registers, gets or loses a rank, or goes.

        One that the job no longer lists has `deleted`. Otherwise this is like `Meta.watch`.
        """
        path, query = self._path + "/watch", {"members": "true"}
        for change in Watch(self._cluster, path, query, lambda: ({"member": m} for m in self.members())):
            yield {**change["member"], "deleted": "deleted" in change}

    def reserve_vpids(self, count: int) -> range:
        """Return consecutive vpids that nobody else in the job has."""
        start = self._cluster.json("POST", self._path + "/vpids", {"count": count})["start"]
        return range(start, start + count)

    def join(
        self,
        id: str | None = None,
        *,
        role: str | None = None,
        host: str | None = None,
        ip: str | None = None,
        slots: int | None = None,
        rank: int | None = None,
        data: str | None = None,
        replace: bool = False,
    ) -> Member:
        """Register a member, and keep it alive from a thread until it leaves.

        `id` defaults to the host and pid. `replace` fences a live member with that ID.
        """
        host = host or socket.gethostname()
        fields = {
            "role": role,
            "host": host,
            "ip": ip,
            "pid": os.getpid(),
            "slots": slots,
            "rank": rank,
            "data": data,
        }
        return Member(
            self._cluster, self.info(), f"{host}-{os.getpid()}" if id is None else id, fields, replace
        )

    def submit(
        self,
        payloads: Iterable[bytes],
        *,
        max_attempts: int | None = None,
        gpus: int | None = None,
        cpus: int | None = None,
    ) -> list[int]:
        """Add a task for each payload, and return their IDs. If one is invalid, none is sent.

        Each needs `gpus` of a worker's GPUs and `cpus` of its slots, if either is given.
        """
        fields = {"max_attempts": max_attempts, "needs": given({"gpus": gpus, "cpus": cpus}) or None}
        return _tasks.submit(self._cluster, self._path, payloads, fields)

    def work(
        self, function: Callable[[bytes], bytes | None], *, slots: int = 1, until_empty: bool = False
    ) -> None:
        """Join the job, and call `function` with each task's payload, from `slots` threads.

        What it returns is the result, and an exception fails the attempt. A task may run more
        than once, and one result is recorded. No election or outage ends the work.

        It returns when the queue is drained, the job closes or, with `until_empty`, once tasks
        were submitted and none is left that a worker could run. It takes no task that needs a GPU or
        several slots. If the worker times out or is unregistered, it
        claims no more, and raises Fenced once its running calls have returned.
        """
        member = self.join(f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}", slots=slots)
        Worker(self._cluster, self._path, member, function).run(slots, until_empty)

    def tasks(self, state: str | None = None) -> Iterator[dict[str, Any]]:
        """Yield the tasks in order, with the fields of the HTTP API. `payload` and `result` are bytes.

        `state` is "pending", "running", "done" or "dead".
        """
        return _tasks.tasks(self._cluster, self._path, state)

    def results(self) -> list[bytes | None]:
        """Return each task's result in order, with None for one that is dead or unfinished.

        A result that is a file is read. If that is missing or has changed, this raises Error.
        """
        return [_tasks.read_result(task) for task in self.tasks()]

    def abort(self, message: str) -> None:
        """Fail the job, which ends every wait in it."""
        self._cluster.json("POST", self._path + "/abort", {"message": message})

    def cancel(self) -> None:
        """Fail the job, and stop its running tasks. Their results so far stay."""
        self._cluster.json("POST", self._path + "/cancel")

    def exclude(self, name: str, *, undo: bool = False) -> None:
        """Put a member ID or a host out of the job, with no restart spent, or let it back in."""
        self._cluster.json("POST", self._path + "/exclude", {"name": name, "undo": undo})

    def events(self, *, after: int = 0, follow: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the events whose `seq` is above `after`, with the fields of the HTTP API.

        With `follow`, wait for new ones until the job has finished or failed.
        """
        while True:
            # The state is read first, so a list that follows the job's end has its last event.
            waits = follow and self.info()["state"] not in ("finished", "failed")
            request = Request("GET", self._path + "/events", query={"after": after})
            request.wait = WAIT_SLICE if waits else 0
            page = self._cluster.call(request).json()
            for event in page["items"]:
                after = event["seq"]
                yield event
            if not waits and "next" not in page:
                return

    def delete(self, *, force: bool = False) -> None:
        """Free the job's name and all that it holds. With live members, that takes `force`."""
        self._cluster.json("DELETE", self._path, force="true" if force else None)
