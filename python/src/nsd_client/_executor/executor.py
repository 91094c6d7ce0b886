"""The interface of concurrent.futures."""

import concurrent.futures
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

from .._client import Client
from .._settings import StrPath
from .dispatch import Call, Dispatcher
from .workers import LaunchedWorkers, Workers, need_cloudpickle

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Executor(concurrent.futures.Executor):
    """Runs calls on the workers of a job. A call may run more than once.

    `launch` holds arguments for an `nsd work` that it starts and stops, with a private cluster if
    none is configured. `job` names a job whose workers are started elsewhere, on the cluster of
    `client`; whoever may submit to that job can run code on them. With neither, it starts a worker
    with a slot for each core.

    Large arguments and results travel in a temporary folder that all workers must see. That is
    in `folder`, whose default is the current one if workers may be on other machines.
    """

    def __init__(
        self,
        job: str | None = None,
        *,
        launch: Sequence[str] | None = None,
        client: Client | None = None,
        folder: StrPath | None = None,
        max_attempts: int = 3,
    ) -> None:
        need_cloudpickle()
        if not isinstance(job, str | None):
            raise TypeError(f'job is {job!r}; give a name, or launch=["--slots", "4"] for four processes')
        if max_attempts < 1:
            raise ValueError(f"max_attempts is {max_attempts}; give 1 or more")
        workers: Workers | LaunchedWorkers
        if job is not None and launch is None:
            workers = Workers(job, client, folder)
        elif client:
            raise ValueError("client goes with a job and no launch; in launch, name the cluster by flags")
        else:
            workers = LaunchedWorkers(job, ["--slots", str(_cores())] if launch is None else launch, folder)
        self._dispatcher = Dispatcher(workers, max_attempts)
        weakref.finalize(self, self._dispatcher.close_unlocked)

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Pickle the call now, so that later changes to its arguments do not reach it."""
        return self._submit_each(fn, [(args, kwargs)])[0]

    def map(
        self,
        fn: Callable[..., _T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[_T]:
        """`chunksize` has no effect, as workers take short calls in batches."""
        end = None if timeout is None else time.monotonic() + timeout
        futures = deque(self._submit_each(fn, ((args, {}) for args in zip(*iterables, strict=False))))

        def results() -> Iterator[_T]:
            try:
                while futures:
                    futures[0].exception(None if end is None else end - time.monotonic())
                    yield futures.popleft().result()
            finally:
                self._dispatcher.withdraw([future for future in futures if isinstance(future, Call)])

        return results()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """A Ctrl-C during the wait stops all calls."""
        self._dispatcher.close()
        if cancel_futures:
            self._dispatcher.withdraw(self._dispatcher.unfinished())
        if wait:
            self._dispatcher.wait()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._stop(error)
        else:
            self.shutdown()

    def _submit_each(self, fn: Callable[..., Any], arguments: Iterable[object]) -> list[Future[Any]]:
        files, function = self._dispatcher.files, None
        futures: list[Future[Any]] = []
        try:
            for one in arguments:
                self._dispatcher.check_open()
                try:
                    function = function or files.dump(fn)
                    pickled = files.dump(one)
                except Exception as e:  # it is the call's outcome, as in a process pool
                    futures.append(Future())
                    futures[-1].set_exception(e)
                else:
                    futures.append(self._dispatcher.add(files.share(function), pickled))
        finally:
            files.release(function or ())
        return futures

    def _stop(self, why: BaseException) -> None:
        """Make `why` the outcome of every unfinished call, and stop the workers."""
        self._dispatcher.close(why)
        self._dispatcher.wait()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
