"""train.py [RESTART SIZE]: all-reduces over Gloo, as a training loop does, until it is ended.

Each rank says when its first step is done. In an attempt with that restart count and size, it then exits.
"""

import os
import sys
import time

import torch
import torch.distributed as dist


def step():
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total)
    return total.item()


dist.init_process_group("gloo")
attempt = [os.environ["TORCHELASTIC_RESTART_COUNT"], str(dist.get_world_size())]
os.write(1, f"ready {os.getpid()} restart={attempt[0]} size={attempt[1]} sum={step()}\n".encode())
while attempt != sys.argv[1:]:
    step()
    time.sleep(0.05)
dist.barrier()
dist.destroy_process_group()
