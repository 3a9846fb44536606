"""A muster inside a task is a submission to the task's pool."""

import os
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, MUSTER, find, kill_host, mpi, muster, private_bytes, start, wait_for
from sweeps import in_own_directory, log, tasks, until  # noqa: F401


def sweep(text, *options):
    Path("tasks").write_text(text)
    return start("--tasks", "tasks", "--task-log", "log", *options)


@pytest.mark.parametrize("library", ["mpich4", "openmpi4"])
def test_a_line_sets_up_once_and_launches_across_hosts(library):
    Path("mpirun").symlink_to(MUSTER)
    text = "".join(f"mkdir run{i} && cd run{i} && ../mpirun -n 4 {mpi(library)} >out && grep -o 'size=4 host=n.' out\n" for i in range(3))
    job = tasks(text, "-H", "n1:2,n2:2").ok()
    assert job.lines == ["size=4 host=n1"] * 6 + ["size=4 host=n2"] * 6 and not job.said


def test_no_host_runs_more_than_its_slots():
    """Set-up, ranks and post-processing each take one of their host's two locks, or fail."""
    Path("work").write_text("for i in 1 2; do mkdir $(hostname).$i 2>/dev/null && sleep 0.03 && exec rmdir $(hostname).$i; done; exit 1")
    lines = [f"sh work && {MUSTER} -n {size} sh work && sh work && {MUSTER} -n 2 sh work\nsh work\n" for size in (1, 2, 3, 6, 4, 5)]
    assert not tasks("".join(lines) * 2, "-H", "n[1-3]:2").ok().said


def test_a_launch_has_its_own_stdio_and_status():
    Path("data").write_bytes(os.urandom(3 << 20))
    job = tasks(f"{MUSTER} -H n2 cat <data | cmp - data && {MUSTER} -H n2 --ship-file data cmp data {{ship}}/data && echo same\n"
                f"{MUSTER} -n 2 sh -c 'exit 7' 2>/dev/null; echo $?\n{MUSTER} -n 9 true 2>&1 | grep -o 'room for 2'", "-H", "n1,n2").ok()
    assert job.lines == ["7", "room for 2", "same"]


def test_two_launches_of_one_task_can_each_use_the_whole_pool():
    assert tasks(f"{MUSTER} hostname & {MUSTER} hostname &", "-H", "n1,n2").ok().lines == ["n1", "n1", "n2", "n2"]


def test_a_stopped_launcher_holds_up_its_ranks_and_costs_no_memory():
    job = sweep(f"{MUSTER} --report-pid pid -H n2 sh -c 'touch began; {until('go')}; exec {ACTOR} lines 600000 100' | wc -c", "-H", "n1,n2")
    wait_for(Path("began").exists, "the launch")
    os.kill(int(Path("pid").read_text()), signal.SIGSTOP)
    Path("go").touch()
    rank, = wait_for(lambda: find("actor"), "the rank")
    wait_for(lambda: "pipe_write" in Path(f"/proc/{rank}/wchan").read_text(), "the rank to be held up")
    assert private_bytes([job.pid, *find("musterd")]) < 20 << 20
    os.kill(int(Path("pid").read_text()), signal.SIGCONT)
    assert job.finish().ok().lines == ["60000000"]


def test_a_timeout_covers_the_launch():
    job = tasks(f"--timeout 1 {MUSTER} -n 2 {ACTOR} wait; true\n-n 2 sh -c '! pgrep -x actor'", "-H", "n1,n2", "--task-log", "log")
    assert job.status == 124 and log()[0]["status"] == 124 and not find("actor")


def test_a_restart_waits_for_the_ranks_of_a_killed_launch():
    rank = "trap \"sleep 0.3; echo ended; rm alive; exit\" TERM; touch alive; while :; do sleep 0.01; done"
    first = f"{MUSTER} -H n2 sh -c '{rank}' 2>/dev/null & {until('alive')}; kill -9 $!; exit 1"
    job = tasks(f"--restarts 1 if test $MUSTER_RESTART = 0; then {first}; fi; test ! -e alive", "-H", "n1,n2", "--task-log", "log").ok()
    assert log()[0]["restarts"] == 1, job.err


def test_a_launch_ends_when_its_tasks_host_is_lost():
    job = sweep(f"{MUSTER} -H n2 {ACTOR} wait", "-H", "n1,n2").expect("ready")
    kill_host("n1")
    assert job.finish().status == 125 and not find("actor")


def test_the_wait_for_slots_counts_toward_no_timeout():
    """Task 2 holds the slot that the launch needs until task 3, which began after task 1, has run out of time."""
    job = sweep(f"--timeout 3 {MUSTER} -H n1,n2 hostname\n{until('go')}\n--timeout 3.5 sleep 60\n", "-H", "n[1-3]")
    wait_for(log, "the timeout of task 3")
    assert "launched by line 1: hostname" in muster("--status", job.pid).out
    Path("go").touch()
    assert job.finish().lines == ["n1", "n2"] and [record["status"] for record in log()] == [0, 0, 124]


def test_a_signal_reaches_the_ranks_of_a_launch_once():
    rank = f"trap \"echo got; touch go\" USR1; echo ready; {until('go')}; sleep 0.2"
    job = sweep(f"{MUSTER} -H n2 sh -c '{rank}' && echo after", "-H", "n1,n2").expect("ready")
    assert job.signal(signal.SIGUSR1).finish().ok().lines == ["after", "got", "ready"]


def test_a_task_runs_again_if_the_loss_of_another_host_cuts_off_its_launch():
    job = sweep(f"-H n3 seq 200000 | {MUSTER} -H n2 sh -c 'echo ready >&2; {until('go')}; wc -l'", "-H", "n[1-3]", "--fanout", 1)
    job.expect("ready", stream="stderr")
    kill_host("n1")
    job.expect("ready", 2, stream="stderr")
    Path("go").touch()
    assert job.finish().ok().lines == ["200000"]


def test_a_launch_uses_the_gpus_of_its_task_or_asks_for_its_own():
    show = "sh -c 'echo $MUSTER_TASK $CUDA_VISIBLE_DEVICES'"
    job = tasks(f"{MUSTER} -n 2 {show}\n{MUSTER} -n 2 --gpus-per-rank 1 {show}\n", "-H", "head:4", "--gpus-per-rank", 1,
                env={"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}).ok()
    assert job.lines == ["1 GPU-a", "1 GPU-a", "2 GPU-a", "2 GPU-b"]
