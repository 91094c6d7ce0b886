"""The thread that turns calls into tasks, and finished tasks into results."""

import atexit
import base64
import contextlib
import itertools
import os
import secrets
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import Any, TypeVar

from .._cluster import Request, log
from .._server import to_error
from ..errors import Error, NoSpace, NotFound, OutcomeUnknown, Unavailable
from . import pickles
from .workers import LaunchedWorkers, Workers

_T = TypeVar("_T")

# The queue holds this many calls that wait, plus a second's work. The rest stay here,
# where they take none of the cluster's space and are canceled at no cost.
_WAITING = 256
_BATCH_OPS, _BATCH_BYTES = 1000, 600_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1
# A wait at the server ends with the call, but a new call cannot end it. So only a short pause is spent there.
_PAUSE_AT_SERVER = 0.02
_CHECK_EVERY = 1.0
# Delivered tasks are freed so many at once, or at the next check, as the next call waits for that write.
_FREE_FROM = 32


class CallFailed(RuntimeError):
    """A call has no outcome: it crashed, timed out or lost its worker in each attempt, or was removed."""


class Call(Future[Any]):
    """Only the cluster knows whether a call that was sent has started, so `cancel` and `running` ask it."""

    def __init__(
        self, dispatcher: "Dispatcher", function: pickles.Pickled, arguments: pickles.Pickled
    ) -> None:
        super().__init__()
        self.pickles = function, arguments
        self.task: int | None = None
        self._dispatcher = dispatcher

    def cancel(self) -> bool:
        self._dispatcher.cancel([self])
        return self.cancelled()

    def running(self) -> bool:
        return self.task is not None and not self.done() and self._dispatcher.has_started(self.task)

    def set_cancelled(self) -> None:
        super().cancel()
        self.set_running_or_notify_cancel()


class Dispatcher:
    def __init__(self, workers: Workers | LaunchedWorkers, max_attempts: int) -> None:
        self.files = pickles.ArgumentFiles(workers.folder)
        self._workers, self._max_attempts = workers, max_attempts
        self._cluster, self._job, self._path = workers.job._cluster, workers.job.id, workers.job._path
        # A name lets a task be sent again, when the reply was lost.
        self._names = map(f"{secrets.token_hex(6)}-{{}}".format, itertools.count())
        self._ended: deque[float] = deque()  # when, in the last second
        self._delivered: list[int] = []  # the tasks that are yet to be freed
        self._checked_at = time.monotonic()
        self._wake = threading.Event()
        # Whoever takes a call out of _unsent or _sent gives it its outcome, with no lock held.
        self._moving = threading.Lock()  # held while calls are on their way into or out of the queue
        self._lock = threading.Lock()  # guards the rest
        self._unsent: dict[Call, None] = {}
        self._sent: dict[int, Call] = {}
        self._unwanted: list[Call] = []
        self._closing = False
        self._failure: BaseException | None = None
        # Unlike a join, the wait for this is not spoiled by a KeyboardInterrupt.
        self._closed = threading.Event()
        self._pid = os.getpid()
        self._thread = threading.Thread(target=self._run, name="nsd executor", daemon=True)
        atexit.register(self._at_exit)
        self._thread.start()

    def check_open(self) -> None:
        if os.getpid() != self._pid:
            raise RuntimeError("this Executor belongs to the process that made it; make another after a fork")
        if isinstance(self._failure, BrokenExecutor):
            raise BrokenExecutor(*self._failure.args)
        if self._closing:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def add(self, function: pickles.Pickled, arguments: pickles.Pickled) -> Call:
        call = Call(self, function, arguments)
        with self._lock:
            self.check_open()
            self._unsent[call] = None
            if len(self._unsent) == 1:
                self._wake.set()
        return call

    def close(self, failure: BaseException | None = None) -> None:
        """End once all calls have, or with a failure at once. It does not wait."""
        with self._lock:
            self._closing, self._failure = True, self._failure or failure
        self._wake.set()

    def wait(self) -> None:
        """Wait for the end. A Ctrl-C stops all calls."""
        if os.getpid() != self._pid or threading.current_thread() is self._thread:
            return
        try:
            self._closed.wait()
        except KeyboardInterrupt as e:
            self.close(e)
            self._closed.wait()
            raise

    def _at_exit(self) -> None:
        if os.getpid() == self._pid:
            uncaught = getattr(sys, "last_value", None)
            self.close(uncaught if isinstance(uncaught, KeyboardInterrupt) else None)
            self.wait()

    def close_unlocked(self) -> None:
        """For a finalizer, which may run in a thread that holds any lock."""
        self._closing = True

    def unfinished(self) -> list[Call]:
        with self._lock:
            return [*self._sent.values(), *self._unsent]

    def has_started(self, task: int) -> bool:
        with contextlib.suppress(Error):
            return bool(self._cluster.json("GET", f"{self._path}/tasks/{task}")["state"] != "pending")
        return False

    def cancel(self, calls: Iterable[Call]) -> None:
        """Cancel those that have not started, as far as the cluster can be asked."""
        calls, canceled = [call for call in calls if not call.done()], []
        if not calls:
            return
        try:
            with self._moving, contextlib.suppress(Error):
                with self._lock:
                    canceled += [call for call in calls if self._unsent.pop(call, False) is None]
                    tasks = [call.task for call in calls if call.task is not None and call.task in self._sent]
                for task, deleted in self._delete(tasks, state="pending"):
                    if deleted:
                        canceled += self._take([task])
        finally:
            for call in canceled:
                self._release(call)
                call.set_cancelled()

    def withdraw(self, calls: list[Call]) -> None:
        """Cancel them now or later: workers claim short calls ahead, and hand back those that must wait."""
        self.cancel(calls)
        with self._lock:
            self._unwanted += (call for call in calls if not call.done())

    def _run(self) -> None:
        try:
            try:
                self._dispatch()
            except BaseException as e:
                broken = e if isinstance(e, BrokenExecutor) else BrokenExecutor(f"calls cannot run: {e}")
                self.close(broken)
            self._abandon()
            self._workers.close()
        finally:
            self._closed.set()
            atexit.unregister(self._at_exit)

    def _dispatch(self) -> None:
        pause = _FIRST_PAUSE
        while not self._failure:
            self._wake.clear()
            with self._lock:
                if self._closing and not self._unsent and not self._sent:
                    break
            self._workers.check()
            progress = bool(self._unsent or self._sent or self._delivered) and self._step()
            pause = _FIRST_PAUSE if progress else min(1.5 * pause, _LONGEST_PAUSE)
            self._pause(pause)
        if not self._failure:
            self._free()

    def _pause(self, seconds: float) -> None:
        with self._lock:
            lone = next(iter(self._sent)) if len(self._sent) == 1 and not self._unsent else None
        if lone is not None and seconds < _PAUSE_AT_SERVER:
            with contextlib.suppress(Error):  # the next step meets it again
                self._cluster.call(Request("GET", f"{self._path}/tasks/{lone}", wait=seconds, timeout=0))
                return
        self._wake.wait(seconds)

    def _step(self) -> bool:
        queue = self._ask(lambda: self._cluster.json("GET", self._path + "/queue"))
        if time.monotonic() - self._checked_at > _CHECK_EVERY:
            self._check_job(
                sum(queue[state] for state in ("pending", "running", "done", "dead")) - self._free()
            )
            with self._lock:
                unwanted, self._unwanted = self._unwanted, []
            self.withdraw(unwanted)
        while self._ended and self._ended[0] < time.monotonic() - 1:
            self._ended.popleft()
        sent = self._send(_WAITING + len(self._ended) - min(queue["pending"], len(self._sent)))
        return sent + sum(self._collect(state) for state in ("done", "dead") if queue[state]) > 0

    def _ask(self, request: Callable[[], _T]) -> _T:
        """Wait out elections and outages."""
        while True:
            try:
                return request()
            except (Unavailable, OutcomeUnknown):
                self._workers.check()
                if self._failure:
                    raise

    def _send(self, room: int) -> int:
        with self._moving:
            with self._lock:
                calls = list(itertools.islice(self._unsent, max(0, min(room, _BATCH_OPS))))
            tasks, size = [], 0
            for call in calls:
                payload = pickles.pack_call(self.files.folder, *call.pickles)
                if (size := size + len(payload)) > _BATCH_BYTES:
                    break
                encoded = base64.b64encode(payload).decode()
                tasks.append(
                    {"payload": encoded, "name": next(self._names), "max_attempts": self._max_attempts}
                )
            if not tasks:
                return 0
            try:
                reply = self._ask(lambda: self._cluster.json("POST", self._path + "/tasks", {"tasks": tasks}))
            except NoSpace as e:
                if not self._sent and not self._delivered:
                    raise
                log.debug("nsd: calls wait until others have freed their space: %s", e)
                return 0
            with self._lock:
                for call, task in zip(calls, reply["tasks"], strict=False):
                    del self._unsent[call]
                    call.task, self._sent[task] = task, call
            return len(tasks)

    def _list(self, state: str | None) -> list[dict[str, Any]]:
        """Return this executor's tasks. The job may hold those of others."""
        with self._lock:
            first = next(iter(self._sent), None)
        if first is None:
            return []
        tasks = self._ask(lambda: list(self._cluster.items(self._path + "/tasks", state=state, cursor=first)))
        return [task for task in tasks if task["task"] in self._sent]

    def _collect(self, state: str) -> int:
        tasks = self._list(state)
        for task in tasks:
            for call in self._take([task["task"]]):
                self._release(call)
                _deliver(call, task)
        self._ended.extend([time.monotonic()] * len(tasks))
        self._delivered += (task["task"] for task in tasks)
        if len(self._delivered) >= _FREE_FROM:
            self._free()
        return len(tasks)

    def _free(self) -> int:
        self._ask(lambda: list(self._delete(self._delivered)))
        freed, self._delivered = len(self._delivered), []
        return freed

    def _check_job(self, tasks_in_queue: int) -> None:
        """Notice what a user has done to the job, since its calls would never end."""
        self._checked_at = time.monotonic()
        job = self._ask(self._workers.job.info)
        if job["state"] in ("finished", "failed"):
            raise BrokenExecutor(f"job {self._job} has {job['state']}")
        if tasks_in_queue >= len(self._sent):
            return
        with self._moving:
            there = {task["task"] for task in self._list(None)}
            removed = self._take(self._sent.keys() - there)
        for call in removed:
            self._release(call)
            call.set_exception(CallFailed(f"task {call.task} was removed from job {self._job}"))

    def _abandon(self) -> None:
        """End the calls that a failure leaves. Removing a task stops it."""
        with self._moving, self._lock:
            tasks, calls = [*self._sent, *self._delivered], [*self._sent.values(), *self._unsent]
            self._sent, self._unsent = {}, {}
        for call in calls:
            call.set_exception(self._failure)
        if not self._workers.owns_job:
            with contextlib.suppress(Error):
                list(self._delete(tasks))

    def _take(self, tasks: Iterable[int]) -> list[Call]:
        with self._lock:
            return [self._sent.pop(task) for task in tasks if task in self._sent]

    def _release(self, call: Call) -> None:
        for pickled in call.pickles:
            self.files.release(pickled)
        call.pickles = (), ()

    def _delete(self, tasks: list[int], **only: str) -> Iterator[tuple[int, bool]]:
        """Yield each task, and whether it was deleted."""
        for start in range(0, len(tasks), _BATCH_OPS):
            part = tasks[start : start + _BATCH_OPS]
            ops = [{"op": "cancel_task", "job": self._job, "task": task, **only} for task in part]
            for task, result in zip(
                part, self._cluster.json("POST", "/batch", {"ops": ops})["results"], strict=True
            ):
                if "error" in result and not isinstance(error := to_error(result["error"]), NotFound):
                    raise error
                yield task, bool(result.get("deleted"))


def _deliver(call: Call, task: dict[str, Any]) -> None:
    try:
        if task["state"] == "dead":
            raise CallFailed(f"task {task['task']} has used up its attempts: {task.get('message')}")
        value, error = pickles.unpack_outcome(base64.b64decode(task["result"]))
    except Exception as e:
        value, error = None, e
    if error is None:
        call.set_result(value)
    else:
        call.set_exception(error)
