"""--exec: a command where a rank runs, or on each host."""

import fcntl
import os
import signal
import struct
import subprocess
import termios

import pytest

from cluster import MUSTER, PYTHON, find, kill_host, mpi, muster, script, start, wait_for
from running_jobs import finish_ranks, waiting_job


@pytest.fixture
def job(tmp_path):
    """Three ranks, in a tree of three levels. Whatever the test does, the job must succeed and say nothing."""
    (tmp_path / "work").mkdir()
    job = waiting_job(tmp_path / "work", "--fanout", 1, "-H", "n1,n2,n3", "-x", "COLOUR=a b", ranks=3)
    yield job
    finish_ranks(tmp_path / "work")
    assert job.finish().ok().err == "" and len(job.lines) == 3


def test_command_has_the_ranks_surroundings_but_not_its_place(tmp_path):
    (tmp_path / "inner").mkdir()
    job = waiting_job(tmp_path, "-H", "n1:2", "--bind-to", "hwthread", "--gpus-per-rank", 1, "-x", "CUDA_VISIBLE_DEVICES=5,6", ranks=2,
                      before="cd inner; grep Cpus_allowed_list /proc/$$/status >cpus$RANK")
    seen = muster("--exec", 1, "sh", "-c", "echo $RANK $(hostname) $CUDA_VISIBLE_DEVICES $(pwd); grep Cpus_allowed_list /proc/$$/status; "
                  "env | grep -E '^(PMI_FD|PMIX_(RANK|NAMESPACE|SERVER)|MASTER_)'; ls /proc/$$/fd").ok().out
    assert seen == f"1 n1 6 {tmp_path}/inner\n" + (tmp_path / "inner/cpus1").read_text() + "0\n1\n2\n"
    assert muster("--exec", "hosts", "printenv", "CUDA_VISIBLE_DEVICES").ok().out.endswith("\n5,6\n")
    finish_ranks(tmp_path / "inner")
    job.finish().ok()


def test_mpi_program_runs_as_a_world_of_its_own(tmp_path):
    job = waiting_job(tmp_path, "-H", "n1:2", ranks=2)
    alone = muster("--exec", 1, "env", f"TMPDIR={tmp_path}", mpi("openmpi4")).ok()
    assert [(row["rank"], row["size"]) for row in alone.fields("rank")] == [("0", "1")]
    finish_ranks(tmp_path)
    job.finish().ok()


def test_streams_and_statuses_come_through(job):
    data = os.urandom(3 << 20)
    copy = muster("--exec", 2, "sh", "-c", "cat; echo $COLOUR >&2; exit 9", data=data, host="n2")
    assert (copy.raw == data, copy.err, copy.status) == (True, "a b\n", 9)
    assert muster("--exec", 0, "sh", "-c", "kill -SEGV $$", cwd="/").status == 139
    assert muster("--exec", 0, "printf", "%s|", "a  b", "$HOME", "", ";").ok().out == "a  b|$HOME||;|"
    muster("--exec", 0, "nowhere").fails(127, "cannot run nowhere")
    muster("--exec", 3, "true").fails(125, "no rank 3")
    muster("--exec", "first", "true").fails(125, "neither a rank nor")
    muster("--exec", 0).fails(125, "needs a command")


def test_command_ends_with_its_caller_and_leaves_nothing(job):
    """The command reads none of its input, and nothing reads its output."""
    with open("/dev/zero") as endless:
        caller = start("--exec", 1, "sh", "-c", "setsid tail -f /dev/null & exec yes", stdin=endless).expect("y")
    wait_for(lambda: find("tail"), "the stray")
    caller.signal(signal.SIGKILL).finish()
    wait_for(lambda: not find("tail") + find("yes") + find("muster-guest"), "the command's end")
    muster("--exec", 1, "sh", "-c", "setsid tail -f /dev/null &").ok()
    assert not find("tail")


def test_command_ends_with_the_job(tmp_path):
    job = waiting_job(tmp_path, "-H", "n1", ranks=1)
    caller = start("--exec", 0, "sh", "-c", "trap '' TERM HUP; setsid sleep 600 & echo in; sleep 600").expect("in")
    finish_ranks(tmp_path)
    assert job.finish().ok().err == ""
    caller.finish().fails(125, "the job has ended")


def test_loss_of_a_host_in_between_ends_the_command_and_the_next_one_works(tmp_path):
    job = waiting_job(tmp_path, "--fanout", 1, "--survive", "-H", "n1,n2,n3", ranks=3)
    caller = start("--exec", 2, "sh", "-c", "echo in; exec tail -f /dev/null").expect("in")
    kill_host("n2")
    caller.finish().fails(125, "a host was lost")
    wait_for(lambda: not find("tail"), "the command's end")
    assert muster("--exec", 2, "hostname").ok().out == "n3\n"
    wait_for(lambda: "no such rank is running" in muster("--exec", 1, "true").err, "the death of rank 1")
    finish_ranks(tmp_path)
    job.finish().ok()


def test_command_gets_a_terminal_like_the_callers(job, terminal):
    def resize(rows, columns):
        fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    resize(31, 97)
    before = termios.tcgetattr(terminal.fd)
    terminal.type(f"{MUSTER} --exec 2 env PS1='INSIDE>' HISTFILE= bash --norc --noediting\n").expect("INSIDE>")
    terminal.type("stty size\n").expect("31 97").expect("INSIDE>")
    resize(40, 120)
    terminal.type("until stty size | grep ^40; do sleep 0.05; done\n").expect("40 120").expect("INSIDE>")
    terminal.type("tail -f /dev/null\n")
    wait_for(lambda: find("tail"), "the foreground command")
    terminal.type("\x03").expect("INSIDE>").type("exit 4\n").status(4)
    assert termios.tcgetattr(terminal.fd) == before


def test_equal_answers_of_hosts_are_folded(job):
    def block(heading, text):
        return f"---------------\n{heading}\n---------------\n{text}"

    assert muster("--exec", "hosts", "printenv", "COLOUR", host="n3").ok().out == block("n[1-3] (3)", "a b\n")
    odd = muster("--exec", "hosts", "sh", "-c", "cat; [ $(hostname) != n2 ] && printf fine || { echo bad >&2; exit 3; }",
                 stdin=subprocess.PIPE)
    assert (odd.out, odd.status) == (block("n1,n3 (2)", "fine\n") + block("n2: status 3", "bad\n"), 3)


def test_rank_that_has_overwritten_its_variables_still_gives_the_jobs(tmp_path):
    """The rank does what setproctitle does: it clears the memory that /proc/PID/environ shows."""
    program = script(tmp_path / "titled.py", """
import ctypes, os, time
start, end = map(int, open("/proc/self/stat").read().split()[49:51])
ctypes.memset(start, 0, end - start)
print("ready", flush=True)
while not os.path.exists("go"):
    time.sleep(0.05)""", PYTHON)
    job = start("-H", "n1", "-x", "COLOUR=red", program, cwd=tmp_path).expect("ready")
    assert muster("--exec", 0, "printenv", "COLOUR").fails(0, "overwritten its variables").out == "red\n"
    finish_ranks(tmp_path)
    job.finish().ok()
