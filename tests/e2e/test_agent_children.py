"""What an agent started is not the job's: no sweep may touch it."""

import os
import signal

import pytest

from cluster import ACTOR, MUSTER, find, processes, run, script, start, wait_for
from odd_agents import AGENTS


def test_daemons_below_outlive_a_host_that_ends_first(tmp_path):
    """The agent execs its command, so each guard is a descendant of the daemon above it."""
    rank = '[ $MUSTER_RANK = 0 ] && exit; (trap "" TERM; sleep 0.5; echo late $MUSTER_RANK) &'
    job = run("bash", "-c", 'ulimit -x 1024; exec "$@"', "-", MUSTER, "--agent", script(tmp_path / "agent", AGENTS["no_shell"]),
              "--fanout", "1", "-H", "n[1-3]", "sh", "-c", rank)
    assert job.ok().lines == ["late 1", "late 2"] and job.err == ""


@pytest.mark.parametrize("victim", [None, "musterd", "muster-guard"])
def test_process_that_a_daemons_agent_leaves_is_spared(victim, tmp_path):
    agent = script(tmp_path / "agent", f'[ $1 = n2 ] && (setsid sleep 300 <&- >&- 2>&- & echo $! >{tmp_path}/pid); exec rsh "$@"')
    job = start("--agent", agent, "--fanout", "1", "-H", "n1,n2", ACTOR, "wait")
    job.ready(2)
    os.kill(*((find(victim, "n1")[0], signal.SIGKILL) if victim else (job.pid, signal.SIGTERM)))
    job.finish()
    wait_for(lambda: not any(find(name) for name in ("musterd", "muster-guard", "muster-agents")), "muster to end")
    left = int((tmp_path / "pid").read_text())
    assert left in processes()
    os.kill(left, signal.SIGKILL)


@pytest.mark.parametrize("victim", [None, "musterd"])
def test_children_from_before_the_exec_are_neither_killed_nor_awaited(victim, tmp_path):
    """The helper has a child too, which it leaves during the job."""
    os.mkfifo(tmp_path / "go")
    wrapper = script(tmp_path / "wrapper", f"""sleep 300 <&- >&- 2>&- & echo $! >{tmp_path}/pids
        (sleep 300 & echo $! >>{tmp_path}/pids; read x <{tmp_path}/go) <&- >&- 2>&- & echo $! >{tmp_path}/leaver
        exec "$@" """)
    job = start("--daemon-wrapper", wrapper, "-H", "n1", ACTOR, "wait")
    job.ready(1)
    (tmp_path / "go").write_text("\n")
    wait_for(lambda: int((tmp_path / "leaver").read_text()) not in processes(), "the helper to leave its child")
    os.kill(*((find(victim, "n1")[0], signal.SIGKILL) if victim else (job.pid, signal.SIGTERM)))
    assert job.finish().status == (125 if victim else 143)
    wait_for(lambda: not any(name.startswith("muster") for name, _ in processes().values()), "muster to end")
    helpers = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    assert len(helpers) == 2 and set(helpers) <= set(processes())
    for pid in helpers:
        os.kill(pid, signal.SIGKILL)


def test_job_goes_on_when_the_agents_parent_is_killed():
    job = start("--fanout", "1", "-H", "n1,n2", ACTOR, "wait")
    job.ready(2)
    os.kill(*find("muster-agents"), signal.SIGKILL)
    wait_for(lambda: not find("rsh", "n1"), "its agent to die")
    assert len(find("actor")) == 2
    assert job.signal(signal.SIGTERM).finish().status == 143


def test_strays_are_told_from_what_an_agent_left_once_the_agents_parent_is_killed(tmp_path):
    agent = script(tmp_path / "agent", f'[ $1 = n2 ] && (setsid sleep 300 <&- >&- 2>&- & echo $! >{tmp_path}/pid); exec rsh "$@"')
    strays = "setsid sleep 301 <&- >&- 2>&- & env -i perl -e 'setpgrp; sleep 302' <&- >&- 2>&- &"
    job = start("--agent", agent, "--fanout", "1", "-H", "n1,n2", "sh", "-c", f"{strays} exec {ACTOR} wait")
    job.ready(2)
    os.kill(*find("muster-agents"), signal.SIGKILL)
    wait_for(lambda: not find("rsh", "n1"), "its agent to die")
    assert job.signal(signal.SIGTERM).finish().status == 143
    wait_for(lambda: not any(name.startswith("muster") for name, _ in processes().values()), "muster to end")
    left = int((tmp_path / "pid").read_text())
    assert left in processes()
    os.kill(left, signal.SIGKILL)
