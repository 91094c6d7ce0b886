"""Runs the calls of an `Executor`: nsd work --job NAME --persistent -- python -m nsd_client.worker"""

import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ._executor import pickles
from ._executor.workers import PATH_VARIABLE, need_cloudpickle

_TASKS_FD, _ANSWERS_FD = 3, 4
_KEPT_FUNCTIONS = 16
_functions: dict[pickles.Pickled, FunctionType] = {}


def _load_function(pickled: pickles.Pickled) -> Callable[..., Any]:
    """A plain function is kept, so that its globals last from call to call, as in a process pool."""
    function: Callable[..., Any] = _functions.pop(pickled) if pickled in _functions else pickles.load(pickled)
    if isinstance(function, FunctionType) and not function.__closure__:
        _functions[pickled] = function
        if len(_functions) > _KEPT_FUNCTIONS:
            del _functions[next(iter(_functions))]
    return function


def _run(payload: bytes) -> bytes:
    """Return the call's outcome. It raises what may be this worker's fault, so that another is tried."""
    folder, pickled_function, arguments = pickles.unpack_call(payload)
    function, (args, kwargs) = _load_function(pickled_function), pickles.load(arguments)
    try:
        return pickles.pack_result(folder, function(*args, **kwargs))
    except BaseException as e:
        return pickles.pack_exception(folder, e)


def _serve(tasks: io.BufferedReader, answers: io.BufferedWriter) -> None:
    answer = b""
    while True:
        answers.write(answer + b"ready\n")
        answers.flush()
        if not (line := tasks.readline()):
            return
        os.environ["NSD_TASK"], os.environ["NSD_ATTEMPT"], size = line.decode().split()
        try:
            word, data = b"done", _run(tasks.read(int(size)))
        except Exception as e:
            word, data = b"failed", "".join(traceback.format_exception_only(e)).encode(errors="replace")
        answer = b"%s %d\n%s" % (word, len(data), data)


def _main() -> None:
    try:
        for fd in (_TASKS_FD, _ANSWERS_FD):
            os.set_inheritable(fd, False)
    except OSError:
        sys.exit(f"this is a program for nsd work --persistent. {__doc__}")
    if path := os.environ.pop(PATH_VARIABLE, None):
        sys.path[:] = json.loads(path)
    need_cloudpickle()
    with open(_TASKS_FD, "rb") as tasks, open(_ANSWERS_FD, "wb") as answers:
        _serve(tasks, answers)


if __name__ == "__main__":
    _main()
