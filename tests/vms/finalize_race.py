"""finalize_race.py JOBS: counts the jobs of MPICH 5 over RDMA that hang in MPI_Finalize, under muster and under Hydra.

docs/mpi-libraries.md has the cause.
"""

import signal
import statistics
import subprocess
import sys

from cluster import CONDA, MUSTER, Job, mpi
from guests import add_soft_roce

LAUNCHERS = {"muster": [MUSTER, "-H", "n1,n2"], "Hydra": [CONDA / "mpich5/bin/mpiexec.hydra", "-hosts", "n1,n2", "-n", 2]}
HANG_SECONDS = 12  # from one rank's exit


def hangs(launcher):
    job = Job(*launcher, "env", "UCX_TLS=rc,self", "sh", "-c", f"{mpi('mpich5')} && echo exited").expect("exited")
    try:
        job.finish(patience=HANG_SECONDS).ok()
    except subprocess.TimeoutExpired:
        job.process.terminate()
        job.finish()
        return True
    return False


def ping_pong(launcher):
    job = Job(*launcher, "env", "UCX_TLS=rc,self", mpi("mpich5"), "pingpong", 2).expect("\n")
    row, = job.signal(signal.SIGTERM).finish().fields("pingpong")
    return float(row["seconds"]) * 1e6, float(row["bytes_per_second"]) / 1e6


def main(jobs):
    """The launchers take turns, so that both meet the same load."""
    add_soft_roce("n1 n2")
    rounds = [{name: ping_pong(launcher) for name, launcher in LAUNCHERS.items()} for _ in range(5)]
    for name in LAUNCHERS:
        latency, bandwidth = map(statistics.median, zip(*(each[name] for each in rounds)))
        print(f"{name}: ping-pong takes {latency:.0f} µs, and carries {bandwidth:.1f} MB/s")
    hung = dict.fromkeys(LAUNCHERS, 0)
    for done in range(1, jobs + 1):
        for name, launcher in LAUNCHERS.items():
            hung[name] += hangs(launcher)
        print(f"hung in {done} jobs each: {hung}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
