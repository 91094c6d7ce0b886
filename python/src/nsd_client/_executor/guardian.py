"""Runs an executor's `nsd work`, and cleans up after it even if the executor is killed.

It is a script, and imports nothing of the package so as to start quickly.
"""

import json
import os
import shutil
import signal
import subprocess
import sys

_POLL = 0.1


def _guard(parent: int, work: list[str], clean_up: list[str], folder: str) -> int:
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: stops.append(number))
    for number in (signal.SIGUSR1, signal.SIGUSR2):  # a scheduler's warnings
        signal.signal(number, lambda *_: None)
    try:
        worker, stopping = subprocess.Popen(work), False
        while True:
            if not stopping and (stops or os.getppid() != parent):
                stopping = True
                worker.terminate()
            try:
                code = worker.wait(_POLL if not stopping else None)
            except subprocess.TimeoutExpired:
                continue
            if stopping or code != -signal.SIGKILL:
                return code if code >= 0 else 128 - code
            print("nsd: nsd work was killed; starting it again", file=sys.stderr)
            worker = subprocess.Popen(work)
    finally:
        if clean_up:
            subprocess.run(clean_up, capture_output=True)  # the job may not have come to exist
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(_guard(**json.loads(sys.argv[1])))
