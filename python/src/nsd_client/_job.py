"""A job."""

import os
import socket
from collections.abc import Iterator
from typing import Any

from ._cluster import Cluster
from ._member import Member
from ._meta import Meta


class Job:
    """A job, as `Client.create_job` and `Client.get_job` return it."""

    id: int
    meta: Meta
    """The metadata that goes with the job."""

    def __init__(self, cluster: Cluster, id: int) -> None:
        self.id, self.meta = id, Meta(cluster, id)
        self._cluster, self._path = cluster, f"/jobs/{id}"

    def info(self) -> dict[str, Any]:
        """Return the job's settings and state, with the fields of the HTTP API."""
        return dict(self._cluster.json("GET", self._path))

    def members(self) -> Iterator[dict[str, Any]]:
        """Yield the members by role and rank, with the fields of the HTTP API."""
        return self._cluster.items(self._path + "/members")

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

    def abort(self, message: str) -> None:
        """Fail the job, which ends every wait in it."""
        self._cluster.json("POST", self._path + "/abort", {"message": message})

    def delete(self, *, force: bool = False) -> None:
        """Free the job's name and all that it holds. With live members, that takes `force`."""
        self._cluster.json("DELETE", self._path, force="true" if force else None)
