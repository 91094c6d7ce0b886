"""A job's queue, as a submitter sees it."""

import base64
import hashlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

from ._cluster import Cluster, given
from .errors import Error, TooLarge

_MAX_VALUE_BYTES = 256 << 10
# A request holds 1,000 tasks and 1 MiB, which leaves room for the JSON around each.
_SUBMIT_TASKS = 1000
_SUBMIT_BYTES = 900_000


def encode(what: str, value: object) -> str:
    """Return a payload or a result as the API takes it."""
    if not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"{what} is of type {type(value).__name__}; give bytes, as from text.encode()")
    if len(data := bytes(value)) > _MAX_VALUE_BYTES:
        raise TooLarge(f"{what} has {len(data)} bytes; the limit is {_MAX_VALUE_BYTES}")
    return base64.b64encode(data).decode()


def submit(cluster: Cluster, path: str, payloads: Iterable[bytes], fields: dict[str, Any]) -> list[int]:
    """Give each task the same `fields`. With no payload, this marks a sweep of nothing."""
    requests: list[list[dict[str, Any]]] = [[]]
    size = 0
    for i, payload in enumerate(payloads):
        encoded = encode(f"item {i} of the list of payloads", payload)
        if len(requests[-1]) == _SUBMIT_TASKS or size + len(encoded) > _SUBMIT_BYTES:
            requests.append([])
            size = 0
        requests[-1].append(given({"payload": encoded, **fields}))
        size += len(encoded)
    return [id for part in requests for id in cluster.json("POST", path + "/tasks", {"tasks": part})["tasks"]]


def tasks(cluster: Cluster, path: str, state: str | None) -> Iterator[dict[str, Any]]:
    for task in cluster.items(path + "/tasks", state=state):
        yield task | {name: base64.b64decode(task[name]) for name in ("payload", "result") if name in task}


def read_result(task: dict[str, Any]) -> bytes | None:
    """Return the result of a task from `tasks`. If that is in a file, read the file and check it."""
    if (file := task.get("result_file")) is None:
        return task.get("result")
    where = f"the result of task {task['task']} is the file {file['path']!r}, written on {task.get('host')}"
    try:
        if os.path.getsize(file["path"]) == file["bytes"] and os.path.isfile(file["path"]):
            with open(file["path"], "rb") as opened:
                data = opened.read(file["bytes"])
            if hashlib.sha256(data).hexdigest() == file["sha256"]:
                return data
    except OSError as e:
        raise Error(f"{where}: {e.strerror}") from e
    raise Error(f"{where}: it has changed since")
