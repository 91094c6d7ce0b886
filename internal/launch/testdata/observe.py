"""Prints all that it can see of how it was started, and fails the first generation.

A rank that was started warm adds a line to the file "warm".
"""

import os
import re
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

was_warm = "heavy" in sys.modules

import heavy  # noqa: E402

generation, rank, size = (int(os.environ[name]) for name in ("NSD_GENERATION", "RANK", "WORLD_SIZE"))
OF_ONE_RUN = re.compile(r"NSD_(JOB_ID|ADDR|STATE_DIR|TOKEN_FILE|TLS_CA)|S(LURM|RUN).*|_|nsd-run-\d+")


def mask(variable: str) -> str:
    name, _, value = variable.partition("=")
    return name if OF_ONE_RUN.fullmatch(name) else name + "=" + re.sub(r"nsd-run-\d+", "", value)


def show(what: str, *values: object) -> None:
    os.write(1, f"{generation} {rank} {what} {values!r}\n".encode())


show("arguments", sys.argv, getattr(sys, "orig_argv", [])[1:], sys.flags, sys.warnoptions)
show(
    "main",
    __name__,
    globals().get("__file__"),
    __spec__ and __spec__.name,
    sorted(vars(sys.modules["__main__"])),
)
show("path", sys.path, getattr(sys.modules.get("sitecustomize"), "__file__", None))
show("stack", traceback.format_stack())
show(
    "signals",
    [signal.getsignal(s) for s in sorted(signal.valid_signals())],
    signal.pthread_sigmask(signal.SIG_BLOCK, []),
)
show("process", os.getsid(0) == os.getpid(), sorted(os.listdir("/dev/fd")), heavy.THREADS)
show("streams", [(s.isatty(), s.seekable(), s.encoding) for s in (sys.stdin, sys.stderr)])
if rank == 0:
    show("input", sys.stdin.read())
for variable in os.environ.items():
    show("variable", mask("=".join(variable)))
for inherited in subprocess.check_output(["env", "-0"], text=True).split("\0"):
    show("inherited", mask(inherited))

if was_warm:
    with open("warm", "a") as warm:
        print(generation, rank, file=warm)
if generation == 1:
    while was_warm and Path(heavy.IMPORTS).read_text().split()[-1] == str(
        os.getpid()
    ):  # until the next one waits
        time.sleep(0.02)
    Path(f"done-{was_warm}-{rank}").touch()
    if rank == 0:
        while len(list(Path().glob(f"done-{was_warm}-*"))) < size:
            time.sleep(0.02)
        raise ValueError("the first generation fails")
