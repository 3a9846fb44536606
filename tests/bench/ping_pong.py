"""Ping-pong between two bound ranks, under muster and under each library's own launcher.

In the test cluster: ping_pong.py [ROUNDS [LIBRARY...]]. bench.py calls show(ROUNDS).
"""

import statistics
import subprocess
import sys
from pathlib import Path

import pairs

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from cluster import mpi, run  # noqa: E402
from launchers import LIBRARIES, under_its_own, under_muster  # noqa: E402

BATCHES = 100
TOLERANCE = 0.05
# The cluster's hosts share their CPUs, so ranks of two hosts that were bound would both get the first.
PLACES = {"one host": ([], 2, True), "two hosts": (["n1", "n2"], 1, False)}


def ping_pong(command):
    """Seconds for 8 bytes one way, and bytes a second for 1 MiB."""
    row, = run(*command).ok().fields("pingpong")
    return float(row["seconds"]), float(row["bytes_per_second"])


def compare(library, place, rounds):
    """The ratios of latency and of bandwidth, under muster to under the library's own launcher.

    On a virtual machine, both figures jump threefold from one minute to the next, under either launcher. So only the
    two runs of one pair are comparable.
    """
    commands = [[*launcher, mpi(library), "pingpong", BATCHES] for launcher in (under_muster(*place), under_its_own(library, *place))]
    return zip(*((ours[0] / theirs[0], ours[1] / theirs[1]) for ours, theirs in pairs.run_pairs(ping_pong, *commands, rounds)))


def show(rounds, libraries=LIBRARIES):
    for library in libraries:
        for name, place in PLACES.items():
            try:
                latency, bandwidth = compare(library, place, rounds)
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                print(f"ping-pong, {library}, {name}: failed: {failure}", flush=True)
                continue
            met = statistics.median(latency) <= 1 + TOLERANCE and statistics.median(bandwidth) >= 1 - TOLERANCE
            print(f"ping-pong, {library}, {name}, of its own launcher in {len(latency)} pairs: latency {pairs.describe(latency)}; "
                  f"bandwidth {pairs.describe(bandwidth)}  (within {TOLERANCE:.0%}: {'met' if met else 'MISSED'})", flush=True)


if __name__ == "__main__":
    show(int(sys.argv[1]) if sys.argv[1:] else 5, sys.argv[2:] or LIBRARIES)
