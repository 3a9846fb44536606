"""A PyTorch job that goes wrong.

torch_mishap.py loader      a DataLoader worker of rank 1 gets stuck
torch_mishap.py skip        rank 1 skips an all_reduce, and waits to receive instead
torch_mishap.py loop RANK   steps for ever, and RANK takes 20% longer over each step of a second
"""

import sys
import time

import torch
import torch.distributed as dist

mode = sys.argv[1]
dist.init_process_group("gloo")
rank = dist.get_rank()


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        if mode == "loader" and rank == 1 and index == 3:
            time.sleep(600)  # stuck
        return torch.ones(1)


def compute(seconds):
    time.sleep(seconds)


def train():
    for step, batch in enumerate(torch.utils.data.DataLoader(Samples(), num_workers=2, multiprocessing_context="fork")):
        print("step", step, flush=True)
        if mode == "skip" and rank == 1 and step == 3:
            dist.recv(batch, 0)
        dist.all_reduce(batch)  # each batch


def loop():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    for step in range(10**9):
        compute(1.2 if rank == int(sys.argv[2]) else 1)
        model(torch.ones(4)).sum().backward()
        if step == 1:
            print("warm", flush=True)


loop() if mode == "loop" else train()
