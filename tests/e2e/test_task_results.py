"""A sweep loses no result, and logs no success that was none."""

import fcntl
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cluster import MUSTER, PYTHON, belongings, find, leftovers, muster, private_bytes, run, start, wait_for
from sweeps import in_own_directory, log, tasks, until  # noqa: F401

RESUME = ["--task-log", "log", "--resume"]


def outputs():
    return {str(path): path.read_text() for path in Path("out").glob("*/0.stdout*")}


def full_pipe():
    """Its two ends. The next write to it waits."""
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    return reader, writer


@pytest.mark.parametrize("padding", [1000, 100000])
def test_what_was_checked_is_what_runs(padding):
    Path("tasks").write_text(f"echo ready; {until('go')}\n" + "".join(f"echo {i} # {'x' * padding}\n" for i in range(200)))
    job = start("--tasks", "tasks", "-H", "n1").expect("ready")
    Path("tasks").write_text("echo rewritten\n" * 100000)
    Path("go").touch()
    assert job.finish().ok().out.split() == ["ready", *map(str, range(200))]


def test_the_copy_of_a_large_file_is_not_in_memory():
    Path("tasks").write_text(f"echo ready; {until('go')}\n" + f"# {'x' * 1000}\n" * 40000)
    job = start("--tasks", "tasks", "-H", "n1").expect("ready")
    assert private_bytes([job.pid]) < 8 << 20
    Path("go").touch()
    job.finish().ok()


def test_an_endless_line_is_not_read_to_its_end():
    with open("tasks", "w") as file:
        file.truncate(1 << 40)
    muster("--tasks", "tasks").fails(125, "^tasks:1: the line is longer than the limit")
    job = muster("--tasks", "/dev/zero")
    assert job.status == 125 and "/dev/zero:1: the line has no end within 16 MiB" in job.said[-1]


def test_a_retry_keeps_the_output_of_the_failed_try():
    for number in "123":
        job = tasks("echo try $TRY; test $TRY = 3\n", *RESUME, "--output-dir", "out", env={"TRY": number})
    job.ok()
    assert outputs() == {"out/1/0.stdout": "try 3\n", "out/1/0.stdout.try1": "try 1\n", "out/1/0.stdout.try2": "try 2\n"}


@pytest.mark.parametrize("source", ["tasks", "-"])
def test_a_new_line_takes_nothing_from_a_task_that_moved(source):
    def sweep(*names):
        text = "".join(f"echo {name} | tee result.$MUSTER_TASK\n" for name in names)
        Path("tasks").write_text(text)
        return muster("--tasks", source, *RESUME, "--output-dir", "out", data=text.encode()).ok()
    sweep("a", "b")
    assert "since another line has succeeded as task 1" in sweep("c", "a", "b", "d").said[0]
    sweep("e", "c", "a", "b", "d", "f")
    numbers = {record["command"][5]: record["task"] for record in log()}
    assert len(log()) == 6 and (numbers["a"], numbers["b"]) == (1, 2)
    assert outputs() == {f"out/{number}/0.stdout": f"{name}\n" for name, number in numbers.items()}
    assert all(Path(f"result.{number}").read_text() == f"{name}\n" for name, number in numbers.items())


def test_a_renumbered_task_has_the_same_number_at_each_try():
    tasks("true 1\ntrue 2\n", *RESUME).ok()
    for _ in range(2):
        assert tasks("echo $MUSTER_TASK; false\ntrue 3\ntrue 1\ntrue 2\n", *RESUME).out == "1000001\n"


def test_a_corrected_line_keeps_its_number_and_the_old_output():
    tasks("echo a\necho b\n", *RESUME, "--output-dir", "out").ok()
    tasks("echo A\necho b\n", *RESUME, "--output-dir", "out").ok()
    assert outputs() == {"out/1/0.stdout": "A\n", "out/1/0.stdout.try1": "a\n", "out/2/0.stdout": "b\n"}


def test_a_log_with_no_task_numbers_resumes():
    Path("log").write_text('{"version": 1, "line": 1, "id": "fec637aebe4145d0", "options": "", "command": "exit 3", "hosts": ["n1"], '
                           '"status": 0, "cause": null, "restarts": 0}\n')
    assert tasks("echo $MUSTER_TASK\nexit 3\n", *RESUME).ok().out == "1000001\n"


def test_a_success_is_logged_only_once_its_output_is_written():
    Path("tasks").write_text("".join(f"echo {i}\n" for i in range(20)) + "false\n")
    reader, writer = full_pipe()
    job = start("--tasks", "tasks", "--task-log", "log", "-H", "n1", stdout=writer)
    os.close(writer)
    wait_for(lambda: any(record["status"] for record in log()), "the last task")
    assert len(log()) == 1
    with open(reader) as out:
        assert out.read().split() == [str(i) for i in range(20)]
    assert job.finish().status == 1 and len(log()) == 21


def test_a_task_whose_output_cannot_be_written_is_no_success():
    with open("/dev/full", "w") as full:
        tasks("echo lost\n", "--task-log", "log", stdout=full).fails(125, "No space left on device; 0 tasks had succeeded")
    assert not any(record["status"] == 0 for record in log())


def test_a_second_run_is_refused_until_the_first_is_dead():
    Path("tasks").write_text("echo ready; test -e go || exec sleep 600\n")
    first = start("--tasks", "tasks", *RESUME, "-H", "n1").expect("ready")
    for options in RESUME, RESUME[:2]:
        assert not muster("--tasks", "tasks", *options, host="n2").fails(125, f"log is in use by another muster, pid {first.pid}\\b").out
    Path("go").touch()
    first.signal(signal.SIGKILL).process.wait()
    assert muster("--tasks", "tasks", *RESUME).ok().out == "ready\n"
    first.finish()


def test_a_file_system_without_locks():
    """Lustre without its flock option answers ENOSYS."""
    Path("tasks").write_text("echo ran\n")
    Path("log").touch()
    job = run("strace", "-o", "/dev/null", "-P", Path("log").resolve(), "-e", "inject=fcntl:error=ENOSYS",
              MUSTER, "--tasks", "tasks", *RESUME, "-H", "n1").ok()
    assert job.out == "ran\n" and len(log()) == 1 and "cannot lock the task log" in job.said[0]


def test_a_log_that_is_a_named_pipe():
    os.mkfifo("log")
    tasks("true\n", "--task-log", "log", "--launch-timeout", 0.1).fails(125, "got no reader within the --launch-timeout")
    tasks("true\n", *RESUME).fails(125, "--resume cannot read back the task log")
    job = start("--tasks", "tasks", "--task-log", "log").expect("waiting for a reader", stream="stderr")
    assert json.loads(Path("log").read_text())["status"] == 0
    job.finish().ok()


@pytest.mark.parametrize("tasks_are_over", [False, True])
def test_a_signal_ends_a_sweep_whose_log_is_not_read(tasks_are_over):
    os.mkfifo("log")
    Path("tasks").write_text("true\necho ready" + ("\n" if tasks_are_over else "; sleep 600\n"))
    with open("log", "r+b", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        job = start("--tasks", "tasks", "--task-log", "log", "-H", "n1").expect("ready")
        if tasks_are_over:
            wait_for(lambda: not find("musterd"), "the daemon to exit")
        assert job.signal(signal.SIGTERM).finish().status == 143


def test_a_task_that_ended_in_time_may_wait_for_the_reader():
    """The third task starts after the second, so its own time limit shows that the second's has passed."""
    Path("flood.py").write_text("import os, select\n"
                                "while select.select([], [1], [], 0.3)[1]: os.write(1, bytes(4096))\nopen('full', 'w')")
    Path("tasks").write_text(f"{PYTHON} flood.py\n--timeout 3 {until('full')}; echo short\n"
                             "--timeout 3.5 trap 'touch late; exit' TERM; sleep 600 & wait\n")
    reader, writer = full_pipe()
    job = start("--tasks", "tasks", "--task-log", "log", "-H", "n1:3", stdout=writer)
    os.close(writer)
    wait_for(Path("late").exists, "the last time limit")
    with open(reader, "rb") as out:
        assert b"short\n" in out.read()
    job.finish()
    assert [record["status"] for record in log()] == [0, 0, 124]


SAVES = "trap 'echo saved; exit 3' USR1; echo ready; while :; do sleep 0.02; done"


@pytest.mark.parametrize("sender", ["batch system", "the sweep", "the line"])
def test_nothing_starts_after_the_warning(sender):
    warn = "--warn-signal USR1@60"
    Path("tasks").write_text(f"--restarts 3 {warn if sender == 'the line' else ''} {SAVES}\n" + "echo more\n" * 100)
    job = start("--tasks", "tasks", *RESUME, "-H", "n1", *(warn.split() if sender == "the sweep" else []),
                env={"SLURM_JOB_END_TIME": int(time.time()) + 64}).expect("ready")
    if sender == "batch system":
        job.signal(signal.SIGUSR1)
    assert (job.finish().status, job.out) == (124, "ready\nsaved\n")
    assert job.said[-1] == "nothing starts after the warning signal SIGUSR1; 0 tasks had succeeded, and 1 failed"
    assert [(record["status"], record["restarts"]) for record in log()] == [(3, 0)]


@pytest.mark.parametrize("source, rest, status", [("tasks", "", 0), ("tasks", "echo more\n", 124), ("-", "", 124)])
def test_a_warned_sweep_succeeds_only_if_no_task_is_left(source, rest, status):
    text = SAVES.replace("exit 3", "exit 0") + "\n" + rest
    Path("tasks").write_text(text)
    job = start("--tasks", source, "-H", "n1", stdin=subprocess.PIPE)
    job.process.stdin.write(text.encode())
    assert job.expect("ready").signal(signal.SIGUSR1).process.wait(60) == status
    assert job.finish().out == "ready\nsaved\n"


def test_a_task_that_nears_its_own_timeout_stops_no_other():
    job = tasks(f"--restarts 3 {SAVES}\necho more\n", "-H", "n1", "--timeout", 60, "--warn-signal", "USR1@58")
    assert (job.status, job.out) == (3, "ready\nsaved\nmore\n")


ARGON = """
units lj
lattice fcc 0.85
region box block 0 4 0 4 0 4
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create ${heat} 4928 loop geom
pair_style lj/cut 2.5
pair_coeff * * 1 1
fix move all nve
run 100
shell sh pause ${heat}
run 100
print "result ${heat} $(pe:%.6f)"
"""


@pytest.mark.slow
def test_a_sweep_of_lammps_is_killed_edited_and_resumed():
    def write(*heats):
        Path("tasks").write_text("".join(f"-n 2 lmp -in argon -log none -var heat {heat}\n" for heat in heats))
    Path("argon").write_text(ARGON)
    Path("pause").write_text(f"case $1 in 1.3|1.4) touch paused.$1; {until('go')};; esac\n")
    command = ["--tasks", "tasks", *RESUME, "--output-dir", "out", "-H", "n1,n2,n3,n4"]
    before = belongings()
    write("1.1", "1.2", "1.3", "1.4", "1.5")
    job = start(*command)
    wait_for(lambda: len(log()) == 2 and len(list(Path().glob("paused.*"))) == 2, "two runs to be half-way")
    job.signal(signal.SIGKILL).finish()
    assert not leftovers(before)
    Path("go").touch()
    heats = ["0.9", "1.1", "1.3", "1.2", "1.0", "1.4", "1.5"]
    write(*heats)
    assert "skipped 2 tasks that had succeeded" in muster(*command).ok().said

    results = [found for text in outputs().values() for found in re.findall(r"^result (\S+) (\S+)$", text, re.M)]
    assert sorted(heat for heat, _ in results) == sorted(heats) == sorted(record["command"].split()[-1] for record in log())
    for record in log():
        text = Path(f"out/{record['task']}/0.stdout").read_text()
        assert record["status"] == 0 and f"result {record['command'].split()[-1]} " in text and "on 2 procs" in text
    alone = run("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", 2, "lmp", "-in", "argon", "-log", "none",
                "-var", "heat", "1.3").ok()
    assert f"result 1.3 {dict(results)['1.3']}\n" in alone.out
