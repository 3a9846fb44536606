import collections
import fcntl
import os
import random
import signal
import subprocess
import termios
import time
import tty
from pathlib import Path

import pytest

from cluster import ACTOR, MUSTER, find, muster, private_bytes, processes, run, signal_each, start, wait_for


@pytest.mark.parametrize("hosts", ["head", "n1,n2,n3"])
def test_binary_stdin_and_stdout_arrive_intact(hosts, tmp_path):
    (tmp_path / "data").write_bytes(random.Random(1).randbytes(50_000_000))
    run("bash", "-o", "pipefail", "-c", f"cat data | {MUSTER} -H {hosts} --fanout 1 cat | cmp - data", cwd=tmp_path).ok()
    (tmp_path / "data").unlink()


def test_stdin_may_be_a_file_closed_or_unread(tmp_path):
    (tmp_path / "in").write_text("text\n" * 100_000)
    with open(tmp_path / "in") as file:
        assert muster("-H", "n1,n2", "wc", "-l", stdin=file).ok().lines == ["0", "100000"]
    assert run("sh", "-c", f"{MUSTER} -n 1 wc -c <&-").ok().out == "0\n"
    run("sh", "-c", f"yes | {MUSTER} -H n1 true").ok()


def test_another_reader_of_stdin_does_not_hold_up_the_launcher():
    """A terminal with VMIN 255 and a VTIME polls as readable after one byte, and then blocks the read, just as a
    pipe does whose data another reader has taken."""
    master, slave = os.openpty()
    tty.setraw(slave)
    mode = termios.tcgetattr(slave)
    mode[6][termios.VMIN], mode[6][termios.VTIME] = 255, 255
    termios.tcsetattr(slave, termios.TCSANOW, mode)
    job = start("-n", 1, ACTOR, "wait", stdin=slave)
    job.ready(1)
    os.write(master, b"x")

    def is_reading():
        return any(path.read_text().split()[1:2] == ["0x0"] for path in Path(f"/proc/{job.pid}/task").glob("*/syscall"))
    wait_for(is_reading, "a read of stdin")
    assert os.get_blocking(slave)
    assert job.signal(signal.SIGTERM).finish(patience=20).status == 143
    os.close(master)
    os.close(slave)


def test_stdin_that_cannot_be_read_is_not_taken_for_an_empty_one():
    assert run("sh", "-c", f"{MUSTER} -n 1 cat </").said == ["cannot read stdin, so the ranks' input ends after 0 bytes: Is a directory"]
    assert run("sh", "-c", f"{MUSTER} -n 1 cat 0>/dev/null").ok().err == ""


def test_a_termination_log_that_nobody_reads_does_not_hold_up_the_launcher(tmp_path):
    os.mkfifo(tmp_path / "log")
    with open(tmp_path / "log", "r+b", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        muster("-n", 1, "--termination-log", tmp_path / "log", "true").ok()


def test_long_lines_of_many_ranks_stay_whole():
    job = muster("-H", "n[1-4]:4", "--fanout", "2", ACTOR, "lines", "2000", "5000").ok()
    assert collections.Counter(job.lines) == {letter * 4999: 2000 for letter in "abcdefghijklmnop"}


def test_lines_stay_whole_when_both_streams_share_a_pipe():
    both = f"{ACTOR} lines 500 9000 >&$((MUSTER_RANK % 2 + 1))"
    job = muster("-n", "4", "sh", "-c", both, stderr=subprocess.STDOUT, env={"MUSTER_V": None}).ok()
    assert collections.Counter(job.lines) == {letter * 8999: 500 for letter in "abcd"}


def test_half_a_line_survives_a_crash_on_its_own_stream():
    job = muster("-H", "n1,n2", "sh", "-c", "[ $MUSTER_RANK = 0 ] && exit; printf out; printf err >&2; kill -SEGV $$")
    assert job.fails(139, "rank 1 on n2").out == "out" and job.err.startswith("err\nmuster: ")


def test_unfinished_text_is_kept_apart_and_binary_gains_nothing():
    assert muster("-n", "3", "printf", "x").ok().out == "x\nx\nx"
    assert len(muster("-n", "3", "head", "-c", "3000000", "/dev/zero").ok().raw) == 9_000_000


def test_slow_reader_bounds_memory_and_loses_nothing():
    """The reader takes 1 MB a second until every buffer on the way has long been full."""
    job = start("-H", "n[1-4]", "--fanout", "2", ACTOR, "lines", "125000", "1000")
    total = peak = 0
    while total < 3_000_000:
        total += len(job.process.stdout.read(50_000))
        peak = max(peak, private_bytes([job.pid, *find("musterd"), *find("muster-guard")]))
        time.sleep(0.05)
    while chunk := job.process.stdout.read(1 << 20):
        total += len(chunk)
    job.finish().ok()
    assert total == 500_000_000 and peak < 20_000_000


def test_reader_that_quits_ends_the_job_quietly():
    job = run("bash", "-c", f"{MUSTER} -H n1,n2 yes | head -1; echo ${{PIPESTATUS[0]}}")
    assert (job.out, job.err) == ("y\n141\n", "")


def test_full_disk_under_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        muster("-H", "n1", "echo", "hi", stdout=full).fails(125, "output to stdout: No space left on device")


def test_output_directory(tmp_path):
    (tmp_path / "100%r").mkdir()
    (tmp_path / "100%r/1.stderr").write_text("stale")
    job = muster("-H", "n1,n2", "--output-dir", tmp_path / "100%r", "sh", "-c", "hostname; [ $RANK = 1 ] || echo e >&2")
    assert job.ok().out == "" and {file.name: file.read_text() for file in (tmp_path / "100%r").iterdir()} == {
        "0.stdout": "n1\n", "0.stderr": "e\n", "1.stdout": "n2\n", "1.stderr": ""}
    muster("--output-dir", "/proc/none", "true").fails(125, "cannot write the job's output to /proc/none/0.stdout")


@pytest.mark.parametrize("pause", ["reader", "launcher", "everything"])
def test_pause_longer_than_the_host_timeout_loses_nothing(pause):
    job = start("-H", "head,n[1-3]", "--fanout", "1", "--host-timeout", "1", ACTOR, "lines", "20000", "1000")
    job.expect("\n")
    wait_for(lambda: len(find("actor")) == 4, "the ranks")
    stopped = {"reader": [], "launcher": [job.pid],
               "everything": [*find("muster-guard"), job.pid, *find("musterd"), *find("actor")]}[pause]
    signal_each(stopped, signal.SIGSTOP)
    time.sleep(3)  # the pause is what is being tested
    signal_each(stopped[::-1], signal.SIGCONT)
    assert len(job.finish().ok().raw) == 80_000_000


def test_signal_is_not_held_up_by_blocked_output():
    job = start("-H", "n1,n2", "--grace", "1", "yes").expect("y")
    job.signal(signal.SIGTERM)
    wait_for(lambda: job.pid not in processes(), "the launcher to exit with its output unread", 15)
    job.finish().fails(143, "interrupted by SIGTERM")
