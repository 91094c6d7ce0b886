"""How calls and their outcomes travel: as pickles, whose large parts are files."""

import contextlib
import hashlib
import os
import pickle
import secrets
import socket
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from typing import Any

Pickled = tuple[bytes | str, ...]
"""A pickle and then its large buffers, such as arrays. A string is the path of a file."""

# A function and its arguments share a payload of 256 KiB.
_INLINE_BYTES = 100 << 10
_MAX_BUFFERS = 50  # whose paths take room too
_MARK = b"nsd call for "
_PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}".encode()


class RemoteTraceback(Exception):
    """The cause of an exception that a call has raised. Its text is the worker's traceback."""


def dump(value: object, store: Callable[[memoryview], str]) -> Pickled:
    import cloudpickle  # an extra

    buffers: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes <= _INLINE_BYTES or len(buffers) == _MAX_BUFFERS:
            return True
        buffers.append(buffer.raw())
        return False

    data = cloudpickle.dumps(value, protocol=5, buffer_callback=stays_inside)
    return (data if len(data) <= _INLINE_BYTES else store(memoryview(data)), *map(store, buffers))


def load(pickled: Pickled) -> Any:
    data, *buffers = (part if isinstance(part, bytes) else _read(part) for part in pickled)
    return pickle.loads(data, buffers=buffers)


def write(folder: str, data: memoryview) -> str:
    """No name is used twice, as NFS remembers what it has found there."""
    with _open(path := os.path.join(folder, secrets.token_hex(12)), "xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # a recorded result must outlive its worker's machine
    return path


def _read(path: str) -> bytearray:
    with _open(path, "rb") as file:
        file.readinto(data := bytearray(os.fstat(file.fileno()).st_size))
    return data


def _open(path: str, mode: str) -> Any:
    try:
        return open(path, mode)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"large arguments and results travel as files, and {socket.gethostname()} does not see {path}; "
            "give Executor a folder on a shared file system"
        ) from None


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


class ArgumentFiles:
    """The files of unfinished calls. Those that have the same data share one."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._paths: dict[bytes, str] = {}
        self._digests: dict[str, bytes] = {}
        self._users: Counter[str] = Counter()

    def dump(self, value: object) -> Pickled:
        return dump(value, self._store)

    def share(self, pickled: Pickled) -> Pickled:
        with self._lock:
            self._users.update(part for part in pickled if isinstance(part, str))
        return pickled

    def release(self, pickled: Pickled) -> None:
        for path in (part for part in pickled if isinstance(part, str)):
            with self._lock:
                self._users[path] -= 1
                if not self._users[path]:
                    del self._users[path], self._paths[self._digests.pop(path)]
                    _remove(path)

    def _store(self, data: memoryview) -> str:
        digest = hashlib.sha256(data).digest()
        with self._lock:
            if (path := self._paths.get(digest)) is None:
                path = self._paths[digest] = write(self.folder, data)
                self._digests[path] = digest
            self._users[path] += 1
            return path


def pack_call(folder: str, function: Pickled, arguments: Pickled) -> bytes:
    return _MARK + _PYTHON + b"\n" + pickle.dumps((folder, function, arguments), protocol=5)


def unpack_call(payload: bytes) -> tuple[str, Pickled, Pickled]:
    """Check the version first: another's bytecode can crash the interpreter, or compute something else."""
    head, _, rest = payload.partition(b"\n")
    if not head.startswith(_MARK):
        raise ValueError("the task is not a call of an nsd_client.Executor; give other tasks another job")
    if (theirs := head.removeprefix(_MARK)) != _PYTHON:
        raise ValueError(
            f"the call comes from {theirs.decode()}, and this worker runs {_PYTHON.decode()} "
            f"({sys.executable}); start the workers with the same version of Python"
        )
    folder, function, arguments = pickle.loads(rest)
    return folder, function, arguments


def pack_result(folder: str, value: object) -> bytes:
    return pickle.dumps((dump(value, lambda data: write(folder, data)), None))


def pack_exception(folder: str, error: BaseException) -> bytes:
    text = "".join(traceback.format_exception(error))
    if len(text) > 20_000:
        text = f"{text[:10_000]}\n[...]\n{text[-10_000:]}"
    for candidate in (error, _WithoutInit(error)):
        with contextlib.suppress(Exception):
            load(pickled := dump(candidate, lambda data: write(folder, data)))
            return pickle.dumps((pickled, text))
    stand_in = RuntimeError(f"the call raised a {type(error).__qualname__}, which cannot be pickled")
    return pickle.dumps(((pickle.dumps(stand_in),), text))


class _WithoutInit:
    """Stands for an exception whose class cannot be called with its `args`, as pickle would."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self._error), self._error.args, vars(self._error))


def _rebuild(kind: type[BaseException], args: tuple[Any, ...], fields: dict[str, Any]) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(fields)
    return error


def unpack_outcome(result: bytes) -> tuple[Any, BaseException | None]:
    """Return what the call returned, or else what it raised, and remove the files of that."""
    pickled, remote = pickle.loads(result)
    try:
        value = load(pickled)
    except Exception as e:
        if remote is None:
            raise
        value = e
    finally:
        for path in (part for part in pickled if isinstance(part, str)):
            _remove(path)
    if remote is None:
        return value, None
    value.__cause__ = RemoteTraceback(f"on the worker:\n{remote.rstrip()}")
    return None, value
