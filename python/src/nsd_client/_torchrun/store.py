"""The store through which torchrun's agents meet. Their workers do not use it."""

import time
from collections.abc import Sequence
from datetime import timedelta

from torch.distributed import DistStoreError, Store

from .._meta import Meta
from ..errors import Conflict, NotFound, PreconditionFailed


def prefix(generation: int) -> str:
    """The agents use the same keys in every round."""
    return f"torchrun/{generation}/"


class GenerationOver(DistStoreError):
    """The key that was waited for will not come."""


class MetaStore(Store):
    """One generation's part of a job's metadata."""

    def __init__(self, meta: Meta, generation: int) -> None:
        super().__init__()
        self._meta, self._generation, self._prefix = meta, generation, prefix(generation)

    def set(self, key: str, value: bytes | str) -> None:
        self._meta.put(self._prefix + key, _bytes(value))

    def multi_set(self, keys: Sequence[str], values: Sequence[bytes | str]) -> None:
        self._meta.update(
            {self._prefix + key: _bytes(value) for key, value in zip(keys, values, strict=True)}
        )

    def get(self, key: str) -> bytes:
        return self._await([key], self.timeout)[0]

    def multi_get(self, keys: Sequence[str]) -> list[bytes]:
        return self._await(keys, self.timeout)

    def wait(self, keys: Sequence[str], timeout: timedelta | None = None) -> None:
        self._await(keys, self.timeout if timeout is None else timeout)

    def check(self, keys: Sequence[str]) -> bool:
        try:
            for key in keys:
                self._meta.get(self._prefix + key)
        except NotFound:
            return False
        return True

    def add(self, key: str, amount: int) -> int:
        return self._meta.add(self._prefix + key, amount)

    def compare_set(self, key: str, expected: bytes | str, desired: bytes | str) -> bytes:
        key, expected, desired = self._prefix + key, _bytes(expected), _bytes(desired)
        while True:
            try:
                entry = self._meta.get(key)
                value, version = entry.value, entry.version
            except NotFound:
                value, version = b"", None
            if value != expected:
                return expected if version is None else value  # as torch's own stores do
            try:
                self._meta.put(key, desired, if_version=version, if_absent=version is None)
            except PreconditionFailed:
                continue
            return desired

    def delete_key(self, key: str) -> bool:
        return self._meta.delete(self._prefix + key)

    def num_keys(self) -> int:
        return sum(1 for _ in self._meta.entries(self._prefix))

    # The names by which torch's C++ looks these up.
    deleteKey = delete_key
    getNumKeys = num_keys

    def _await(self, keys: Sequence[str], timeout: timedelta) -> list[bytes]:
        end = time.monotonic() + timeout.total_seconds()
        return [self._await_one(key, max(end - time.monotonic(), 0)) for key in keys]

    def _await_one(self, key: str, wait: float) -> bytes:
        try:
            return self._meta.get(self._prefix + key, wait=wait, generation=self._generation).value
        except NotFound:
            raise DistStoreError(f"nsd: the key {key!r} was not set in time") from None
        except Conflict as e:
            raise GenerationOver(f"nsd: the key {key!r} will not be set: {e}") from None


def _bytes(value: bytes | str) -> bytes:
    return value.encode() if isinstance(value, str) else value
