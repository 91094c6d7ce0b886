"""Prints the milliseconds that empty calls take: bench_executor.py nsd|dask CALLS PROCESSES

The workers have started before the clock does. `go run . executor` in bench/ runs this.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

Map = Callable[[Callable[[int], int], range], list[int]]


def empty(n: int) -> int:
    return n


def pid(_: int) -> int:
    time.sleep(0.05)
    return os.getpid()


def nsd(processes: int) -> tuple[Any, Map]:
    from nsd_client import Executor

    pool = Executor(launch=["--slots", str(processes)])
    return pool, lambda function, items: list(pool.map(function, items))


def dask(processes: int) -> tuple[Any, Map]:
    from distributed import Client

    pool = Client(n_workers=processes, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    return pool, lambda function, items: pool.gather(pool.map(function, items, pure=False))


def main(system: str, calls: int, processes: int) -> None:
    pool, run = {"nsd": nsd, "dask": dask}[system](processes)
    with pool:
        while len(set(run(pid, range(2 * processes)))) < processes:
            pass
        start = time.perf_counter()
        results = run(empty, range(calls))
        took = time.perf_counter() - start
    if results != list(range(calls)):
        sys.exit("the results are wrong")
    print(1000 * took)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
