"""Slurm's signals, its time limit, and nodes that fail. These run under tests/cluster/with-slurm, on three nodes."""

import contextlib
import json
import os
import re
import signal

import pytest

from cluster import ACTOR, MUSTER, PYTHON, ROOT, greetings, mpi, on, run, wait_for
from slurm_jobs import SLURM, Batch

pytestmark = pytest.mark.slurm
SIGNALS_EVERY_PROCESS = os.environ.get("WITH_SLURM_TRACK", "linuxproc") == "linuxproc"
# The program's worker ignores the signals, since Slurm may send them to every process.
SAVER = f"env --ignore-signal=USR1,TERM {PYTHON} {ROOT}/tests/programs/saver.py"
NO_RESTART = "not restarting, since the ranks were warned that the job's time is nearly up"
NO_KILL = "#SBATCH --no-kill"


def verdicts(said):
    """Where Slurm signals the ranks itself, they may all have failed before the launcher knows why."""
    return [line.split("; ended")[0] for line in said if not (SIGNALS_EVERY_PROCESS and line == NO_RESTART)]


@pytest.fixture(autouse=True)
def no_job_left(nothing_left):
    yield
    run("scancel", "--partition=all", env=SLURM)


@pytest.mark.parametrize("whom", [[], ["--batch"], ["--full"]])
def test_scancels_signal_is_heard_once_and_is_the_warning(whom, tmp_path):
    """Each rank saves 0.7 s after the one before it, and then exits with an error."""
    job = Batch(tmp_path, f"{MUSTER} --restarts 2 {SAVER} 3 0.7", execs=True).expect("ready", 3)
    job.scancel("--signal=USR1", *whom).finish()
    assert job.saved == ["SIGUSR1"] * 3 and job.out.count("ready") == 3, job.out
    assert job.said[0] == NO_RESTART and "exited with status 3" in job.said[1], job.out


def test_scancels_signal_stops_a_sweep(tmp_path):
    (tmp_path / "tasks").write_text(f"exec {SAVER}\n" * 5)
    job = Batch(tmp_path, f"{MUSTER} --tasks {tmp_path}/tasks").expect("ready", 3).scancel("--signal=USR1").finish()
    assert job.out.count("saved SIGUSR1\n") == job.out.count("ready") == 3, job.out


@pytest.mark.parametrize("options, program", [
    ("", f"{SAVER} 3 0.7"), ("--restarts 2", f"sh -c '{SAVER} 0 1.2; echo went on'"), ("--restarts 2", f"{ACTOR} hang")],
    ids=["saves", "wrapped", "dies"])
def test_scancel_is_named_and_leaves_time_to_write(options, program, tmp_path):
    job = Batch(tmp_path, f"{MUSTER} --report {tmp_path}/report {options} {program}").expect("ready", 3).scancel().finish()
    assert job.saved == ["SIGTERM"] * 3 * (SAVER in program) and job.out.count("ready") == 3 and "went on" not in job.out, job.out
    assert verdicts(job.said) == ["Slurm cancelled the job"] and "status 143" in job.out, job.out
    assert json.loads((tmp_path / "report").read_text())["cause"]["kind"] == "interrupt"


def start_savers(tmp_path, command):
    """Ranks whose output goes to a file, for when the launcher will not be there to carry it."""
    log = tmp_path / "ranks"
    log.touch()
    job = Batch(tmp_path, command.format(f"sh -c 'exec {SAVER} 0 0.5 >>{log}'"))
    wait_for(lambda: log.read_text().count("ready") == 3, "the ranks")
    return job, log


def test_ranks_write_though_slurm_kills_the_launcher_with_its_script(tmp_path):
    job, log = start_savers(tmp_path, f"trap - TERM; {MUSTER} --restarts 2 {{}}")
    job.scancel().finish()
    assert log.read_text().count("SIGTERM") == 3, log.read_text()


def test_killed_launcher_leaves_the_ranks_their_grace(tmp_path):
    job, log = start_savers(tmp_path, f"{MUSTER} {{}} & echo launcher $!; until [ -e {tmp_path}/go ]; do sleep 0.1; done")
    os.kill(int(job.expect("launcher").path.read_text().split()[1]), signal.SIGKILL)
    wait_for(lambda: log.read_text().count("SIGTERM") == 3, "the checkpoints")
    (tmp_path / "go").touch()
    job.finish()


def test_job_whose_ranks_answer_slurms_sigterm_with_status_0_is_no_success(tmp_path):
    rank = "sh -c 'trap \"exit 0\" TERM; sleep 300 & echo ready; wait'"
    job = Batch(tmp_path, f"{MUSTER} {rank}").expect("ready", 3).scancel("--signal=TERM").finish()
    assert "status 143" in job.out, job.out


def test_sigterm_that_ends_no_job_is_not_called_a_cancellation(tmp_path):
    job = Batch(tmp_path, f"{MUSTER} --restarts 2 {SAVER}").expect("ready", 3).scancel("--signal=TERM").finish()
    assert job.saved == ["SIGTERM"] * 3 and verdicts(job.said) == ["interrupted by SIGTERM from Slurm"], job.out


def test_time_limit_and_its_warnings(tmp_path):
    """Slurm looks at the clock only every 30 s, so these jobs share one wait."""
    command = f"{MUSTER} --restarts 2 {SAVER} 3"
    warned = [Batch(tmp_path / name, command, "--time=10", f"--signal={whom}USR1@300", execs=True)
              for name, whom in (("steps", ""), ("batch", "B:"))]
    ended = Batch(tmp_path / "ended", command, "--time=10")
    for job, end in (warned[0], "now+200"), (warned[1], "now+200"), (ended, "now+2"):
        job.expect("ready", 3)
        run("scontrol", "update", f"JobId={job.id}", f"EndTime={end}", env=SLURM).ok()
    for job in warned:
        assert job.finish().saved == ["SIGUSR1"] * 3 and job.said[0] == NO_RESTART, job.out
    assert verdicts(ended.finish().said) == ["the job ran out of time: Slurm ended it at its time limit"], ended.out
    # At a time limit Slurm sends SIGTERM twice, and muster can hold back only a signal that goes through it.
    assert len(ended.saved) == 3 and (SIGNALS_EVERY_PROCESS or ended.saved == ["SIGTERM"] * 3), ended.out


def test_warn_signal_finds_the_jobs_end(tmp_path):
    """The warning is due 6 s into the job. The ranks ignore it until they can save."""
    job = Batch(tmp_path, f"{MUSTER} --warn-signal URG@594 sh -c \"trap 'echo saved URG; exit' URG; while :; do sleep 0.1; done\"",
                "--time=10").finish()
    assert job.saved == ["URG"] * 3 and job.said == ["sending SIGURG to the ranks, since the job's time is nearly up"], job.out


@pytest.fixture
def fail_node():
    """fail_node(HOST) marks a node as down, as Slurm does by itself after SlurmdTimeout."""
    def mark(host, state):
        run("scontrol", "update", f"NodeName={host}", f"State={state}", "Reason=test", env=SLURM).ok()

    def fail(host):
        mark(host, "down")
        undo.callback(on, host, "rm -rf /tmp/muster* /dev/shm/muster*")  # as a reboot would: Slurm kills the guard too
        undo.callback(mark, host, "idle")  # "resume" would wait for the next ping

    with contextlib.ExitStack() as undo:
        yield fail


def test_mpi_job_loses_a_node_and_finishes_on_a_spare(tmp_path, fail_node):
    """n2 goes silent, as in a power cut, while the last rank waits after ten of forty steps. It still
    answers Slurm's controller, which would otherwise take minutes to use the node again."""
    pause = "[ $MUSTER_RESTART != 0 ] || { echo ready; sleep 300; }"
    job = Batch(tmp_path, f"{MUSTER} --restarts 1 --spares 1 --host-timeout 4 {mpi('openmpi4')} checkpoint {tmp_path}/state '{pause}'",
                header=NO_KILL).expect("ready")
    on("n2", "nft add table inet cut; nft 'add chain inet cut out { type filter hook output priority 0; policy drop; }';"
       "nft add rule inet cut out tcp sport 6818 accept; nft add rule inet cut out tcp dport 6817 accept")
    try:
        fail_node("n2")
        job.expect("status")
    finally:
        on("n2", "nft flush ruleset")
    assert "sum=820\n" in job.finish().out and "status 0" in job.out, job.out
    assert re.match("lost n2: .*; restart 1 of 1", job.said[0]) and job.said[-1] == "n3 takes the place of n2", job.out


def test_survivors_lose_only_the_failed_node(tmp_path, fail_node):
    rank = f"echo ready; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo done on $(hostname)"
    job = Batch(tmp_path, f"{MUSTER} --survive sh -c '{rank}'; {MUSTER} --spares 1 --restarts 1 {ACTOR} hello", header=NO_KILL)
    job.expect("ready", 3)
    fail_node("n2")
    job.expect("lost n2")
    (tmp_path / "go").touch()
    assert sorted(re.findall("done on (.*)", job.finish().out)) == ["n1", "n3"], job.out
    # A later launch in the same job goes on without the node too.
    assert sorted(re.findall(r"^\d/2 .*", job.out, re.M)) == greetings(["n1", "n3"]) and "status 0" in job.out, job.out


def test_job_that_ends_with_a_node_is_told_why(tmp_path, fail_node):
    job = Batch(tmp_path, f"{MUSTER} --spares 1 --restarts 1 {ACTOR} hang", "--no-requeue").expect("ready", 2)
    fail_node("n3")
    said = verdicts(job.finish().said)
    assert "`#SBATCH --no-kill`" in said[0] and said[-1] == "Slurm ended the job, since one of its nodes failed", job.out


@pytest.mark.parametrize("header, options, warns", [
    ("", "--survive", True), ("#SBATCH -J a # --no-kill", "--nodes 2:3", True), ("", "--restarts 1", False),
    ("#SBATCH -J a -k", "--survive", False)])
def test_missing_no_kill_is_named_at_the_start(header, options, warns, tmp_path):
    job = Batch(tmp_path, f"{MUSTER} {options} true", header=header).finish()
    assert ["--no-kill" in line for line in job.said] == [True] * warns and "status 0" in job.out, job.out


def test_job_that_cannot_outlive_a_node_names_the_one_that_failed(tmp_path, fail_node):
    """Newer Slurms kill the whole of such a job's step, so the daemons of healthy nodes may die first."""
    job = Batch(tmp_path, f"{MUSTER} {ACTOR} wait", header=NO_KILL).expect("ready", 3)
    fail_node("n3")
    said = verdicts(job.finish().said)
    assert len(said) == 1 and said[0].startswith("lost n3: Slurm has taken it out of the job as failed"), job.out
