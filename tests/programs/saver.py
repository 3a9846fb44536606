"""saver.py [STATUS [SECONDS]]: a program that writes a checkpoint on a signal, and needs its worker for that.

It prints `saved` and each signal that it had by then, and exits with STATUS. Each rank takes SECONDS longer than the last.
"""

import os
import signal
import sys
import time

status, stagger = int([*sys.argv, 0][1]), float([*sys.argv, 0, 0][2])
alive, holder = os.pipe()
if (worker := os.fork()) == 0:
    os.close(holder)
    os.read(alive, 1)
    os._exit(0)

# The wakeup descriptor gets a byte for each signal, however soon one follows another.
heard, wakeup = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wakeup)
signals = []
for number in signal.SIGUSR1, signal.SIGTERM:
    signal.signal(number, lambda *_: signals.append(True))
print("ready", os.getpid(), flush=True)
while not signals:
    time.sleep(0.01)
time.sleep(0.3 + stagger * int(os.environ["MUSTER_RANK"]))
assert os.waitpid(worker, os.WNOHANG) == (0, 0), "the worker died"
print("saved", *(signal.Signals(number).name for number in os.read(heard, 99)), flush=True)
os.close(holder)
os.waitpid(worker, 0)
sys.exit(status)
