"""A member that runs a job's tasks."""

import base64
import contextlib
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ._cluster import WAIT_SLICE, Cluster, Request, log
from ._member import Member
from ._tasks import encode
from .errors import Error, Fenced, NoSpace, OutcomeUnknown, Unauthorized, Unavailable

_MAX_MESSAGE_BYTES = 16 << 10
_WARN_EVERY = 60.0
# A new worker that has only failed keeps that to itself for this long. Workers that
# were started with it have joined by then, and get the next attempts.
_HEAD_START = 1.0
# From this many failures in a row, a slot rests while other tasks succeed.
_SUSPECT_AFTER = 5
_FIRST_REST, _LONGEST_REST = 0.1, 5.0
# From this format on, a cluster takes the times that a worker measures.
_TIMES_FORMAT, _FORMAT_PAUSE = 3, 1.0


@dataclass
class _Streak:
    """The failures of one slot since its last success."""

    failures: int = 0
    done_seen: int = 0  # the job's count of done tasks, after the last failure
    rest: float = 0


class Worker:
    """Each slot is a thread that claims, runs and reports. They claim one at a time."""

    def __init__(
        self, cluster: Cluster, path: str, member: Member, function: Callable[[bytes], bytes | None]
    ) -> None:
        self._cluster, self._path, self._member, self._function = cluster, path, member, function
        self._began = time.monotonic()
        self._had_task = self._succeeded = self._emptied = False
        self._format, self._format_checked = 0, -math.inf
        self._warned_at: dict[str, float] = {}
        self._claiming = threading.Lock()
        self._stopping = threading.Event()  # it is to claim no more
        self._changed = threading.Condition()  # guards the next two
        self._held: list[int] = []  # the tasks that run, or whose report is on its way
        self._error: BaseException | None = None

    def run(self, slots: int, until_empty: bool) -> None:
        try:
            for work in [self._serve] * slots + [self._watch_queue] * until_empty:
                threading.Thread(target=self._guard, args=[work], name="nsd worker", daemon=True).start()
            with self._changed:
                self._changed.wait_for(lambda: self._stopping.is_set() and not self._held)
                error = self._error
        finally:
            self._stop()
            with contextlib.suppress(Error):  # the ttl will do it
                self._member.leave(done=self._emptied)  # which hands back what it still holds
        if error:
            raise error

    def _guard(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as e:
            self._stop(e)

    def _stop(self, error: BaseException | None = None) -> None:
        with self._changed:
            self._error = self._error or error
            self._stopping.set()
            self._changed.notify_all()

    def _serve(self) -> None:
        streak = _Streak()
        while attempt := self._claim():
            with self._holding(attempt["task"]):
                if self._run(attempt):
                    streak = _Streak()
                    continue
            self._rest_if_broken(streak)

    def _claim(self) -> dict[str, Any] | None:
        """Return an attempt that the worker now holds, or None once it is stopping."""
        with self._claiming:
            while not self._stopping.is_set():
                self._check_format()
                with self._changed:
                    body = {"member": self._member.id, "incarnation": self._member.incarnation}
                    body |= {"holding": list(self._held), "skip_failed": True}
                reply = self._call(Request("POST", self._path + "/tasks/claim", body, wait=WAIT_SLICE))
                if reply["shutdown"]:
                    self._stop()
                if "no_space" in reply:
                    self._warn("no task can start until there is space: %s", reply["no_space"])
                with self._changed:
                    if reply["tasks"] and not self._stopping.is_set():
                        self._had_task = True
                        self._held.append(reply["tasks"][0]["task"])
                        return dict(reply["tasks"][0])
        return None

    def _check_format(self) -> None:
        """Ask now and then, as the cluster may be upgraded while the worker runs."""
        if self._format < _TIMES_FORMAT and time.monotonic() - self._format_checked > _FORMAT_PAUSE:
            self._format = self._call(Request("GET", "/status")).get("format", 0)
            self._format_checked = time.monotonic()

    @contextlib.contextmanager
    def _holding(self, task: int) -> Iterator[None]:
        try:
            yield
        except BaseException as e:
            self._stop(e)  # before `run` can see that nothing is held
        with self._changed:
            self._held.remove(task)
            self._changed.notify_all()

    def _run(self, attempt: dict[str, Any]) -> bool:
        """Run an attempt and report it. Return whether it succeeded."""
        began = time.monotonic()
        try:
            result = self._function(base64.b64decode(attempt["payload"]))
            outcome, body = "complete", {"result": encode("the result", b"" if result is None else result)}
            self._succeeded = True
        except BaseException:  # sys.exit() too, which would only end this thread
            trace = traceback.format_exc()
            log.warning("nsd: task %d failed in attempt %d:\n%s", attempt["task"], attempt["attempt"], trace)
            outcome, body = "fail", {"message": _shortened(trace)}
        took_ms = round((time.monotonic() - began) * 1000) if self._format >= _TIMES_FORMAT else None
        if not self._succeeded:
            self._stopping.wait(self._began + _HEAD_START - time.monotonic())
        path = f"{self._path}/tasks/{attempt['task']}/{outcome}"
        with contextlib.suppress(Fenced):  # the attempt is over; if the member is, the next claim says so
            self._call(Request("POST", path, {**body, "attempt": attempt["attempt"], "took_ms": took_ms}))
        return outcome == "complete"

    def _rest_if_broken(self, streak: _Streak) -> None:
        """Rest only while others get on, so that a sweep whose tasks all fail ends promptly."""
        streak.failures += 1
        if streak.failures < _SUSPECT_AFTER - 1:
            return
        queue = self._call(Request("GET", self._path + "/queue"))
        others_get_on = queue["done"] > streak.done_seen or (streak.rest > 0 and queue["running"] > 0)
        streak.done_seen = queue["done"]
        if streak.failures < _SUSPECT_AFTER or not others_get_on:
            streak.rest = 0
            return
        streak.rest = min(max(2 * streak.rest, _FIRST_REST), _LONGEST_REST)
        self._warn("slowing down: a slot has failed %d tasks in a row while others succeed", streak.failures)
        self._stopping.wait(streak.rest)

    def _watch_queue(self) -> None:
        """Stop once tasks were submitted and none is left that could run. They may have been freed since."""
        while not self._stopping.is_set():
            query = {} if self._had_task else {"after": 0}
            queue = self._call(Request("GET", self._path + "/queue", query=query, wait=WAIT_SLICE))
            left = queue["pending"] + queue["running"]
            begun = not query or left + queue["done"] + queue["dead"] or queue.get("empty_sweep")
            if begun and left == queue.get("unrunnable", {}).get("tasks", 0):
                self._emptied = left == 0
                self._stop()
            self._stopping.wait(0.1)  # a closed job answers at once

    def _call(self, request: Request) -> Any:
        """Repeat a call until it is answered, or the member is gone."""
        while True:
            try:
                return self._cluster.call(request).json()
            except (Unavailable, OutcomeUnknown, Unauthorized, NoSpace) as e:
                if self._member.fenced:
                    raise Fenced(f"the member {self._member.id!r} is no longer in its job") from e
                self._warn("work goes on, and calls keep trying: %s", e)
                time.sleep(1)

    def _warn(self, message: str, *args: object) -> None:
        if time.monotonic() - self._warned_at.get(message, -math.inf) > _WARN_EVERY:
            self._warned_at[message] = time.monotonic()
            log.warning("nsd: " + message, *args)


def _shortened(trace: str) -> str:
    """Cut out the middle, since the calls come first and the exception last."""
    text, half = trace.rstrip().encode(errors="replace"), _MAX_MESSAGE_BYTES // 2 - len("...")
    if len(text) > _MAX_MESSAGE_BYTES:
        text = text[:half] + b"..." + text[-half:]
    return text.decode(errors="ignore")
