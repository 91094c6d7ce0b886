"""Trains a small model, and resumes from its last checkpoint after a restart."""

import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

CHECKPOINT = "checkpoint.pt"  # on storage that every node shares

dist.init_process_group("gloo")  # "nccl" for GPUs
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
first = 0
if os.path.exists(CHECKPOINT):
    saved = torch.load(CHECKPOINT)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    first = saved["step"] + 1
parallel = DistributedDataParallel(model)

for step in range(first, 100_000):
    x = torch.randn(32, 8)
    loss = (parallel(x) - x.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 500 == 0 and dist.get_rank() == 0:
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
        torch.save(state, CHECKPOINT + ".tmp")
        os.replace(CHECKPOINT + ".tmp", CHECKPOINT)  # a kill leaves the old one whole
        print(f"step {step} on {dist.get_world_size()} workers", flush=True)
dist.destroy_process_group()
