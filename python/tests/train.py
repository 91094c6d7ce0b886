"""A data-parallel training loop that knows nothing of nsd. It runs until FOLDER/stop exists."""

import json
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

folder = Path(sys.argv[1])
checkpoint = folder / "checkpoint.pt"
dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
step, weight = torch.load(checkpoint) if checkpoint.exists() else (0, torch.zeros(1))

stop = False
while not stop:
    gradient = 2 * (weight - 3)
    shared = torch.tensor([gradient.item(), rank + 1, (folder / "stop").exists()])
    dist.all_reduce(shared)
    step, weight, stop = step + 1, weight - 0.1 * shared[0] / size, bool(shared[2])
    if rank == 0:
        torch.save((step, weight), folder / "checkpoint.tmp")
        os.replace(folder / "checkpoint.tmp", checkpoint)
    report = {"step": step, "rank": rank, "size": size, "sum": int(shared[1]), "pid": os.getpid()}
    print(json.dumps({**report, "time": time.time()}), flush=True)
    time.sleep(0.1)
dist.destroy_process_group()
