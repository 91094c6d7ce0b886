"""Runs a function on four workers, with no servers to set up."""

from nsd_client import Executor


def train(rate: float) -> float:
    return (rate - 0.01) ** 2


with Executor(launch=["--slots", "4"]) as pool:
    for loss in pool.map(train, [0.1, 0.01, 0.001]):
        print(loss)
