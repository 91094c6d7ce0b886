"""A Lightning script that prints the ranks which its trainer has found."""

import os

import pytorch_lightning as pl
import torch


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        total = int(self.all_gather(torch.tensor(self.global_rank)).sum())
        with open(f"ranks-{os.environ['SLURM_JOB_ID']}", "a") as ranks:
            print(f"rank {self.global_rank} of {self.trainer.world_size}: sum {total}", file=ranks)
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


trainer = pl.Trainer(
    accelerator="cpu",
    strategy="ddp",
    devices=int(os.environ["LOCAL_WORLD_SIZE"]),
    num_nodes=int(os.environ["GROUP_WORLD_SIZE"]),
    max_steps=1,
    barebones=True,
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(16, 1)))
