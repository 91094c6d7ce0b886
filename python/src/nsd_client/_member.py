"""A process's membership of a job."""

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ._cluster import FIRST_LIMIT, Cluster, Request, log, segment, slices
from ._fork import PerProcess, this_process
from .errors import Conflict, Error, Fenced, NotFound, OutcomeUnknown, Unavailable


@dataclass(frozen=True)
class Pulse:
    """How a job is, in brief."""

    state: str  # open, forming, ready, degraded, finished or failed
    generation: int
    epoch: int
    alive: int
    waiting: int  # spares that a reform would admit


@dataclass(frozen=True)
class Placement:
    """A rank in one generation, and all that comes with it."""

    generation: int
    rank: int
    size: int  # members of its role
    first_slot: int
    world_size: int  # slots of its role
    local_rank: int
    local_size: int
    ports: range
    root_host: str  # of its role's rank 0
    root_ip: str
    root_data: str


def _pulse(reply: Mapping[str, Any]) -> Pulse:
    return Pulse(*(reply[field.name] for field in dataclasses.fields(Pulse)))


def _placement(reply: Mapping[str, Any]) -> Placement:
    counts = ("generation", "rank", "size", "first_slot", "world_size", "local_rank", "local_size")
    ports = reply["ports"]
    return Placement(
        ports=range(ports["first"], ports["last"] + 1) if ports else range(0),
        **{name: reply[name] for name in counts},
        **{f"root_{name}": reply["root"][name] for name in ("host", "ip", "data")},
    )


class Member:
    """One incarnation of a member, as `Job.join` returns it.

    A `with` block leaves the job at its end, as done unless it ends in an exception.
    In a forked child it sends no heartbeats, but still learns of changes.
    """

    id: str
    incarnation: int
    name: str
    """Its process name, "cell.job.vpid"."""
    ip: str
    resumed: bool
    """Whether it took over the rank of an earlier incarnation."""

    def __init__(
        self, cluster: Cluster, job: Mapping[str, Any], id: str, fields: Mapping[str, Any], replace: bool
    ) -> None:
        self._cluster, self._fields = cluster, fields
        self._job_path = f"/jobs/{job['job']}"
        self._path = f"{self._job_path}/members/{segment(id)}"
        self._ttl: float = job["ttl_ms"] / 1000
        self._joined_in = self._entered_in = this_process()
        self._changed = PerProcess(threading.Condition)
        self._started = PerProcess(threading.Lock)  # held once the process has its thread
        self._pulse = _pulse(job)
        self._placement: Placement | None = None
        self._fenced: str | None = None  # why, if it is
        self._rounds: dict[str, int] = {}  # how often it has passed each repeated barrier
        self._rounds_generation = 0

        reply = cluster.json("PUT", self._path, {**fields, "replace": replace})
        self.id, self.incarnation, self.name, self.ip = id, reply["incarnation"], reply["name"], reply["ip"]
        self.resumed = reply.get("resumed", False)
        self._generation: int = reply["generation"]  # the last that it registered for
        self._start_thread()

    def __enter__(self) -> "Member":
        self._entered_in = this_process()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._entered_in != this_process():  # a child forked within the block is exiting
            return
        if failure is None:
            self.leave(done=True)
        else:
            with contextlib.suppress(Error):  # the ttl will do it, and the first failure says more
                self.leave()

    @property
    def pulse(self) -> Pulse:
        """The job as last heard of. Reading it makes no call."""
        self._start_thread()
        return self._pulse

    @property
    def fenced(self) -> bool:
        """Whether it has timed out, been replaced or left, or its job was deleted."""
        self._start_thread()
        return self._fenced is not None

    @property
    def interrupted(self) -> bool:
        """Whether its work should stop: it is fenced, or its generation lost a rank, re-formed or failed.

        Losing touch with the cluster is no interruption.
        """
        pulse = self._pulse
        broken = pulse.generation == self._generation and pulse.state in ("degraded", "failed")
        return self.fenced or broken or pulse.generation > self._generation

    def wait_for_interruption(self, timeout: float = math.inf) -> bool:
        """Return `interrupted`, as soon as it is true or after `timeout`."""
        return self._wait(lambda: self.interrupted, timeout)

    def wait_for_rank(self, timeout: float = math.inf) -> Placement:
        """Register for the current generation, and return its place once the job is sealed.

        It raises TimeoutError, Fenced, or Conflict if the job is closed or is a pool.
        """
        end = time.monotonic() + timeout
        while True:
            epoch = self._pulse.epoch
            reply = self._cluster.json("PUT", self._path, {**self._fields, "incarnation": self.incarnation})
            self._generation = reply["generation"]
            if reply["rank"] is not None:
                self._placement = _placement(reply)
                return self._placement
            if not reply["role"]:
                raise Conflict("the job is a pool, which gives no ranks; create it with roles")
            if not self._wait_past(epoch, end - time.monotonic()):
                pulse = self._pulse
                raise TimeoutError(
                    f"{self.id!r} has no rank yet; the job is {pulse.state}, with {pulse.alive} alive"
                )

    def barrier(self, name: str, timeout: float = math.inf, *, repeat: bool = False) -> None:
        """Return once every ranked member has arrived.

        A name serves once in a generation, and then passes at once. With `repeat` it holds every
        time, as MPI's barrier does: a member's nth call meets the others' nth.

        It raises TimeoutError, naming who is missing, or Conflict as soon as the job is not ready.
        """
        (self._arrive_at_next_round if repeat else self._arrive)(name, timeout)

    def _arrive_at_next_round(self, name: str, timeout: float) -> None:
        generation = self._generation
        if generation != self._rounds_generation:
            self._rounds, self._rounds_generation = {}, generation
        passed = self._rounds.get(name, 0)
        if passed >= 2 and self._is_rank_zero():  # all came to the last round, so all left the one before
            self._cluster.json("DELETE", self._barrier_path(f"{name}#{generation}.{passed - 2}"))
        self._arrive(f"{name}#{generation}.{passed}", timeout)
        self._rounds[name] = passed + 1

    def _is_rank_zero(self) -> bool:
        if self._placement is None or self._placement.generation != self._generation:
            return bool(self._cluster.json("GET", self._path)["rank"] == 0)
        return self._placement.rank == 0

    def _barrier_path(self, name: str) -> str:
        return f"{self._job_path}/barriers/{segment(name)}"

    def _arrive(self, name: str, timeout: float) -> None:
        path = self._barrier_path(name)
        body = {"member": self.id, "incarnation": self.incarnation, "generation": self._generation}
        for wait in slices(timeout):
            reply = self._cluster.call(Request("POST", path, body, wait=wait)).json()
            if reply["released"]:
                return
        raise TimeoutError(f"the barrier {name!r} still lacks {', '.join(reply['missing'])}")

    def reform(self, failure: str | None = None) -> None:
        """End its generation, unless another member has. Call `wait_for_rank` next.

        The first `failure` of a generation is recorded in the job, and counts as a restart.
        """
        body: dict[str, object] = {"generation": self._generation}
        if failure is not None:
            place = self._placement
            rank = {"rank": place.rank} if place and place.generation == self._generation else {}
            body["failure"] = {**rank, "host": self._fields["host"], "message": failure}
        self._update_pulse(self._cluster.json("POST", self._job_path + "/reform", body))

    def leave(self, *, done: bool = False) -> None:
        """Stop the heartbeats and unregister. `done` says that its work succeeded.

        With `done` it raises Fenced if the job had already given the member up.
        """
        query = {"incarnation": self.incarnation, "done": "true" if done else None}
        try:
            # Without done, the ttl has the same effect, so there is no use in trying for longer.
            self._cluster.call(
                Request("DELETE", self._path, query=query, timeout=None if done else min(self._ttl, 15))
            )
        except (Fenced, NotFound):
            if done:
                raise
        finally:
            self._fence("it has left")

    @property
    def _inherited(self) -> bool:
        return self._joined_in != this_process()

    def _start_thread(self) -> None:
        """A forked child inherits no thread, and gets one only if it asks how the member is."""
        if self._started.get().acquire(blocking=False):
            threading.Thread(target=self._heartbeat_loop, name=f"nsd member {self.id}", daemon=True).start()

    def _heartbeat_loop(self) -> None:
        """Send a heartbeat every quarter of the ttl, and watch the job in between.

        A forked child reads the member instead: its heartbeats would hide the death of its parent.
        """
        period = self._ttl / 4
        limit = min(period, FIRST_LIMIT)
        body = {"incarnation": self.incarnation}
        beat = Request("POST", self._path + "/heartbeat", body, timeout=period, limit=limit, keyed=False)
        while not self.fenced:
            over = self._pulse.state in ("finished", "failed")
            try:
                if self._inherited:
                    self._check_registered(Request("GET", self._path, timeout=period, limit=limit))
                elif not over:
                    self._update_pulse(self._cluster.call(beat).json())
                if over:
                    return
                after = {"after": self._pulse.epoch}
                watch = Request(
                    "GET", self._job_path, query=after, wait=min(period, 60), timeout=0, limit=limit
                )
                self._update_pulse(self._cluster.call(watch).json())
            except (Fenced, NotFound) as e:
                self._fence(str(e))
            except Error as e:
                passing = isinstance(e, Unavailable | OutcomeUnknown)
                (log.info if passing else log.warning)("nsd: no heartbeat for %s: %s", self.id, e)
                self._wait(lambda: self.fenced, 0.05 if passing else period)

    def _check_registered(self, read: Request) -> None:
        member = self._cluster.call(read).json()
        if member["incarnation"] != self.incarnation:
            raise Fenced(f"{self.id!r} was replaced by incarnation {member['incarnation']}")
        if member["state"] != "registered":
            raise Fenced(f"{self.id!r} has the state {member['state']}")

    def _update_pulse(self, reply: Mapping[str, Any]) -> None:
        with (changed := self._changed.get()):
            if reply["epoch"] >= self._pulse.epoch:
                self._pulse = _pulse(reply)
                changed.notify_all()

    def _fence(self, why: str) -> None:
        with (changed := self._changed.get()):
            self._fenced = self._fenced or why
            changed.notify_all()

    def _wait_past(self, epoch: int, timeout: float) -> bool:
        changed = self._wait(lambda: self.fenced or self._pulse.epoch > epoch, timeout)
        if self._fenced is not None:
            raise Fenced(self._fenced)
        return changed

    def _wait(self, condition: Callable[[], bool], timeout: float) -> bool:
        with (changed := self._changed.get()):
            return changed.wait_for(condition, None if timeout == math.inf else timeout)
