"""Without the system calls and flags that came after Linux 3.10. The rsh agent hands that on to every host."""

import os

import pytest

from cluster import BUILD, MUSTER, run

OLD_KERNEL = BUILD / "programs/old_kernel"


@pytest.mark.parametrize("hosts", ["head", "n1,n2"])
def test_strays_are_ended(hosts):
    """nothing_left would find them."""
    job = run(OLD_KERNEL, MUSTER, "-H", hosts, "--fanout", "1", "sh", "-c", "setsid sleep 300 <&- >&- 2>&- & echo ran")
    assert job.ok().lines == ["ran"] * len(hosts.split(",")) and all("left running" in line for line in job.said)


@pytest.mark.parametrize("kernel", [[], [OLD_KERNEL]], ids=["new", "old"])
def test_a_tasks_strays_are_ended_while_another_task_runs(tmp_path, kernel):
    """So many that some are caught in an exec, or between the two forks of a daemon."""
    os.mkfifo(tmp_path / "fifo")
    leave = ["setsid sleep 300 <&- >&- 2>&- & :", "exec <&- >&- 2>&-; env env setsid -f sleep 300 & :"]
    check = "grep -qs '^MUSTER_TASK=%d$' -z /proc/[0-9]*/environ && echo alive"
    lines = ["cat fifo"]
    for turn in range(400):
        lines += [leave[turn % 2], check % (len(lines) + 1) + " || echo gone"]
    (tmp_path / "tasks").write_text("\n".join([*lines, ": >fifo"]))
    assert run(*kernel, MUSTER, "--tasks", "tasks", "-H", "n1:2", cwd=tmp_path).ok().lines == ["gone"] * 400
