"""Keys and values."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._cluster import Cluster, Request, given, segment, slices
from ._member import Member
from ._server import Reply, to_error
from ._watch import Watch

if TYPE_CHECKING:
    from ._lock import Lease, Lock

# A batch holds 1,000 operations and 1 MiB. JSON may double a key, and base64 adds a third.
_BATCH_OPS = 1000
_BATCH_BYTES = 400_000


@dataclass(frozen=True)
class Entry:
    """A key with its value. The version never repeats for the key."""

    key: str
    value: bytes
    version: int


@dataclass(frozen=True)
class Change(Entry):
    """What became of a key. If it was `deleted`, the value is empty and the version is 0."""

    deleted: bool


class Meta:
    """The metadata of a cluster or of a job, as `Client.meta` and `Job.meta` hold it.

    In a job, a write with an `owner` raises Fenced once that member is gone.
    """

    def __init__(self, cluster: Cluster, job: int | None, conditions: Sequence[object] = ()) -> None:
        self._cluster, self._job, self._conditions = cluster, job, conditions
        self._path = "/meta" if job is None else f"/jobs/{job}/meta"

    def guarded(self, *, lock: "Lock | None" = None, versions: Mapping[str, int] | None = None) -> "Meta":
        """Return the same keys, except that a write changes nothing unless the conditions hold.

        It raises Fenced once `lock` is no longer held, and PreconditionFailed unless each key
        in `versions` has that version, where 0 means absent.
        """
        keys = [given({"job": self._job, "key": k, "version": v}) for k, v in (versions or {}).items()]
        held = [{"lock": lock.name, "fencing_token": lock.fencing_token}] if lock else []
        return Meta(self._cluster, self._job, [*self._conditions, *held, *keys])

    def get(self, key: str, *, wait: float = 0, after: int = 0, generation: int | None = None) -> Entry:
        """Return a key's entry, or raise NotFound if there is none after `wait`.

        With `after`, it waits for the key to change from that version, or to go.
        In a job, the wait ends in Conflict once `generation` is no longer ready.
        """
        path, query = self._at(key), {"after": after, "generation": generation}
        if not after:
            return _entry(key, self._cluster.lookup(path, wait, generation=generation))
        for part in slices(wait):
            entry = _entry(key, self._cluster.call(Request("GET", path, query=query, wait=part)))
            if entry.version != after:
                break
        return entry

    def put(
        self,
        key: str,
        value: bytes,
        *,
        if_version: int | None = None,
        if_absent: bool = False,
        owner: Member | None = None,
        lease: "Lease | None" = None,
    ) -> int:
        """Set a key and return its version, or raise PreconditionFailed.

        A key with a `lease` or, in a job, an `owner` is deleted when that is gone.
        """
        query = _as(owner) | ({"lease": lease.id} if lease else {})
        if self._conditions:
            fields = {"value": _encoded(value), "if_version": if_version, "if_absent": if_absent, **query}
            return int(self._apply("put_meta", key=key, **fields)["version"])
        headers = _if_match(if_version) | ({"If-None-Match": "*"} if if_absent else {})
        reply = self._cluster.call(Request("PUT", self._at(key), value, query, headers))
        return int(reply.json()["version"])

    def update(self, values: Mapping[str, bytes]) -> None:
        """Set many keys in few commits. It is not a transaction, but guarded it is one commit."""
        ops: list[dict[str, object]] = []
        size = 0
        for key, value in values.items():
            cost = len(key.encode()) + len(value)
            if ops and not self._conditions and (len(ops) == _BATCH_OPS or size + cost > _BATCH_BYTES):
                self._batch(ops)
                ops, size = [], 0
            ops.append(given({"op": "put_meta", "job": self._job, "key": key, "value": _encoded(value)}))
            size += cost
        if ops:
            self._batch(ops)

    def add(self, key: str, amount: int = 1, *, owner: Member | None = None) -> int:
        """Add to a counter, which starts at 0, and return the sum."""
        if self._conditions:
            return int(self._apply("add_meta", key=key, add=amount, **_as(owner))["value"])
        return int(self._cluster.json("POST", self._at(key), add=amount, **_as(owner))["value"])

    def delete(self, key: str, *, if_version: int | None = None, owner: Member | None = None) -> bool:
        """Delete a key, and return whether it was there."""
        if self._conditions:
            return bool(self._apply("delete_meta", key=key, if_version=if_version, **_as(owner))["deleted"])
        reply = self._cluster.call(Request("DELETE", self._at(key), None, _as(owner), _if_match(if_version)))
        return bool(reply.json()["deleted"])

    def delete_prefix(self, prefix: str, *, owner: Member | None = None) -> int:
        """Delete the keys that start with `prefix`, and return how many there were."""
        if self._conditions:
            return int(self._apply("delete_meta_prefix", prefix=prefix, **_as(owner))["deleted"])
        return int(self._cluster.json("DELETE", self._path, prefix=prefix, **_as(owner))["deleted"])

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        """Yield the entries whose keys start with `prefix`, in key order."""
        for item in self._cluster.items(self._path, prefix=prefix or None):
            yield Entry(item["key"], base64.b64decode(item["value"] or ""), item["version"])

    def watch(self, prefix: str = "") -> Iterator[Change]:
        """Yield the keys that start with `prefix`, and then each change to them in order.

        It outlasts elections and outages. If it falls too far behind, it yields only how the
        keys differ by then, so a dict that is kept from it is always right in the end.
        """
        path, query = self._path.removesuffix("meta") + "watch", {"prefix": prefix or None}
        for c in Watch(self._cluster, path, query, lambda: self._cluster.items(self._path, **query)):
            yield Change(c["key"], base64.b64decode(c.get("value", "")), c.get("version", 0), "deleted" in c)

    def _at(self, key: str) -> str:
        return f"{self._path}/{segment(key)}"

    def _apply(self, op: str, **fields: object) -> Any:
        return self._batch([given({"op": op, "job": self._job, **fields})])[0]

    def _batch(self, ops: list[dict[str, object]]) -> Any:
        results = self._cluster.json("POST", "/batch", {"if": self._conditions or None, "ops": ops})[
            "results"
        ]
        for result in results:
            if "error" in result:
                raise to_error(result["error"])
        return results


def _entry(key: str, reply: Reply) -> Entry:
    return Entry(key, reply.body, int(reply.headers["ETag"].strip('"')))


def _encoded(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _as(owner: Member | None) -> dict[str, Any]:
    return {"owner": owner.id, "incarnation": owner.incarnation} if owner else {}


def _if_match(version: int | None) -> dict[str, str]:
    return {} if version is None else {"If-Match": f'"{version}"'}
