"""Fits y = 3 a - 2 b with DistributedDataParallel, and saves the model as out/model.pt.

Each of two ranks sees only one of the inputs vary, so both weights come out right only if the ranks work together.
"""

import os
import socket

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
print(f"rank {rank} of {dist.get_world_size()} on {socket.gethostname()}")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
inputs = torch.eye(2)[rank % 2]
for _ in range(20):
    optimizer.zero_grad()
    (model(inputs) - inputs @ torch.tensor([3.0, -2.0])).square().sum().backward()
    optimizer.step()
if rank == 0:
    os.makedirs("out", exist_ok=True)
    torch.save(model.module.state_dict(), "out/model.pt")
dist.barrier()
dist.destroy_process_group()
