"""Nothing slow stops a loop, and no wait is without an end."""

import contextlib
import fcntl
import itertools
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from cluster import ACTOR, MUSTER, PYTHON, Job, find, muster, processes, run, script, start, wait_for

FILES = int(os.environ.get("TEST_FILES", 3000))


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(link))
    return paths


def test_removing_many_files_does_not_stop_the_pings(tmp_path):
    """With TEST_FILES=300000 the removal itself outlasts the timeout. For fewer, strace makes up the time."""
    make = f"import os\nos.chdir(os.environ['UCX_POSIX_DIR'])\nfor i in range({FILES}): os.mknod(str(i))"
    slowly = "strace -f -qq -o /dev/null --seccomp-bpf -e trace=unlinkat -e inject=unlinkat:delay_enter=2500000:when=1000"
    (tmp_path / "agent").write_text(f'#!/bin/sh\nh=$1; shift; exec {slowly * (FILES < 300000)} rsh $h "$@"\n')
    (tmp_path / "agent").chmod(0o755)
    job = muster("-H", "n1", "--agent", tmp_path / "agent", "--host-timeout", "1", PYTHON, "-c", make)
    assert not job.ok().said and job.seconds > 2, "the removal was too quick to show anything"


@pytest.fixture
def links_that_fan_out(tmp_path):
    """A few hundred links that name ten thousand million directories."""
    for level in range(11):
        (tmp_path / str(level)).mkdir()
    for level in range(10):
        for number in range(10):
            (tmp_path / f"{level}/{number}").symlink_to(f"../{level + 1}")
    return tmp_path / "0"


def test_timeout_ends_the_walk_of_shipped_files(links_that_fan_out):
    job = muster("-H", "n1", "--timeout", "0.3", "--ship-file", links_that_fan_out, "true", patience=10)
    assert job.status == 124 and "shipped files" in job.said[0], job.err


def test_timeout_names_what_it_waited_for_wherever_the_launcher_stalls(links_that_fan_out):
    """Each run holds the launcher past its time at one more turn of its loop, until the host is up."""
    for turn in itertools.count(1):
        stall = f"strace -qq -o /dev/null -e trace=epoll_pwait -e inject=epoll_pwait:delay_enter=400000:when={turn}"
        job = run(*stall.split(), MUSTER, "-H", "n1", "--timeout", "0.3", "--ship-file", links_that_fan_out, "true")
        assert job.status == 124 and re.fullmatch(
            r"waiting for the shipped files .* (1 of 1 host: n1|the last host, until just now)", job.said[0]), job.err
        if "to reach" in job.said[0]:
            break


def test_interrupt_ends_the_walk_of_shipped_files(links_that_fan_out):
    job = start("-H", "n1", "--ship-file", links_that_fan_out, "true")
    wait_for(lambda: find("musterd", "n1"), "the daemon")
    job.signal(signal.SIGINT).finish(patience=10).fails(130, "interrupted by SIGINT")


@pytest.mark.parametrize("ranks", [1, 3])
def test_slow_exec_is_not_a_dead_host(ranks, tmp_path):
    """Opening a file waits for whoever holds a lease on it, and the holder gets SIGIO."""
    shutil.copy(ACTOR, tmp_path)
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(tmp_path / "actor") as program:
        fcntl.fcntl(program, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        job = start("-H", f"n1:{ranks}", "--host-timeout", "1", tmp_path / "actor", "hello")
        wait_for(lambda: fcntl.fcntl(program, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lease to be asked for")
        time.sleep(2)
        assert job.process.poll() is None
    signal.signal(signal.SIGIO, before)
    assert len(job.finish().ok().lines) == ranks and not job.said


def test_signal_reaches_a_rank_whose_exec_is_slow(tmp_path):
    """Only the exec opens a script's interpreter. --status asks the daemon, behind the signal."""
    shutil.copy("/bin/sh", tmp_path)
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(tmp_path / "sh") as interpreter:
        fcntl.fcntl(interpreter, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        job = start("-H", "n1", script(tmp_path / "rank", "exec sleep 5", tmp_path / "sh"))
        wait_for(lambda: fcntl.fcntl(interpreter, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the lease to be asked for")
        job.signal(signal.SIGUSR1)
        muster("--status", job.pid).ok()
    signal.signal(signal.SIGIO, before)
    job.finish().fails(128 + signal.SIGUSR1, "rank 0 on n1 was killed by SIGUSR1")


@pytest.mark.parametrize("joins", [False, True])
def test_signal_ends_the_wait_for_a_task_log(joins, key, tmp_path):
    os.mkfifo(tmp_path / "log")
    (tmp_path / "tasks").write_text("true\n")
    join = ["--join", "n1:7000", "--nodes", "1", "--key", key] * joins
    job = start(*join, "--tasks", tmp_path / "tasks", "--task-log", tmp_path / "log", host="n1")
    wait_for(lambda: str(tmp_path / "tasks") in open_files(job.pid), "the file of tasks to be opened")
    assert job.signal(signal.SIGTERM).finish(patience=10).status == -signal.SIGTERM


@pytest.mark.parametrize("how", ["timeout", "SIGTERM"])
def test_stopped_daemon_does_not_outlast_the_users_word(how):
    limit = ["--timeout", "1"] if how == "timeout" else []
    job = start(*limit, "--grace", "1", "--host-timeout", "0", "-H", "n1", "sh", "-c", "kill -STOP $PPID")
    if not limit:
        wait_for(lambda: ("musterd", "T") in processes().values(), "the daemon to stop")
        job.signal(signal.SIGTERM)
    assert job.finish(patience=20).status == (124 if limit else 143)
    assert "1 rank is unaccounted for, on n1" in job.said[-1]


def test_suspension_halfway_through_a_pmi_message_kills_nothing(tmp_path):
    """The rank suspends the job itself, since half a message is allowed only the host timeout."""
    os.mkfifo(tmp_path / "pid")
    rank = (f"echo ready $$; read launcher <{tmp_path}/pid; printf cmd=ini >&3; kill -TSTP $launcher; "
            f"until [ -e {tmp_path}/go ]; do :; done; "
            "echo t pmi_version=1 >&3; read reply <&3; echo $reply; echo cmd=finalize >&3; read reply <&3")
    job = start("-H", "n1", "--host-timeout", "1", "sh", "-c", rank)
    [pid] = job.ready(1)
    (tmp_path / "pid").write_text(f"{job.pid}\n")
    wait_for(lambda: processes()[pid][1] == processes()[job.pid][1] == "T", "the job to stop")
    time.sleep(2)
    (tmp_path / "go").touch()
    job.signal(signal.SIGCONT)
    assert "cmd=response_to_init" in job.finish().ok().out


def test_joiner_does_not_wait_for_a_child_that_it_inherited(key, tmp_path):
    def join(command):
        entry = f"exec > >(tee {tmp_path}/$(hostname)); exec {MUSTER} --join n1:7000 --nodes 2 --ppn 1 --key {key} {command}"
        return [Job("bash", "-c", entry, host=host) for host in ("n1", "n2")]

    assert [job.finish().status for job in join(f"{ACTOR} hello")] == [0, 0]
    assert sorted((tmp_path / "n1").read_text().splitlines()) == ["0/2 n1", "1/2 n2"]
    first, second = join(f"{ACTOR} wait")
    first.ready(2)
    assert second.signal(signal.SIGTERM).finish().status and first.finish().status
