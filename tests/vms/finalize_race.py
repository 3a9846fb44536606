"""finalize_race.py JOBS: counts the jobs of MPICH 5 over RDMA that hang in MPI_Finalize, under muster and under Hydra.

Each rank leaves a PMI barrier, flushes its connections and destroys them. A flush needs the peer's connection, so the
job hangs if one rank has destroyed its own before the other has flushed. All that a launcher decides is how far apart
the ranks leave the barrier, so this also measures that spread, with ranks that do nothing else.
"""

import socket
import statistics
import struct
import subprocess
import sys

from cluster import CONDA, MUSTER, PYTHON, Job, mpi
from guests import add_soft_roce

LAUNCHERS = {"muster": [MUSTER, "-H", "n1,n2"], "Hydra": [CONDA / "mpich5/bin/mpiexec.hydra", "-hosts", "n1,n2", "-n", 2]}
BARRIERS = 300
HANG_SECONDS = 12  # from one rank's exit
SO_TIMESTAMP = 29

# The guests' clocks differ, so each rank sends the head a datagram as it leaves a barrier.
BARRIER_RANK = f"""
import os, random, socket, time
pmi, head = int(os.environ["PMI_FD"]), socket.socket(type=socket.SOCK_DGRAM)
head.connect(("head", 9999))
def ask(line):
    os.write(pmi, line + b"\\n")
    os.read(pmi, 1024)
ask(b"cmd=init pmi_version=1 pmi_subversion=1")
for number in range({BARRIERS}):
    time.sleep(random.uniform(0.02, 0.06))
    ask(b"cmd=barrier_in")
    head.send(b"%d" % number)
ask(b"cmd=finalize")
"""


def spreads_ms(launcher):
    arrivals = [[] for _ in range(BARRIERS)]
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        listener.bind(("", 9999))
        listener.settimeout(300)
        job = Job(*launcher, PYTHON, "-c", BARRIER_RANK)
        for _ in range(2 * BARRIERS):
            number, ((_, _, stamp),), _, _ = listener.recvmsg(16, 64)
            seconds, microseconds = struct.unpack("ll", stamp)
            arrivals[int(number)].append(seconds * 1e3 + microseconds / 1e3)
    job.finish().ok()
    return [abs(one - other) for one, other in arrivals]


def hangs(launcher):
    job = Job(*launcher, "env", "UCX_TLS=rc,self", "sh", "-c", f"{mpi('mpich5')} && echo exited").expect("exited")
    try:
        job.finish(patience=HANG_SECONDS).ok()
    except subprocess.TimeoutExpired:
        job.process.terminate()
        job.finish()
        return True
    return False


def main(jobs):
    """The launchers take turns, so that both meet the same load."""
    spreads = {name: [] for name in LAUNCHERS}
    for _ in range(3):
        for name, launcher in LAUNCHERS.items():
            spreads[name] += spreads_ms(launcher)
    for name, all_ms in spreads.items():
        cuts = statistics.quantiles(all_ms, n=100)
        print(f"{name}: ranks left {len(all_ms)} barriers {cuts[49]:.2f} ms apart (median); 90%: {cuts[89]:.2f}; 99%: {cuts[98]:.2f}")

    add_soft_roce("n1 n2")
    hung = dict.fromkeys(LAUNCHERS, 0)
    for done in range(1, jobs + 1):
        for name, launcher in LAUNCHERS.items():
            hung[name] += hangs(launcher)
        print(f"hung in {done} jobs each: {hung}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
