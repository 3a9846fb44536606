"""Machines that lose power, stand still, reboot, or have the wrong time."""

import json
import re
import signal

import pytest

from cluster import ACTOR, mpi, muster, start
from guests import HOST_TIMEOUT, on, vm


@pytest.mark.slow
@pytest.mark.parametrize("stop, go", [("pause", "resume"), ("freeze", "thaw")])
def test_replaced_host_that_wakes_up_kills_its_rank_without_sigterm(shared, undo, stop, go):
    """SIGTERM would make a real program write a stale checkpoint over that of its successor."""
    rank = (f"trap 'touch {shared}/saved-$(hostname); exit' TERM; echo ready $$; "
            f"until [ -e {shared}/finish ]; do sleep 1; done")
    job = start("-H", "n1,n2,n3", "--spares", 1, "--restarts", 1, "--host-timeout", HOST_TIMEOUT, "sh", "-c", rank)
    job.ready(2)
    old_daemon = int(on("n2", "pgrep -x musterd"))
    vm(stop, "n2")
    undo(vm, go, "n2")
    job.ready(4)
    vm(go, "n2")
    on("n2", f"while [ -e /proc/{old_daemon} ]; do sleep 0.1; done; ! pgrep -f 'saved-[$]'")
    (shared / "finish").touch()
    said = job.finish().ok().said
    assert re.match("lost n2: .*restart 1 of 1", said[0]) and "n3 takes the place of n2" in said
    assert [path.name for path in shared.glob("saved-*")] == ["saved-n1"]


@pytest.mark.slow
def test_clocks_that_are_wrong_and_jump_change_nothing(undo):
    undo(lambda: on("n1 n2", "date -s @$(cat /sys/class/rtc/rtc0/since_epoch)"))
    on("n1", "date -s 2001-01-01")
    on("n2", "date -s 2090-01-01")
    jump = "for step in '+10 years' '-20 years'; do date -s \"$step\" +%Y; sleep 1; done; $MUSTER_SHIP_DIR/actor fences 3 10"
    job = muster("-H", "n1,n2", "--ship-file", ACTOR, "--timeout", "1h", "--idle-timeout", "10m", "sh", "-c", jump).ok()
    assert not job.said and {"2011", "1991", "2100", "2080"} <= set(job.lines)

    job = muster("-H", "n1,n2", ACTOR, "exit", 3)
    job.fails(3, "^rank 1 on n2 exited with status 3")


@pytest.mark.slow
def test_rebooted_host_is_used_again():
    rank = f"[ $MUSTER_RESTART = 0 ] && exec {ACTOR} wait; hostname"
    job = start("-H", "n1,n2", "--restarts", 1, "--host-timeout", HOST_TIMEOUT, "sh", "-c", rank)
    job.ready(2)
    job.signal(signal.SIGSTOP)  # so the launcher first meets the new kernel, however long the boot takes
    vm("off", "n2")
    vm("on", "n2")
    said = job.signal(signal.SIGCONT).finish().ok().said
    assert re.match("lost n2: the link closed; .*restart 1 of 1", said[0])
    assert [line for line in job.lines if not line.startswith("ready")] == ["n1", "n2"]


def test_checkpointing_mpi_job_survives_a_power_cut_on_a_spare(shared):
    # The last rank runs this ten steps after each start.
    midway = f"echo $(hostname) at $(od -An -i -N4 {shared}/state); [ $MUSTER_RESTART = 1 ] || exec {ACTOR} wait"
    job = start("-H", "n1,n2,n3", "--spares", 1, "--restarts", 1, "--host-timeout", HOST_TIMEOUT,
                "--report", shared / "report", mpi("openmpi4"), "checkpoint", shared / "state", midway)
    job.ready(1)
    vm("off", "n2")
    said = job.finish().ok().said
    assert re.match("lost n2: .*restart 1 of 1", said[0]) and "n3 takes the place of n2" in said
    assert "sum=820" in job.lines
    assert re.search(r"^n3 at (19|20)$", job.out, re.M), "the spare must go on from the checkpoint"
    attempts = json.loads((shared / "report").read_text())["attempts"]
    assert [[rank["host"] for rank in attempt["ranks"]] for attempt in attempts] == [["n1", "n2"], ["n1", "n3"]]
