"""Watches, with their cursors and resets hidden."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from ._cluster import WAIT_SLICE, Cluster, Request, log
from .errors import Unavailable

T = TypeVar("T")
Change = dict[str, Any]


@dataclass
class Watch:
    """Yields what exists and then each change, in the form of the HTTP API."""

    cluster: Cluster
    path: str
    query: dict[str, Any]
    existing: Callable[[], Iterable[Change]]

    def __iter__(self) -> Iterator[Change]:
        told: dict[str, Change] = {}
        # Only the first request gives up, so that a wrong address is reported.
        page = self.cluster.json("GET", self.path, **self.query)
        while True:
            cursor, changes = page["cursor"], page["changes"]
            if page.get("reset"):
                now, cursor = self._list_from(cursor)
                changes = _difference(told, now)
            for change in changes:
                _apply(told, _summary(change))
                yield change
            page = self._poll(cursor, WAIT_SLICE)

    def _poll(self, cursor: str, wait: float = 0) -> Any:
        request = Request("GET", self.path, query={**self.query, "cursor": cursor}, wait=wait)
        return _until_answered(lambda: self.cluster.call(request).json())

    def _list_from(self, cursor: str) -> tuple[dict[str, Change], str]:
        """List, and apply the changes since `cursor`, which would take the caller back in time."""
        now = _until_answered(lambda: {_name(change): change for change in self.existing()})
        while not (page := self._poll(cursor)).get("reset"):
            cursor = page["cursor"]
            for change in page["changes"]:
                _apply(now, change)
            if not page.get("more"):
                break
        return now, cursor


def _name(change: Change) -> str:
    return str(change["member"]["id"] if "member" in change else change["key"])


def _summary(change: Change) -> Change:
    """Leave out a key's value, since its version stands for that."""
    return {field: change[field] for field in ("key", "version", "member", "deleted") if field in change}


def _apply(known: dict[str, Change], change: Change) -> None:
    if change.get("deleted"):
        known.pop(_name(change), None)
    else:
        known[_name(change)] = change


def _difference(told: dict[str, Change], now: dict[str, Change]) -> list[Change]:
    gone = [{**told[name], "version": 0, "deleted": True} for name in sorted(told.keys() - now.keys())]
    return gone + [now[name] for name in sorted(now) if _summary(now[name]) != told.get(name)]


def _until_answered(call: Callable[[], T]) -> T:
    while True:
        try:
            return call()
        except Unavailable as e:
            log.info("nsd: a watch keeps trying: %s", e)
            time.sleep(0.25)
