"""A training script for torchrun. It takes three steps, each once the file go-STEP exists."""

import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
done = 0
if os.path.exists("checkpoint.pt"):
    done, weights = torch.load("checkpoint.pt")
    model.load_state_dict(weights)
print(f"starting from step {done}")

for step in range(done + 1, 4):
    while not os.path.exists(f"go-{step}"):
        time.sleep(0.1)
    optimizer.zero_grad()
    model(torch.ones(1)).sum().backward()
    optimizer.step()
    if dist.get_rank() == 0:
        torch.save((step, model.state_dict()), "checkpoint.tmp")
        os.replace("checkpoint.tmp", "checkpoint.pt")
        with open("steps", "a") as steps:
            print(f"step {step} of {dist.get_world_size()} ranks, from {done}", file=steps)
dist.barrier()
dist.destroy_process_group()
