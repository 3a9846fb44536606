"""Pools whose hosts form levels, and the options for long jobs inside a pool."""

import os
import signal

import pytest

from cluster import ACTOR, MUSTER, find, greetings, kill_host, muster, signal_each
from joiners import join, statuses


# Counts between barriers. Half-way, rank 0 runs its arguments.
COUNT = """ask() { echo "cmd=$1" >&3; read -r answer <&3; }
ask "init pmi_version=1 pmi_subversion=1"
for i in $(seq 40); do
    echo $MUSTER_RANK $i
    [ $MUSTER_RANK.$i != 0.20 ] || "$@"
    ask barrier_in
done
ask finalize"""


@pytest.mark.parametrize("how", ["-KILL", "-TERM"])
def test_jobs_below_a_lost_host_run_on(pool, how):
    p = pool("-H", "n[1-4]", "--fanout", 1)
    doomed = p.start("-H", "n2", "--grace", 0, ACTOR, "wait").expect("ready")
    counting = p.run("-H", "n1,n3,n4", "sh", "-c", COUNT, "sh", "kill", how, max(find("musterd", "n2")))
    assert counting.ok().lines == sorted(f"{rank} {i + 1}" for rank in range(3) for i in range(40))
    doomed.finish().fails(125, "lost n2")
    assert p.run(ACTOR, "hello").ok().lines == greetings(["n1", "n3", "n4"])


def test_what_a_frozen_host_swallowed_is_sent_again(pool, tmp_path):
    p = pool("-H", "n1,n2:3", "--fanout", 1, "--host-timeout", 1)
    (tmp_path / "data").write_bytes(os.urandom(1 << 20))
    killed = p.start("-H", "n2", ACTOR, "wait").expect("ready")
    frozen = max(find("musterd", "n1"))
    os.kill(frozen, signal.SIGSTOP)
    killed.signal(signal.SIGKILL).finish()
    shipping = p.start("-H", "n2", "--ship-file", tmp_path / "data", "cmp", "{ship}/data", tmp_path / "data")
    with open(tmp_path / "data") as data:
        p.run("-H", "n2", "cmp", "-", tmp_path / "data", stdin=data).ok()
    shipping.finish().ok()
    assert p.run("-n", 3, ACTOR, "hello").ok().lines == greetings(["n2"] * 3)
    signal_each(find("musterd", "n1"), signal.SIGCONT)


def test_tasks_below_a_lost_host_run_once_each():
    tasks = [f"-H n{2 + i % 2} echo $MUSTER_TASK" for i in range(400)]
    tasks[100] = "-H n1 kill -KILL $PPID; sleep 9"
    job = muster("--tasks", "-", "-H", "n1,n2:4,n3:4", "--fanout", 1, data="\n".join(tasks).encode())
    assert sorted(map(int, job.lines)) == [line for line in range(1, 401) if line != 101]
    assert job.status == 125 and job.said[-1] == "1 of 400 tasks failed"


def test_hosts_that_join_a_pool_form_a_tree_and_outlive_their_parent(key):
    command = f"{MUSTER} {ACTOR} hello; {MUSTER} -H n2 {ACTOR} wait; {MUSTER} {ACTOR} hello"
    jobs = [join(f"n{i}", key, "--pool", "--fanout", 1, "--ppn", 1, "sh", "-c", command, nodes=4) for i in range(1, 5)]
    jobs[0].ready(1)
    kill_host("n2")
    assert [status == 0 for status in statuses(jobs)] == [True, False, True, True]
    assert [line for line in jobs[0].lines if "/" in line] == sorted(greetings(["n1", "n2", "n3", "n4"]) + greetings(["n1", "n3", "n4"]))


LONG_JOBS = [
    ("--survive -n 2", "[ $MUSTER_RANK = 1 ] || kill -KILL $$; echo lived", "lived"),
    ("--restarts 1 -n 1", "[ $MUSTER_RESTART = 1 ] && echo again", "again"),
    ("--idle-timeout 0.2 --restarts 1 -n 1", "[ $MUSTER_RESTART = 1 ] || exec sleep 60; echo woke", "woke"),
    ("--timeout 60 --warn-signal USR1@59.5 -n 1", "trap 'echo warned; exit 0' USR1; sleep 60 >/dev/null 2>&1 & wait", "warned"),
]


def test_options_for_long_jobs_in_submissions_and_tasks(pool):
    p = pool("-H", "n1:2,n2:3")
    jobs = [p.start(*options.split(), "sh", "-c", command) for options, command, _ in LONG_JOBS]
    assert [job.finish().ok().lines for job in jobs] == [[word] for _, _, word in LONG_JOBS]
    tasks = "".join(f"{options} {command}\r\n" for options, command, _ in LONG_JOBS)
    assert muster("--tasks", "-", "-H", "n1:2,n2:3", data=tasks.encode()).ok().lines == sorted(word for _, _, word in LONG_JOBS)
