"""gets.py LIBRARY HOSTS EACH [NAME=VALUE...]: shows what real MPI ranks ask of their daemon.

The ranks call MPI_Init, MPI_Barrier, MPI_Allreduce and MPI_Finalize, under strace. Run it inside tests/cluster/testbed.
The requests of the simulator's ranks are taken from what this prints.
"""

import collections
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

WORK = Path("/run/testbed/gets")
# MPICH 4.0 hangs in MPI_Finalize if traffic is in flight, hence the sleep.
PROGRAM = """#include <mpi.h>
#include <unistd.h>
int main(void) { int one = 1, sum; MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD);
                 MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); usleep(300000); return MPI_Finalize(); }"""
PMIX_COMMANDS = {0: "job info", 2: "commit", 3: "fence", 4: "get", 5: "finalize", 13: "register events", 14: "deregister events"}


def build(library):
    prefix = Path(os.environ["MUSTER_CONDA"]) / library
    compiler = ["gcc", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-Wl,--no-as-needed", "-lmpi"]
    subprocess.run([*(compiler if prefix.exists() else [f"mpicc.{library.rstrip('4')}"]), "-o", WORK / "program", "-xc", "-"],
                   input=PROGRAM, text=True, check=True)


def writes(rank):
    """The descriptor and the bytes of each."""
    for fd, rest in re.findall(r"writev?\((\d+), (.*)", (WORK / f"trace.{rank}").read_text()):
        yield int(fd), bytes.fromhex("".join(re.findall(r'"([^"]*)"', rest)).replace("\\x", ""))


def requests(rank):
    """The name of each, its size, and the peer that it names, or None."""
    for fd, data in writes(rank):
        if fd == 3 and data.startswith(b"cmd="):
            name, key = data[4:].split()[0].decode(), re.search(rb"key=(\S+)", data)
            peer = key and name == "get" and re.search(rb"^-allgather(?:-shm)?-\d+-(\d+)", key[1])
            yield name, len(data), int(peer[1]) if peer else None
        elif len(data) > 20 and int.from_bytes(data[8:12], "big") == len(data) - 16 and data[16:20] == b"\0\0\0\1":
            name, peer = PMIX_COMMANDS.get(data[20], f"command {data[20]}"), None
            if name == "get":
                at = 29 + int.from_bytes(data[25:29], "big") + 4
                peer = int.from_bytes(data[at:at + 4], "big")
            elif name == "fence" and b"\xff\xff\xff\xfe" not in data:
                name = "fence of some ranks"
            yield name, len(data), peer if peer is not None and peer < 1 << 31 else None


def describe(name, run):
    """A run of like requests."""
    count = f" x{len(run)}" if run[1:] else ""
    size = f" ({sum(size for _, size, _ in run)} bytes)" if name in ("put", "commit") else ""
    peers = " ".join(dict.fromkeys(str(peer) for _, _, peer in run if peer is not None))
    return name + count + size + (f" from {peers}" if peers else "")


def main(library, hosts, each, *variables):
    hosts, each = int(hosts), int(each)
    WORK.mkdir(exist_ok=True)
    build(library)
    tracer = f"exec strace -f --seccomp-bpf -e trace=write,writev -xx -s 4096 -o {WORK}/trace.$MUSTER_RANK {WORK}/program"
    subprocess.run(["build/muster", "--agent", "rsh", "-H", f"n[1-{hosts}]:{each}", "--timeout", "150",
                    *(word for variable in variables for word in ("-x", variable)), "sh", "-c", tracer], check=True)
    ranks = [list(requests(rank)) for rank in range(hosts * each)]
    remote = [[peer for _, _, peer in asked if peer is not None and peer // each != rank // each] for rank, asked in enumerate(ranks)]
    fetches = collections.Counter(host for host, _ in {(rank // each, peer) for rank, peers in enumerate(remote) for peer in peers})
    print(f"{library}, {hosts} hosts of {each} {' '.join(variables)}\n"
          f"  other hosts' ranks asked for: at most {max(len(set(peers)) for peers in remote)} by a rank, "
          f"{max(fetches.values(), default=0)} by a host")
    for rank in sorted({0, 1, len(ranks) - each, len(ranks) - 1}):
        runs = itertools.groupby(ranks[rank], lambda request: request[0])
        print(f"  rank {rank}:", "; ".join(describe(name, list(run)) for name, run in runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
