"""A module to preload. It leaves the ID of each process that imports it in a file."""

import ctypes
import os
import sys

getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
THREADS = getenv(b"OMP_NUM_THREADS")  # as a C library reads it
IMPORTS = f"imports-{os.uname().nodename}-{os.getppid()}-{os.environ['LOCAL_RANK']}"

sys.stderr.write("heavy is imported\n")  # in one piece, as ranks share the stream
with open(IMPORTS, "a") as imports:
    print(os.getpid(), file=imports)
