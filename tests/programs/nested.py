"""Waits below a generator and a callback from C, beside one thread that is busy and one that is idle."""

import os
import queue
import threading
import time


def größe():
    return sorted([2, 1], key=lambda _:
                  print("ready", os.getpid(), flush=True) or time.sleep(600))


def batches():
    yield größe()


def spin():
    while True: pass  # noqa: E701


threading.Thread(target=queue.Queue().get, daemon=True).start()
threading.Thread(target=spin, daemon=True).start()
list(batches())
