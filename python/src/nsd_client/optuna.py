"""Optuna's storage, on a job's metadata."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend

from ._client import Client
from ._executor.workers import open_job
from .errors import NotFound, PreconditionFailed

_PREFIX = "optuna/"


def storage(name: str, **connection: Any) -> JournalStorage:
    """Return a storage in the job with this name, which is created if it is missing.

    `connection` holds arguments of `Client`. Any number of processes can share the storage.
    """
    return JournalStorage(_Journal(name, {"timeout": 120, **connection}))


def _key(number: int) -> str:
    return f"{_PREFIX}{number:012d}"


class _Journal(BaseJournalBackend):
    """A key for each record. A writer creates the first that is missing, so there is no gap and no lock."""

    def __init__(self, name: str, connection: dict[str, Any]) -> None:
        self._arguments = name, connection
        self._meta = open_job(Client(**connection), name).meta
        self._known = 0  # how many records there are at least

    def __reduce__(self) -> tuple[Any, ...]:
        return _Journal, self._arguments

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        logs = [json.loads(value) for value in self._values(log_number_from)]
        self._known = log_number_from + len(logs)
        return logs

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        for value in [json.dumps(log).encode() for log in logs]:
            while True:
                try:
                    self._meta.put(_key(self._known), value, if_absent=True)
                    break
                except PreconditionFailed:
                    self.read_logs(self._known)
            self._known += 1

    def _values(self, first: int) -> Iterator[bytes]:
        if first == 0:
            yield from (entry.value for entry in self._meta.entries(_PREFIX))
            return
        for number in itertools.count(first):
            try:
                yield self._meta.get(_key(number)).value
            except NotFound:
                return
