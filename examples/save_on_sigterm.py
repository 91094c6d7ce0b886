"""Saves a checkpoint when it is told to stop, at a step that all ranks agree on."""

import os
import signal
import sys

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

stopping = False


def on_sigterm(signum: int, frame: object) -> None:
    global stopping
    stopping = True


def ignore_sigterm(worker_id: int) -> None:
    """The loader's workers get the signal too, and must live until the checkpoint is saved."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, on_sigterm)
    dist.init_process_group("gloo")
    model = torch.nn.Linear(8, 1)
    loader = DataLoader(torch.randn(1_000_000, 8), num_workers=2, worker_init_fn=ignore_sigterm)
    for step, batch in enumerate(loader):
        model(batch).sum().backward()  # your training step
        if step % 500 == 0:
            print(f"step {step}")
        stop = torch.tensor(int(stopping))
        dist.all_reduce(stop, dist.ReduceOp.MAX)  # the signal may have come to one node only
        if stop:
            if dist.get_rank() == 0:
                torch.save({"model": model.state_dict(), "step": step}, "checkpoint.tmp")
                os.replace("checkpoint.tmp", "checkpoint.pt")
                print(f"saved step {step}")
            dist.barrier()
            sys.exit(1)  # 0 would say that the training is done
