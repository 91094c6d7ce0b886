"""The entry point, and the name service."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._cluster import MAX_TIMEOUT, Cluster, Request, segment, slices
from ._config import Settings, resolve
from ._job import Job
from ._lock import Lease, Lock, acquire
from ._meta import Meta
from ._settings import StrPath, split_addrs
from .errors import NotFound


class Client:
    """A connection to a cluster, safe for threads. All times are in seconds.

    `addr` names one or more servers, as "HOST:PORT,HOST:PORT" or a list; the rest are discovered.
    `state_dir` is instead a state folder whose server is running. These two, `token_file`,
    `namespace` and `tls_ca` default to NSD_ADDR and the like, and then to the config.json in the
    folder `config`, NSD_CONFIG or ~/.config/nsd. With no namespace, calls act in the token's. The
    token file is read again whenever a server refuses the token. A call keeps trying to reach the
    cluster for `timeout`, and never acts twice. On Linux, a client with no address, token or CA
    uses the default address only if this user or root listens there.
    """

    meta: Meta
    """The namespace's metadata, which belongs to no job."""

    def __init__(
        self,
        addr: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        token_file: StrPath | None = None,
        namespace: str | None = None,
        tls_ca: StrPath | None = None,
        state_dir: StrPath | None = None,
        config: StrPath | None = None,
        timeout: float = 15,
    ) -> None:
        if not 0 < timeout <= MAX_TIMEOUT:
            raise ValueError(f"timeout is {timeout}; give more than 0 and at most {MAX_TIMEOUT:g} seconds")
        addrs = split_addrs(addr) if isinstance(addr, str) else addr
        settings = resolve(Settings(addrs, token_file, tls_ca, namespace, state_dir), config)
        if token and settings.state_dir:
            raise ValueError("a state folder has a token of its own; give addr with the token")
        self._cluster = Cluster(settings, token, timeout)
        self.meta = Meta(self._cluster, None)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the idle connections. Members stay in their jobs until they leave."""
        self._cluster.close()

    def whoami(self) -> dict[str, str]:
        """Return the token's `name`, if it has one, its `access`, and the `namespace` of the calls."""
        return dict(self._cluster.json("GET", "/whoami"))

    def usage(self, jobs: int = 10) -> dict[str, Any]:
        """Return what uses the space, as in the HTTP API, with so many of each namespace's largest jobs."""
        return dict(self._cluster.json("GET", "/usage", jobs=jobs))

    def assign_tag(self, name: str | None = None) -> int:
        """Return the tag of a name, which is new if the name is. No name always gets a new tag."""
        return int(self._cluster.json("POST", "/tags", {"name": name})["tag"])

    def get_tag(self, name: str, *, wait: float = 0) -> int:
        """Return the tag of a name, or raise NotFound if it has none after `wait`."""
        return int(self._cluster.lookup(f"/tags/{segment(name)}", wait).json()["tag"])

    def tag_name(self, tag: int) -> str | None:
        """Return the name of a tag, or None if it was assigned with none, or raise NotFound."""
        for found in self._cluster.items("/tags", tag=tag):
            return str(found["name"]) if "name" in found else None
        raise NotFound(f"there is no tag {tag} in this namespace")

    def define_type(self, name: str) -> int:
        """Return the datatype ID of a name, which is new if the name is."""
        return int(self._cluster.json("POST", "/types", {"name": name})["type"])

    def get_type(self, name: str, *, wait: float = 0) -> int:
        """Return the datatype ID of a name, or raise NotFound if it has none after `wait`."""
        return int(self._cluster.lookup(f"/types/{segment(name)}", wait).json()["type"])

    def type_name(self, type: int) -> str:
        """Return the name of a datatype, or raise NotFound."""
        for found in self._cluster.items("/types", type=type):
            return str(found["name"])
        raise NotFound(f"there is no type {type} in this namespace")

    def create_cell(self, site: str, resource: str) -> int:
        """Return the cell of a site and resource, which is new if the pair is."""
        return int(self._cluster.json("POST", "/cells", {"site": site, "resource": resource})["cell"])

    def add_nodes(self, cell: int, names: list[str]) -> list[int]:
        """Return the IDs of machines in a cell, in the order of `names`."""
        return list(self._cluster.json("POST", f"/cells/{cell:d}/nodes", {"names": names})["nodes"])

    def create_name(self) -> str:
        """Return the process name, "cell.job.vpid", of the first vpid of a new job."""
        return str(self._cluster.json("POST", "/names")["name"])

    def create_job(
        self,
        name: str | None = None,
        *,
        roles: Mapping[str, int | tuple[int, int]] | None = None,
        ttl: float | None = None,
        settle: float | None = None,
        rejoin: float | None = None,
        cell: int | None = None,
        parent: int | None = None,
        renew: bool = False,
    ) -> Job:
        """Return a new job, or the one that has the name.

        `roles` gives each role its size, or its (min, max). With `renew`, the name moves to
        a new job if the one that has it is over.
        """
        body: dict[str, object] = {"name": name, "cell": cell, "parent": parent, "renew": renew}
        for field, seconds in {"ttl_ms": ttl, "settle_ms": settle, "rejoin_ms": rejoin}.items():
            body[field] = None if seconds is None else round(seconds * 1000)
        if roles is not None:
            body["roles"] = {
                role: {"min": size} if isinstance(size, int) else {"min": size[0], "max": size[1]}
                for role, size in roles.items()
            }
        return Job(self._cluster, self._cluster.json("POST", "/jobs", body)["job"])

    def jobs(
        self,
        *,
        state: str | None = None,
        label: str | None = None,
        active: bool = False,
        newest_first: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """Yield jobs, with the fields of the HTTP API.

        A job's label is the name that it was made with. It is active if it has not finished or
        failed, and has a live member or an unfinished task.
        """
        return self._cluster.items(
            "/jobs",
            state=state,
            label=label,
            active="true" if active else None,
            order="newest" if newest_first else None,
        )

    def get_job(self, job: int | str) -> Job:
        """Return the job with an ID or a name, or raise NotFound."""
        if isinstance(job, int):
            return Job(self._cluster, self._cluster.json("GET", f"/jobs/{job}")["job"])
        for found in self._cluster.items("/jobs", name=job):
            return Job(self._cluster, found["job"])
        raise NotFound(f"no job has the name {job!r}")

    def lock(
        self,
        name: str,
        *,
        value: str | None = None,
        limit: int = 1,
        ttl: float = 30,
        timeout: float | None = None,
    ) -> Lock:
        """Wait in turn for a lock that `limit` may hold at once, or raise TimeoutError after `timeout`.

        A `timeout` of 0 does not queue. Others can read `value` while the lock is held.
        """
        fields = {"value": value, "limit": limit}
        return acquire(self._cluster, name, fields, ttl, math.inf if timeout is None else timeout)

    def get_lock(self, name: str, *, wait: float = 0, after: int = 0) -> dict[str, Any]:
        """Return a lock's `holders`, `limit` and count of `waiting`, as in the HTTP API.

        It waits up to `wait` for a holder whose fencing token is above `after`.
        """
        for part in slices(wait):
            read = Request("GET", f"/locks/{segment(name)}", query={"after": after}, wait=part)
            lock: dict[str, Any] = self._cluster.call(read).json()
            if any(holder["fencing_token"] > after for holder in lock["holders"]):
                break
        return lock

    def locks(self, prefix: str = "") -> Iterator[dict[str, Any]]:
        """Yield the locks in use whose names start with `prefix`."""
        return self._cluster.items("/locks", prefix=prefix or None)

    def lease(self, ttl: float = 30) -> Lease:
        """Begin a lease, with which `Meta.put` sets keys that last as long as this process."""
        return Lease(self._cluster, ttl)

    def leases(self) -> Iterator[dict[str, Any]]:
        """Yield the leases that have not ended."""
        return self._cluster.items("/leases")
