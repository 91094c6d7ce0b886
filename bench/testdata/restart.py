"""Kills its rank 1 in each generation but the last, and prints the milliseconds to the next all-reduce."""

import os
import signal
import sys
import time
from pathlib import Path

warm = "torch" in sys.modules

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
assert total.item() == 2
died, restarts = Path(sys.argv[1]), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
if dist.get_rank() == 1:
    if restarts > 0:
        print(1000 * (time.time() - float(died.read_text())))
    if restarts < int(os.environ["TORCHELASTIC_MAX_RESTARTS"]):
        time.sleep(6 if warm else 0)  # a real job runs for longer than the next imports take
        died.write_text(str(time.time()))
        os.kill(os.getpid(), signal.SIGKILL)
dist.barrier()
dist.destroy_process_group()
