"""--fetch."""

import os
import signal

import pytest

from cluster import MUSTER, PYTHON, find, kill_host, muster, on, run, start, wait_for
from strange_hosts import read_files, write_files


def line(project, pattern, command, *options, hosts="n1,n2"):
    return ["-H", hosts, *options, "--ship-dir", project, "--fetch", pattern, "sh", "-ec", command]


def take_kept(host):
    """The files that were kept on HOST, which are then removed."""
    wait_for(lambda: not find("musterd", host) and not find("muster-guard", host), "the clean-up to end")
    return sorted(on(host, "cd /tmp/muster.*/ship; find . ! -type d | cut -c3-; rm -r /tmp/muster.*").split())


def test_results_come_back_down_a_tree_and_nothing_stays(tmp_path):
    write_files(tmp_path, {"out/old": "shipped, and not changed"})
    command = ("mkdir -p out/$MUSTER_RANK/deep; cd out/$MUSTER_RANK; seq 400000 >deep/big; : >.empty; "
               "printf x >tool; chmod 700 tool; ln -s deep/big latest")
    assert muster(*line(tmp_path, "./out/", command, "--fanout", "1", hosts="head,n[1-3]")).ok().said == []
    each = {"deep/big": run("seq", "400000").out, ".empty": "", "tool": "x", "latest": "-> deep/big"}
    assert read_files(tmp_path) == {"out/old": "shipped, and not changed"} | {
        f"out/{rank}/{name}": text for rank in range(4) for name, text in each.items()}
    assert (tmp_path / "out/2/tool").stat().st_mode & 0o777 == 0o700


def test_what_no_pattern_matches_stays_on_the_host(tmp_path):
    command = "mkdir -p a/b; touch x.pt a/y.pt a/b/z.pt a/b/log a/other; ln -s /etc a/far.pt"
    job = muster(*line(tmp_path, "**/*.pt", command, "--fetch", "a/*/l?g", hosts="n1")).ok()
    assert sorted(read_files(tmp_path)) == ["a/b/log", "a/b/z.pt", "a/y.pt", "x.pt"]
    assert job.said[0].startswith("kept what the ranks wrote on n1") and take_kept("n1") == ["a/far.pt", "a/other"]
    assert muster(*line(tmp_path, "*.pt", "true")).ok().said == ["--fetch: no host has a new or changed file that matches"]


def test_nothing_is_overwritten(tmp_path):
    write_files(tmp_path, {"input": "mine"})
    command = line(tmp_path, "*", "printf $MUSTER_HOSTNAME | tee model >input")
    assert muster(*command).ok().said[0] == "saved a file from n1 as input.n1, since its name was taken"
    first = {"input": "mine", "input.n1": "n1", "input.n2": "n2", "model": "n1", "model.n2": "n2"}
    assert read_files(tmp_path) == first
    muster(*command).ok()
    assert read_files(tmp_path) == first | {"input.n1.2": "n1", "input.n2.2": "n2", "model.n1": "n1", "model.n2.2": "n2"}


def test_no_link_leads_a_result_out_of_the_project(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    links = {"out": f"-> {tmp_path}/elsewhere", "file": "-> ../elsewhere/file"}
    project = write_files(tmp_path / "p", links)
    muster(*line(project, "*", "rm out file; mkdir out; printf a >out/a; printf b >file", hosts="n1")).ok()
    assert read_files(project) == links | {"out.n1/a": "a", "file.n1": "b"} and not os.listdir(tmp_path / "elsewhere")


def test_files_below_a_mount_point_are_neither_fetched_nor_removed(tmp_path):
    write_files(tmp_path, {"data/set": "not the job's"})
    (tmp_path / "p").mkdir()
    muster(*line(tmp_path / "p", "*", f"mkdir out; mount --bind {tmp_path}/data out", hosts="n1")).ok()
    on("n1", "umount /tmp/muster.*/ship/out; rm -r /tmp/muster.*")
    assert read_files(tmp_path) == {"data/set": "not the job's"}


SAVES_WHEN_ENDED = f"""exec {PYTHON} -c '
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT])
os.write(1, b"ready %d\\n" % os.getpid())
signal.sigwait([signal.SIGTERM, signal.SIGINT])
open(os.environ["MUSTER_HOSTNAME"], "w").write("saved")'"""


def test_results_come_back_after_a_failure_and_after_restarts(tmp_path):
    job = muster(*line(tmp_path, "log", "echo $MUSTER_RESTART >>log; exit 3", "--restarts", "1", hosts="n1"))
    assert job.status == 3 and read_files(tmp_path) == {"log": "0\n1\n"}


@pytest.mark.parametrize("ending, saved", [("interrupt", ["n1", "n2"]), ("lost host", ["n2"])])
def test_what_ranks_write_as_they_are_ended_comes_back(ending, saved, tmp_path):
    job = start(*line(tmp_path, "n?", SAVES_WHEN_ENDED))
    job.ready(2)
    job.signal(signal.SIGINT) if ending == "interrupt" else kill_host("n1")
    assert job.finish().status != 0 and read_files(tmp_path) == dict.fromkeys(saved, "saved"), job.err


def test_results_that_cannot_be_saved_stay_on_the_host_and_fail_the_job(mount):
    mount("head", "-t tmpfs -o size=1m x", "/var/tmp")
    job = muster(*line("/var/tmp", "*", "head -c $((MUSTER_RANK ? 5 : 3000000)) /dev/zero >$MUSTER_HOSTNAME"))
    assert job.status == 125 and "cannot fetch from n1: cannot write /var/tmp/n1: No space left" in job.err
    assert os.listdir("/var/tmp") == ["n2"] and take_kept("n1") == ["n1"]


def test_results_stay_on_the_host_if_the_launcher_is_killed(tmp_path):
    job = start(*line(tmp_path, "n?", SAVES_WHEN_ENDED, hosts="n1"))
    job.ready(1)
    job.signal(signal.SIGKILL).finish()
    assert take_kept("n1") == ["n1"]


def test_jobs_and_tasks_of_a_pool_fetch(tmp_path):
    job = f"{MUSTER} -n 2 --ship-dir . --fetch 'r*' sh -c 'printf job >r$MUSTER_RANK'"
    muster("-H", "n1,n2", "--pool", "sh", "-c", job, cwd=tmp_path).ok()
    muster("-H", "n1,n2", "--ship-dir", ".", "--fetch", "t*", "--tasks", "-", data=b"printf task >t1\nprintf task >t2\n", cwd=tmp_path).ok()
    assert read_files(tmp_path) == {"r0": "job", "r1": "job", "t1": "task", "t2": "task"}


def test_a_pool_gets_its_slots_back_from_a_killed_submitter_that_would_fetch(tmp_path):
    os.mkfifo(tmp_path / "started")
    (tmp_path / "p").mkdir()
    job = f"{MUSTER} -n 1 --ship-dir p --fetch result sh -c 'touch result; echo; sleep 600' >started & read _ <started; kill -9 $!"
    muster("-H", "n1:1", "--pool", "sh", "-c", f"{job}; {MUSTER} -n 1 true", cwd=tmp_path).ok()
    assert take_kept("n1") == ["result"]


@pytest.mark.parametrize("pattern", ["/etc/*", "../*", "a/../../b", ""])
def test_a_pattern_must_be_within_the_copy(pattern):
    muster("--ship", "--fetch", pattern, "true").fails(125, "is not a pattern within the shipped directory")


def test_fetch_needs_something_shipped():
    muster("--fetch", "out/*", "true").fails(125, "nothing is shipped", hint="--ship-dir")
