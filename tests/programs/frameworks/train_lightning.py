"""Trains for one step, in which each rank has a different gradient, and prints the weight."""

import argparse

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch):
        return -(self.weight * (self.global_rank + 1)).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1)


parser = argparse.ArgumentParser()
parser.add_argument("--devices", type=int)
parser.add_argument("--num_nodes", type=int)
trainer = lightning.Trainer(**vars(parser.parse_args()), strategy="ddp", accelerator="cpu", max_steps=1, barebones=True)
model = Model()
trainer.fit(model, torch.utils.data.DataLoader(range(8)))
print(f"rank {trainer.global_rank} of {trainer.world_size}: the weight is {model.weight.item()}")
