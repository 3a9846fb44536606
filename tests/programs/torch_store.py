"""torch_store.py DIRECTORY: two ranks meet in PyTorch's store. Rank 1 then tries all that the store offers, once rank 0 has exited.

It prints each result, so that two servers can be compared.
"""

import fcntl
import os
import sys
import threading
from datetime import timedelta

import torch.distributed as dist


def connect():
    return dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), 2, False, timedelta(seconds=60))


def show(name, *args):
    """Older releases lack some of the methods."""
    if hasattr(store, name):
        try:
            print(name, repr(getattr(store, name)(*args))[:80])
        except RuntimeError as error:
            print(name, type(error).__name__)


def beside(name, *args):
    thread = threading.Thread(target=getattr(connect(), name), args=args)
    thread.start()
    return thread


lock = os.open(f"{sys.argv[1]}/lock", os.O_CREAT | os.O_RDWR)
if os.environ["RANK"] == "0":
    fcntl.flock(lock, fcntl.LOCK_EX)
dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 0:
    sys.exit()
fcntl.flock(lock, fcntl.LOCK_EX)

store = connect()
for step in [("set", "a", "1"), ("get", "a"), ("add", "a", -5), ("add", "a", 2 ** 40), ("add", "b", 3), ("get", "b"),
             ("compare_set", "c", "x", "y"), ("compare_set", "c", "", "y"), ("compare_set", "c", "x", "z"), ("compare_set", "c", "y", "z"),
             ("set", "empty", ""), ("get", "empty"), ("delete_key", "b"), ("delete_key", "b"), ("set", "big", "x" * 5_000_000),
             ("get", "big"), ("wait", ["a", "c"]), ("check", ["a", "c"]), ("check", ["a", "b"]), ("append", "d", "1"), ("append", "d", "2"),
             ("multi_set", ["e", "f"], ["5", "6"]), ("multi_get", ["d", "e", "f"]), ("queue_push", "q", "1"), ("queue_push", "q", "2"),
             ("queue_len", "q"), ("queue_pop", "q"), ("queue_pop", "q"), ("queue_pop", "q", False)]:
    show(*step)
for name, args, other in [("get", ["late"], ["set", "late", "1"]), ("queue_pop", ["q"], ["queue_push", "q", "3"]),
                          ("barrier", ["all", 2], ["barrier", "all", 2])]:
    if hasattr(store, name):
        thread = beside(*other)
        show(name, *args)
        thread.join()
if hasattr(store, "list_keys"):
    print("list_keys", sorted(key for key in store.list_keys() if len(key) == 1))
print("num_keys", store.num_keys() >= 5)  # torchrun keeps keys of its own there too
show("wait", ["never"], timedelta(milliseconds=10))
show("get", "a")
