"""Adds up a number from each process."""

import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
total = accelerator.reduce(torch.tensor(accelerator.process_index + 1), "sum").item()
print(f"process {accelerator.process_index} of {accelerator.num_processes}: the sum is {total}")
accelerator.end_training()
