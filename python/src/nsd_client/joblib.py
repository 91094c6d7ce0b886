"""Importing this registers joblib's backend "nsd": `joblib.parallel_config(backend="nsd", launch=[...])`."""

import inspect
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

import joblib

from ._executor import Executor

# What n_jobs=-1 stands for, as workers may join at any time. joblib submits twice as many calls at once.
_ALL_WORKERS = 256


class Backend(joblib.ParallelBackendBase):
    """Takes the arguments of `Executor`, and has one for each `Parallel` call or `with Parallel()` block."""

    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(self, nesting_level: int | None = None, **options: Any) -> None:
        super().__init__(nesting_level=nesting_level)
        self._options = options
        self._call_options: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._executor: Executor | None = None
        self._calls = 0  # of Parallel, which overlap if they return generators

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs == 0:
            raise ValueError("n_jobs is 0; give 1 or more, or -1 for all workers")
        return _ALL_WORKERS if n_jobs is None or n_jobs < 0 else n_jobs

    def configure(self, n_jobs: int = 1, parallel: Any = None, **options: Any) -> int:
        """`Parallel` passes its own arguments on, among those for other backends."""
        own = inspect.signature(Executor).parameters
        self._call_options = {name: value for name, value in options.items() if name in own}
        return int(super().configure(n_jobs, parallel))

    def start_call(self) -> None:
        with self._lock:
            self._executor = self._executor or Executor(**self._options | self._call_options)
            self._calls += 1

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        assert self._executor
        future = self._executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    def stop_call(self) -> None:
        with self._lock:
            self._calls -= 1

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self._stop(own_calls=1)

    def terminate(self) -> None:
        self._stop(own_calls=0)

    def _stop(self, own_calls: int) -> None:
        with self._lock:
            if self._calls > own_calls or not self._executor:
                return
            executor, self._executor = self._executor, None
        executor._stop(CancelledError())  # calls are left only if one has failed


joblib.register_parallel_backend("nsd", Backend)
