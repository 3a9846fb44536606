"""--tasks, --task-log and --resume."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import ACTOR, MUSTER, find, mpi, muster, private_bytes, start, wait_for
from sweeps import in_own_directory, log, tasks  # noqa: F401


def test_lines_as_people_save_them():
    job = tasks("\ufeff# first\r\n\r\n  echo $MUSTER_TASK '#' $MUSTER_SIZE # note\r\n"
                "-n 3 -x 'A=a b' : ; echo $MUSTER_TASK $A $(hostname)\r\n\tcat; echo \"it's\" $MUSTER_TASK", "-H", "n1:2,n2").ok()
    assert job.lines == ["3 # 1", "4 a b n1", "4 a b n1", "4 a b n2", "it's 5"] and not job.said


def test_the_command_line_gives_the_defaults():
    job = tasks("echo $MUSTER_SIZE $A\n-n 1 -x A=own echo $MUSTER_SIZE $A\n-H n2 -n 1 hostname\n",
                "-H", "n1,n2", "--ppn", 2, "-n", 2, "-x", "A=all", "--tag-output").ok()
    assert job.lines == ["[1:0] 2 all", "[1:1] 2 all", "[2:0] 1 own", "[3:0] n2"]


@pytest.mark.parametrize("line, cause", [
    ("--nonesuch true", "unknown option --nonesuch"), ("-n x true", "-n"), ("-n 2", "there is no command"),
    ("--agent ssh true", "--agent is not an option for one task"), ("a\0b", "holds a NUL byte"),
    ("--report-pid pid true", "--report-pid is not an option for one task"),
    pytest.param("x" * 200000, "the line is longer than the limit", id="long")])
def test_a_bad_line_is_named_before_anything_runs(line, cause):
    assert not tasks(f"echo ran\n\n{line}\n").fails(125, f"^tasks:3: {cause}").out


def test_usage():
    tasks("true", "true").fails(125, "with --tasks the commands are the file's")
    tasks("true", "--resume").fails(125, "--resume needs --task-log")
    tasks("true", "--task-log", "tasks").fails(125, "names the file of tasks itself")
    tasks("true", "--task-log", "no/log").fails(125, "cannot write the task log no/log")
    Path("notes").write_text("mine")
    tasks("true", "--task-log", "notes", "--resume").fails(125, "notes:1: this is not a line of a task log")
    assert Path("notes").read_text() == "mine"
    tasks("true\n" * 500, "--task-log", "/dev/full").fails(125, "cannot write the task log /dev/full")
    muster("--tasks", "nonesuch").fails(125, "cannot read nonesuch")
    muster("--task-log", "log", "true").fails(125, "are for --tasks")


def test_a_warning_about_the_command_line_comes_once():
    assert len(tasks("true\n" * 3, "--warn-signal", "USR1@5").ok().said) == 1


def test_a_log_to_stdout_and_the_output_do_not_overwrite_each_other():
    with open("out", "w") as out:
        muster("--tasks", "-", "--task-log", "/dev/stdout", "-H", "n1", data=b"echo one\nseq 1000\n", stdout=out).ok()
    lines = Path("out").read_text().splitlines()
    assert len(lines) == 1003 and [json.loads(line)["line"] for line in lines if line[0] == "{"] == [1, 2]


def test_a_signal_ends_the_wait_for_the_logs_reader():
    os.mkfifo("log")
    Path("tasks").write_text("true\n")
    job = start("--tasks", "tasks", "--task-log", "log")
    wait_for(lambda: any(fd.resolve().name == "tasks" for fd in Path(f"/proc/{job.pid}/fd").iterdir()), "the tasks to be open")
    assert job.signal(signal.SIGTERM).finish().status == -signal.SIGTERM


def test_stdin_is_read_as_it_comes():
    job = start("--tasks", "-", "-H", "n1", stdin=subprocess.PIPE)
    job.process.stdin.write(b"echo one\n--nonesuch x\necho tw")
    job.expect("one").finish(b"o\n")
    assert (job.status, job.lines, job.said) == (125, ["one", "two"], ["stdin:2: unknown option --nonesuch", "1 of 3 tasks failed"])


def test_a_named_pipe_is_waited_for():
    os.mkfifo("pipe")
    job = start("-v", "--tasks", "pipe", "-H", "n1").expect("the pool has 1 slot", stream="stderr")
    Path("pipe").write_text("echo late\n")
    assert job.finish().ok().out == "late\n"


def test_failures_stop_nothing_and_are_named_at_the_end():
    job = tasks("".join(f"exit {i}\n" for i in range(3, 23)) + "echo last\n", "-H", "n1")
    assert (job.status, job.out) == (3, "last\n")
    assert job.said == [*(f"tasks:{i}: rank 0 on n1 exited with status {i + 2}" for i in range(1, 6)), "20 of 21 tasks failed"]


def test_the_log():
    job = tasks(f"-n 3 {mpi('mpich4')}\n-n 2 {mpi('openmpi4')} abort 7\n--timeout 0.1 sleep 60\n-n 9 true\n"
                "--restarts 3 test $MUSTER_RESTART = 2\npython3 -c 'b\"x\" * (80 << 20)'\n", "-H", "n1:2,n2:2", "--task-log", "log")
    records = log()
    assert [(r["version"], r["line"], r["status"], r["restarts"]) for r in records] == \
        [(1, 1, 0, 0), (1, 2, 7, 0), (1, 3, 124, 0), (1, 4, 125, 0), (1, 5, 0, 2), (1, 6, 0, 0)]
    assert (records[0]["hosts"], records[0]["options"], records[0]["command"]) == (["n1", "n2"], "-n 3", mpi("mpich4"))
    assert records[2]["ended"] - records[2]["started"] > 0.09 and records[5]["peak_memory_bytes"] > 80 << 20
    assert len(job.fields("rank")) == 3 and re.search("tasks:5: .* restart 2 of 3", job.err)
    assert "line 3: sleep 60 has run out of time:" in job.said


def test_resume_after_sigkill_a_torn_line_and_an_edit():
    Path("tasks").write_text(f"echo a\necho twin\ntest -e go && echo b\necho torn\ntest -e go || {ACTOR} wait\necho twin\n")
    line = ["--tasks", "tasks", "--task-log", "log", "--resume", "-H", "n1"]
    job = start(*line).expect("ready")
    wait_for(lambda: Path("log").read_text().count("\n") == 4, "the log")
    job.signal(signal.SIGKILL).finish()
    os.truncate("log", Path("log").stat().st_size - 20)
    Path("go").touch()
    Path("tasks").write_text("echo new\n\n" + Path("tasks").read_text())
    job = muster(*line).ok()
    assert job.lines == ["b", "new", "torn", "twin"] and job.said[1:] == ["skipped 2 tasks that had succeeded"]
    assert muster(*line).ok().said == ["skipped 7 tasks that had succeeded"]


def test_output_is_kept_apart():
    tasks("-n 2 echo $MUSTER_RANK\n\necho wrong >&2\n", "-H", "n1:2", "--output-dir", "out").ok()
    assert {str(path): path.read_text() for path in Path("out").glob("*/*") if path.stat().st_size} == \
        {"out/1/0.stdout": "0\n", "out/1/1.stdout": "1\n", "out/3/0.stderr": "wrong\n"}
    job = tasks("printf a; until test -e b; do sleep 0.01; done; sleep 0.1; echo z\necho b; touch b\n", "-H", "n1:2").ok()
    assert job.lines == ["az", "b"]


def test_an_interrupt_ends_the_tasks_and_starts_no_more():
    Path("tasks").write_text("true\n" + f"exec {ACTOR} wait\n" * 200)
    job = start("--tasks", "tasks", "--task-log", "log", "-H", "n1,n2").expect("ready", 2)
    assert re.match(r"a pool: 2 jobs running, \d+ queued, 0 of 2 slots idle; 1 of 201 done, 2 running, 0 failed",
                    muster("--status", job.pid).ok().out)
    job.signal(signal.SIGINT).finish().fails(130, "interrupted by SIGINT; 1 task had succeeded, and 0 failed", "--resume")
    assert [record["status"] for record in log()] == [0, 130, 130]


def test_a_second_interrupt_kills():
    Path("tasks").write_text("trap 'echo stubborn' TERM; echo ready; while :; do sleep 0.05; done\n")
    job = start("--tasks", "tasks", "--grace", 600, "-H", "n1").expect("ready")
    assert job.signal(signal.SIGINT).expect("stubborn").signal(signal.SIGINT).finish().status == 130


def test_a_reader_that_quits_ends_the_pool_quietly():
    Path("tasks").write_text("yes\n" * 100)
    job = start("--tasks", "tasks", "-H", "n1,n2").expect("y")
    job.process.stdout.close()
    assert job.finish().status == 141 and not job.err


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_lost_host(restarts):
    Path("tasks").write_text(f"test $MUSTER_RESTART = 1 || exec {ACTOR} wait\nuntil test -e go; do sleep 0.01; done\nhostname\n")
    job = start("--tasks", "tasks", "--task-log", "log", "--restarts", restarts, "-H", "n1,n2").expect("ready")
    os.kill(max(find("musterd", "n1")), signal.SIGKILL)
    job.expect("the pool goes on with 1 slot", stream="stderr")
    Path("go").touch()
    job.finish()
    assert [(r["status"], r["hosts"]) for r in log()] == [(0, ["n2"]) if restarts else (125, ["n1"]), (0, ["n2"]), (0, ["n2"])]


def test_all_hosts_lost():
    Path("tasks").write_text(f"exec {ACTOR} wait\n" * 500)
    job = start("--tasks", "tasks", "-H", "n1").expect("ready")
    os.kill(max(find("musterd", "n1")), signal.SIGKILL)
    assert job.finish().status == 125 and "the pool has lost all its hosts" in job.said[-1]


def test_hosts_that_are_lost_after_the_last_task_fail_nothing():
    job = start("--tasks", "-", "--task-log", "log", "-H", "n1", "--host-timeout", 1, stdin=subprocess.PIPE)
    job.process.stdin.write(b"true\n")
    job.process.stdin.flush()
    wait_for(log, "the task")
    os.kill(max(find("musterd", "n1")), signal.SIGSTOP)
    job.finish(b"").ok()


def test_more_tasks_at_once_than_are_looked_at_in_every_turn():
    job = tasks("--timeout 0.2 --grace 0 exec sleep 60\n" * 300, "-H", "n[1-3]:100")
    assert job.status == 124 and job.said[-1] == "300 of 300 tasks failed"


def test_memory_does_not_grow_with_the_tasks():
    job = start("--tasks", "-", "--task-log", "log", "--output-dir", "out", "--ppn", 4, stdin=subprocess.PIPE)
    sizes = []
    for first, last in (0, 400), (400, 1400):
        job.process.stdin.write("".join(f"-x SEED={i} :\n" for i in range(first, last)).encode())
        wait_for(lambda: Path("log").exists() and Path("log").read_bytes().count(b"\n") == last, "the tasks")
        sizes.append(private_bytes([job.pid, *find("musterd")]))
    job.finish(b"").ok()
    assert sizes[1] - sizes[0] < 1 << 19, sizes


def test_a_terminal_shows_the_progress(terminal):
    Path("tasks").write_text("true\nfalse\nsleep 60\ntrue\n")
    terminal.type(f"cd {Path.cwd()}; {MUSTER} --tasks tasks -H n1\n").expect("2 of 4 done, 1 running, 1 failed, ").expect(" left")
    assert re.fullmatch(r"[\d.]+/s, 0:00:\d\d", terminal.before)
    terminal.type("\x03").status(130)
