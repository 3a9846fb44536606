"""Ping-pong between two bound ranks, under muster and under each library's own launcher.

In the test cluster: ping_pong.py [ROUNDS [LIBRARY...]]. bench.py calls show(ROUNDS).
"""

import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from cluster import mpi, run  # noqa: E402
from launchers import LIBRARIES, under_its_own, under_muster  # noqa: E402

BATCHES = 100
TOLERANCE = 0.05
# The cluster's hosts share their CPUs, so ranks of two hosts that were bound would both get the first.
PLACES = {"one host": ([], 2, True), "two hosts": (["n1", "n2"], 1, False)}


def ping_pong(command, library):
    """Microseconds for 8 bytes one way, and GB/s for 1 MiB."""
    row, = run(*command, mpi(library), "pingpong", BATCHES).ok().fields("pingpong")
    return float(row["seconds"]) * 1e6, float(row["bytes_per_second"]) / 1e9


def compare(library, place, rounds):
    """Median latency and bandwidth under muster, and under the library's own launcher. They take turns.

    The best would mislead: on a virtual machine a rare run is twice as fast, under either launcher.
    """
    commands = under_muster(*place), under_its_own(library, *place)
    runs = zip(*([ping_pong(command, library) for command in commands] for _ in range(rounds)))
    return [[statistics.median(column) for column in zip(*own)] for own in runs]


def show(rounds, libraries=LIBRARIES):
    for library in libraries:
        for name, place in PLACES.items():
            try:
                (latency, bandwidth), (their_latency, their_bandwidth) = compare(library, place, rounds)
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                print(f"ping-pong, {library}, {name}: failed: {failure}", flush=True)
                continue
            met = latency <= their_latency * (1 + TOLERANCE) and bandwidth >= their_bandwidth * (1 - TOLERANCE)
            print(f"ping-pong, {library}, {name}: muster {latency:.2f} us, {bandwidth:.2f} GB/s; its own launcher {their_latency:.2f} us, "
                  f"{their_bandwidth:.2f} GB/s  (within {TOLERANCE:.0%}: {'met' if met else 'MISSED'})", flush=True)


if __name__ == "__main__":
    show(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:] or LIBRARIES)
