"""Runs a task on each of two workers."""

import socket

from distributed import Client

with Client() as client:
    client.wait_for_workers(2)
    tasks = [client.submit(socket.gethostname, workers=[worker], pure=False) for worker in client.nthreads()]
    print("tasks ran on", *sorted(client.gather(tasks)))
