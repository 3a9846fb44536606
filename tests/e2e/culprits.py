"""culprits.py JOBS [LIBRARY...]: on a busy host, one rank of each job fails amid MPI_Alltoall, and muster must name it."""

import collections
import contextlib
import itertools
import os
import re
import subprocess
import sys

from cluster import mpi, muster

FAILURES = [("exit", 7, 7, "exited with status 7"), ("signal", 11, 139, "was killed by SIGSEGV"),
            ("abort", 9, 9, "called MPI_Abort with code 9")]
PLACES = ["n1:4", "n1:2,n2:2"]


@contextlib.contextmanager
def busy_host():
    """Three busy loops for every two cores."""
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(len(os.sched_getaffinity(0)) * 3 // 2)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def crashed_together(job):
    """The ranks that muster names as having crashed with the one in front, if it says that it cannot tell their order."""
    named = re.search(r"SIGSEGV \(Segmentation fault\), and so w\w+ ranks? ([-,\d]+)", job.said[-1])
    if not named or "cannot tell which of these ranks crashed first" not in job.err:
        return []
    runs = [[int(end) for end in run.split("-")] for run in named[1].split(",")]
    return [rank for run in runs for rank in range(run[0], run[-1] + 1)]


def wrong_blame(library, number):
    """Runs one job, whose kind follows from NUMBER. Returns what muster said if that was wrong."""
    how, code, status, words = FAILURES[number % 3]
    hosts, rank = PLACES[number // 3 % 2], number // 6 % 4
    job = muster("-H", hosts, mpi(library), "amid", rank, how, code)
    named = re.match(f"rank {rank} on n. {words}", job.said[-1]) or (how == "signal" and rank in crashed_together(job))
    right = job.status == status and named
    return None if right else f"{library} on {hosts}, {how} of rank {rank}: status {job.status}\n{job.err}"


def main(jobs, *libraries):
    libraries, counts = libraries or ("mpich3", "mpich5", "openmpi5"), collections.Counter()
    with busy_host():
        for number, library in itertools.islice(itertools.product(range(int(jobs)), libraries), int(jobs)):
            wrong = wrong_blame(library, number)
            counts[bool(wrong)] += 1
            if wrong:
                print(wrong, flush=True)
    print(f"{counts[False]} passed, {counts[True]} failed")
    return counts[True] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
