"""stacks.py [ROUNDS]: what stacks and profiles cost. It needs a testbed of 2 hosts. bench.py calls show."""

import json
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from cluster import BUILD, CONDA, PYTHON, ROOT, STATE, find, muster, run, start  # noqa: E402

# A rank that computes and synchronises, 40 Python frames deep. Time in which it neither ran nor waited for a CPU is
# time in which it was stopped. Five times a second it prints the time, its steps so far, and its longest stop.
STEPS = """import os, time
from mpi4py import MPI
stat = os.open("/proc/self/schedstat", os.O_RDONLY)

def stopped():
    while True:
        waited = os.pread(stat, 99, 0).split()[1]
        away = time.monotonic() - time.thread_time()
        if waited == os.pread(stat, 99, 0).split()[1]:
            return away - int(waited) / 1e9

def steps(depth):
    if depth:
        return steps(depth - 1)
    before, longest, due = stopped(), 0, 0
    for step in range(10**12):
        sum(range(50000))
        MPI.COMM_WORLD.Barrier()
        now = stopped()
        before, longest = now, max(longest, now - before)
        if time.time() > due:
            print(time.time(), step, longest, now, MPI.COMM_WORLD.rank, flush=True)
            longest, due = 0, time.time() + 0.2

steps(40)
"""


def seconds(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def show_against_py_spy(rounds):
    job = start("-H", "n1:4,n2:4", "-x", f"TMPDIR={STATE}", CONDA / "pytorch/bin/python3",
                ROOT / "tests/programs/torch_mishap.py", "skip").expect("step 3", 8)
    pids = [rank["pid"] for rank in json.loads(muster("--status", "--json").ok().out)["ranks"]]
    spy = CONDA / "py-spy/bin/py-spy"
    times = [(seconds(lambda: muster("--status", "--stacks").ok()), seconds(lambda: [run(spy, "dump", "--pid", pid).ok() for pid in pids]))
             for _ in range(rounds)]
    job.signal(signal.SIGTERM).finish()
    ours, theirs = map(statistics.median, zip(*times))
    print(f"stacks of 8 PyTorch ranks and their 16 workers: muster {ours * 1000:.0f} ms; py-spy dump of each rank {theirs * 1000:.0f} ms; "
          f"ratio {ours / theirs:.2f} (1.0)")


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


def show_cost_of_sampling(rounds, length=4):
    job = start("-H", "n1:2", PYTHON, "-c", STEPS).expect("\n", 4)
    [daemon] = find("musterd", "n1")
    windows, cpu = [], cpu_seconds(daemon)
    for _ in range(rounds):
        for action in (lambda: time.sleep(length), lambda: muster("--status", "--profile", length).ok()):
            windows.append((time.time(), seconds(action)))
    cpu = cpu_seconds(daemon) - cpu
    rows = [row for line in job.signal(signal.SIGTERM).finish().out.splitlines() if (row := [*map(float, line.split())])[4] == 0]
    inside = [[row for row in rows if began + 0.2 < row[0] < began + took] for began, took in windows]
    rates, stopped = ([(part[-1][i] - part[0][i]) / (part[-1][0] - part[0][0]) for part in inside] for i in (1, 3))
    slowdowns = [1 - sampled / plain for plain, sampled in zip(rates[::2], rates[1::2])]
    idle, longest = (max(row[2] for part in inside[i::2] for row in part) for i in (0, 1))
    print(f"--profile on 2 MPI ranks: slower by {statistics.median(slowdowns):.1%} (2%), "
          f"from {min(slowdowns):.1%} to {max(slowdowns):.1%}; "
          f"a rank is stopped for {statistics.median(stopped[1::2]) - statistics.median(stopped[::2]):.2%} of the time, "
          f"and the daemon uses {cpu / length / rounds:.1%} of a CPU")
    print(f"longest stop of a rank: {longest * 1000:.1f} ms (10); without sampling the same measure gives {idle * 1000:.1f} ms")


def show(rounds):
    show_against_py_spy(rounds)
    show_cost_of_sampling(rounds)
    simulated = subprocess.check_output([BUILD / "simulator", "hang", "1563", "64"], text=True)
    print("stacks of 100,032 simulated ranks (2 s):", simulated.splitlines()[0])


if __name__ == "__main__":
    show(int(sys.argv[1]) if sys.argv[1:] else 5)
