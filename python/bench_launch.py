"""Time nsd's two launchers beside torchrun's c10d backend, and print a Markdown table.

Run it with a Python that has PyTorch and nsd-client. It uses $NSD_BINARY, or builds nsd with go.
"""

import argparse
import contextlib
import os
import signal
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tests.harness import Cluster, Launchers, Process, nsd_binary, starts, steps, training, until

PEER = "torchrun+c10d"
WAYS = ["nsd run", "torchrun+nsd", PEER]
# Under c10d, restarted workers at times fail to connect and then hang. Such a run counts as this long.
GIVE_UP = 90

Fault = Callable[[Process], contextlib.AbstractContextManager[float]]


def start_up(how: str, cluster: Cluster, folder: Path) -> tuple[float]:
    """Return the time from starting four launchers of `true` to the exit of the last."""
    with Launchers(how, cluster, folder, "4", name=folder.name) as job:
        began = time.monotonic()
        # Popen.wait with a timeout polls, too coarsely for this.
        codes = [node.popen.wait() for node in [job.start("true") for _ in range(4)]]
        took = time.monotonic() - began
        if any(codes):
            raise RuntimeError(f"{how} exited with {codes}")
        return (took,)


def three_nodes(how: str, job: Launchers) -> list[Process]:
    """Start three nodes, and return them once they train."""
    nodes = [job.train()]
    if how == PEER:  # its job dies with the node that hosts the store, so that must not be the victim
        until(lambda: listens(job.args[job.args.index("--rdzv-endpoint") + 1]), "the store")
    nodes += [job.train(), job.train()]
    until(lambda: training(nodes), "three nodes to train")
    return nodes


def recovery(how: str, cluster: Cluster, folder: Path, fault: Fault) -> tuple[float, float]:
    """Return how long after a fault of one node in three the other two start workers, and all-reduce."""
    with Launchers(how, cluster, folder, "2:3", name=folder.name) as job:
        *others, victim = three_nodes(how, job)
        with fault(victim) as began:
            try:
                until(lambda: training(others, began), "two nodes to train", timeout=GIVE_UP)
            except TimeoutError:
                reduced = None
            else:
                reduced = first_without_victim(steps(others[0]), began)
            started = [first_without_victim(starts(node), began) for node in others]
            return max(at or GIVE_UP for at in started), reduced or GIVE_UP


def first_without_victim(records: list[dict[str, Any]], began: float) -> float | None:
    return next((r["time"] - began for r in records if r["size"] == 2 and r["time"] > began), None)


@contextlib.contextmanager
def killed_launcher(node: Process) -> Iterator[float]:
    """Kill the launcher alone. Its worker, which outlives torchrun, is cleared away afterwards."""
    worker = steps(node)[-1]["pid"]
    began = time.time()
    node.signal(signal.SIGKILL)
    try:
        yield began
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)


@contextlib.contextmanager
def silent_node(node: Process) -> Iterator[float]:
    """End all of a node's processes at once, so that none is left to tell the others."""
    node.kill()
    yield time.time()


def listens(addr: str) -> bool:
    host, port = addr.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


# Each run gives a time for each of its titles.
MEASURES: dict[tuple[str, ...], Callable[[str, Cluster, Path], tuple[float, ...]]] = {
    ("four launchers run `true`",): start_up,
    ("`kill -9` of a launcher, to new workers", "`kill -9` of a launcher, to first all-reduce"): partial(
        recovery, fault=killed_launcher
    ),
    ("silent node, to new workers", "silent node, to first all-reduce"): partial(recovery, fault=silent_node),
}


def measure(rounds: int, folder: Path) -> dict[tuple[str, str], list[float]]:
    times: dict[tuple[str, str], list[float]] = {
        (title, how): [] for titles in MEASURES for title in titles for how in WAYS
    }
    with Cluster(nsd_binary(folder), folder) as cluster:
        cluster.leader()
        for turn in range(rounds):
            first = turn % len(WAYS)
            for titles, run in MEASURES.items():
                for how in WAYS[first:] + WAYS[:first]:
                    taken = run(how, cluster, Path(tempfile.mkdtemp(dir=folder)))
                    for title, took in zip(titles, taken, strict=True):
                        times[title, how].append(took)
                        print(f"round {turn + 1}, {title}, {how}: {took:.3f} s", file=sys.stderr)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=3, help="how many times to take each figure (default 3)"
    )
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        times = measure(rounds, Path(folder))
    print(f"| measure | launcher | median | range | times sooner than c10d | runs cut off at {GIVE_UP} s |")
    print("|---|---|--:|--:|--:|--:|")
    for (title, how), taken in times.items():
        median = statistics.median(taken)
        ratio = statistics.median(times[title, PEER]) / median
        spread, cut = f"{min(taken):.3g} to {max(taken):.3g} s", f"{taken.count(GIVE_UP)} of {rounds}"
        print(f"| {title} | {how} | {median:.3g} s | {spread} | {ratio:.1f} | {cut} |")


if __name__ == "__main__":
    main()
