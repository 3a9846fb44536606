"""What MPICH's builds can do under --survive. docs/long-jobs.md also says what they cannot."""

import os
import re
import signal

import pytest

from cluster import kill_host, mpi, start

pytestmark = pytest.mark.slow
SHRUNK = [("success", "2")] * 2
RING = [("success", "1"), ("success", "0")]


def outcomes(library, what, hosts, go, lose_host=False):
    job = start("--survive", "-H", hosts, mpi(f"mpich-survivor-{library}"), what, go)
    job.ready(3)
    if lose_host:
        kill_host("n3")
    else:
        os.kill(int(re.search(rb"ready (\d+) 2", job.seen["stdout"])[1]), signal.SIGKILL)
    job.expect("lost n3" if lose_host else "2 ranks go on", stream="stderr")
    go.touch()
    return [(row["result"], row["value"]) for row in job.finish().ok().fields("rank")]


@pytest.mark.parametrize("hosts, lose_host", [("n1:3", False), ("n[1-3]", False), ("n[1-3]", True)])
@pytest.mark.parametrize("what, expected", [("ring", RING), ("receive", [("proc-failed", "-1")] * 2), ("shrink", SHRUNK)])
def test_mpich_3_is_told_of_a_death_and_shrinks(what, expected, hosts, lose_host, tmp_path):
    assert outcomes("mpich3", what, hosts, tmp_path / "go", lose_host) == expected


def test_mpich_3_revokes_on_one_host(tmp_path):
    assert outcomes("mpich3", "revoke", "n1:3", tmp_path / "go") == SHRUNK


@pytest.mark.parametrize("library", ["mpich5", "mvapich"])
def test_survivors_on_one_host_finish_if_they_leave_the_dead_alone(library, tmp_path):
    assert outcomes(library, "ring", "n1:3", tmp_path / "go") == RING
