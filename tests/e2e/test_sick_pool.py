"""A pool and hosts that are broken, short of resources, late or back again."""

import collections
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import MUSTER, Job, find, kill_host, mpi, muster, script, start, wait_for
from joiners import join, statuses
from sweeps import in_own_directory, log, tasks, until  # noqa: F401

BROKEN_ON_N3 = "test $(hostname) != n3 || { echo no scratch here >&2; exit 9; }"


def runs():
    return collections.Counter(record["line"] for record in log())


def succeeded():
    return sorted(record["line"] for record in log() if record["status"] == 0)


@pytest.mark.parametrize("options", [[], ["--restarts", 2], ["--max-failures", 5]], ids=["plain", "restarts", "max-failures"])
def test_one_broken_host_in_three_costs_no_task(options):
    job = tasks(f"{BROKEN_ON_N3}; sleep 0.02; echo $MUSTER_TASK\n" * 100, "-H", "n[1-3]:2", "--task-log", "log", *options).ok()
    assert sorted(map(int, job.lines)) == succeeded() == list(range(1, 101))
    assert [line for line in job.said if line.startswith("setting n3 aside") and "status 9" in line]
    assert "n3 was set aside" in job.said[-1]
    tries = [record for record in log() if record["status"] or "earlier" in record]
    assert tries and all("n3" in json.dumps(record) for record in tries)


def test_the_hosts_error_is_quoted():
    job = tasks(f"{BROKEN_ON_N3}\n" * 60, "-H", "n[1-3]").ok()
    assert [line for line in job.said if "setting n3 aside" in line and "no scratch here" in line]


def test_a_short_sweep_is_mended_at_its_end():
    """The healthy hosts are busy until the broken one has failed all the rest."""
    line = f"{BROKEN_ON_N3}; until test $(wc -l <log) -ge 3; do sleep 0.01; done\n"
    tasks(line * 5, "-H", "n[1-3]", "--task-log", "log").ok()
    assert succeeded() == [1, 2, 3, 4, 5] and sum(runs().values()) == 8


@pytest.mark.parametrize("text", ["false\n" * 300, "true\n" * 20 + "false\n" * 200, "true\nfalse\n" * 100], ids=["all", "late", "half"])
def test_tasks_that_fail_everywhere_blame_no_host_and_run_once(text):
    job = tasks(text, "-H", "n[1-3]:2", "--task-log", "log")
    assert job.status == 1 and "aside" not in job.err and set(runs().values()) == {1}
    assert job.said[-1] == f"{text.count('false')} of {text.count(chr(10))} tasks failed"


def test_a_run_of_bad_lines_on_one_host_does_not_set_it_aside():
    wait = "until test $(wc -l <log) -ge 6; do sleep 0.01; done\n"
    job = tasks(wait * 2 + "exit 4\n" * 6, "-H", "n[1-3]", "--task-log", "log")
    assert job.status == 4 and "aside" not in job.err and job.said[-1] == "6 of 8 tasks failed"


def test_a_restart_prefers_another_host():
    line = "echo $MUSTER_RESTART $(hostname); test $MUSTER_RESTART = 1"
    assert tasks(line, "-H", "n1,n2", "--restarts", 1, "--task-log", "log").ok().lines == ["0 n1", "1 n2"]
    assert log()[0]["earlier"] == ["rank 0 on n1 exited with status 1"]
    assert muster("--pool", "-H", "n1,n2", MUSTER, "-n", 1, "--restarts", 1, "sh", "-c", line).ok().lines == ["0 n1", "1 n2"]


def test_submissions_keep_off_a_broken_host():
    submit = f"{MUSTER} -n 1 sh -c 'test $(hostname) != n1' 2>/dev/null && echo good"
    job = muster("--pool", "-H", "n1,n2", "sh", "-c", f"for i in $(seq 40); do {submit}; done; {MUSTER} --status $PPID").ok()
    assert job.out.count("good") >= 20 and "set aside: rank 0 on n1 exited with status 1" in job.out


def test_a_host_that_fails_its_check_gets_no_work():
    job = tasks("hostname\n" * 9, "-H", "n[2-4]", "--check", BROKEN_ON_N3).ok()
    assert "n3" not in job.out and len(job.lines) == 9 and "no scratch here" in job.err and "--check failed on n3" in job.said[-1]
    job = muster("--pool", "-H", "n[2-4]", "--check", BROKEN_ON_N3, "sh", "-c", f"{MUSTER} hostname; {MUSTER} --status --json $PPID").ok()
    assert job.lines[:2] == ["n2", "n4"] and [host["host"] for host in json.loads(job.lines[2])["set_aside"]] == ["n3"]
    job = tasks("hostname\n", "-H", "n1,n2", "--check", "false")
    assert job.status == 125 and not job.out and job.said[-1] == "no host has passed its check"


def test_a_host_is_checked_after_a_task_has_failed_there():
    check = "test ! -e broken.$(hostname)"
    job = tasks("test $(hostname) != n1 || { touch broken.n1; exit 1; }\n", "-H", "n1,n2", "--check", check, "--task-log", "log").ok()
    assert [(record["hosts"], record["status"]) for record in log()] == [(["n1"], 1), (["n2"], 0)] and "--check failed on n1" in job.err
    job = tasks("false\n" * 4, "-H", "n2,n3", "--check", check)
    assert job.said[-1] == "4 of 4 tasks failed" and "aside" not in job.err


def test_a_host_that_joins_late_is_checked(key):
    line = ["--pool", "--check", BROKEN_ON_N3, "sh", "-c", f"echo open; {until('go')}; {MUSTER} hostname"]
    jobs = [join(host, key, "--ppn", 1, *line, nodes=2) for host in ("n1", "n2")]
    jobs[0].expect("open")
    jobs.append(join("n3", key, "--ppn", 1, *line, nodes=2))
    jobs[0].expect("--check failed on n3", stream="stderr")
    Path("go").touch()
    assert statuses(jobs) == [0, 0, 0] and jobs[0].lines == ["n1", "n2", "open"]


def test_a_host_short_of_descriptors_takes_fewer_tasks():
    job = Job("sh", "-c", f"ulimit -n 64; seq 120 | sed 's/.*/sleep 0.1/' | {MUSTER} --tasks - -H localhost:60").finish().ok()
    assert len(job.said) == 1 and "gets fewer jobs at once" in job.said[0]


def test_a_host_that_joins_late_gets_work_and_so_does_one_that_comes_back(key):
    Path("tasks").write_text(f"hostname; {until('go')}\n" * 5)
    line = ["--tasks", "tasks", "--ppn", 1]
    jobs = [join(host, key, *line, nodes=2) for host in ("n1", "n2")]
    jobs[0].expect("\n", 2)
    jobs.append(join("n3", key, *line, nodes=2))
    jobs[0].expect("n3\n")
    kill_host("n2")
    jobs.pop(1).finish()
    jobs.append(join("n2", key, *line, nodes=2))
    jobs[0].expect("n2\n", 2)
    Path("go").touch()
    assert statuses(jobs) == [125] * 3 and jobs[0].said[-1] == "1 of 5 tasks failed"
    assert "n3 has joined the pool, which now has 3 slots" in jobs[0].said


@pytest.mark.slow
def test_the_pool_logs_in_again_to_a_lost_host():
    job = start("--tasks", "-", "-H", "n1,n2", stdin=subprocess.PIPE)
    job.process.stdin.write(b"echo open\n")
    job.expect("open")
    kill_host("n2")
    job.expect("n2 has joined the pool", stream="stderr")
    assert job.finish(b"-n 2 hostname\n").ok().lines == ["n1", "n2", "open"]


def test_a_sweep_outlives_node_0_and_resumes_from_its_log(key):
    """The log also has an earlier sweep's successes, which do not count without --resume."""
    Path("go").touch()
    tasks("echo $MUSTER_TASK >>ran\n" * 3 + f"{until('go')}; echo $MUSTER_TASK >>ran\n" * 3, "--task-log", "log").ok()
    os.remove("go")
    os.remove("ran")
    line = ["--tasks", "tasks", "--task-log", "log", "--restarts", 1, "--ppn", 1]
    first, other = [join(host, key, *line, nodes=2) for host in ("n1", "n2")]
    wait_for(lambda: Path("log").read_text().count("}\n") == 9, "three successes")
    first.signal(signal.SIGKILL).finish()
    other.expect("joining again", stream="stderr")
    wait_for(lambda: not find("musterd", "n1"), "the old daemon's end")
    Path("go").touch()
    second = join("n1", key, *line, nodes=2)
    assert statuses([second, other]) == [0, 0] and second.said == ["skipped 3 tasks that had succeeded"]
    assert sorted(Path("ran").read_text().split()) == list("123456")


def test_a_sweep_of_mpi_runs_finishes_whole_with_a_broken_a_lost_and_a_late_host(key, tmp_path):
    count = 24
    Path("mpirun").symlink_to(MUSTER)
    solver = script(tmp_path / "solver", f"{BROKEN_ON_N3}; exec {mpi('mpich4')}")
    gate = f"{{ test $MUSTER_TASK -le 8 || {{ touch waits.$(hostname).$MUSTER_TASK; {until('go')}; }}; }}"
    Path("tasks").write_text("".join(f"mkdir -p run{i} && {gate} && cd run{i} && ../mpirun -n 2 {solver} >out && grep -c size=2 out >post\n"
                                     for i in range(count)))
    line = ["--tasks", "tasks", "--task-log", "log", "--restarts", 3, "--ppn", 2]
    jobs = [join(host, key, *line) for host in ("n1", "n2", "n3")]
    # MPICH creates a segment before it tells anyone the name, so a crash of n2 during MPI_Init could leave one.
    wait_for(lambda: len(list(Path().glob("waits.n2.*"))) == 2, "both of n2's slots to hold a task that waits")
    jobs.append(join("n4", key, *line))
    jobs[0].expect("n4 has joined", stream="stderr")
    jobs[1].signal(signal.SIGSTOP)  # or it would join again
    kill_host("n2")
    jobs.pop(1).signal(signal.SIGKILL).finish()
    Path("go").touch()
    assert statuses(jobs) == [0, 0, 0], jobs[0].err
    assert succeeded() == list(range(1, count + 1)) and {Path(f"run{i}/post").read_text() for i in range(count)} == {"2\n"}
    assert "lost n2" in jobs[0].err and any(record["hosts"] == ["n4"] for record in log())
