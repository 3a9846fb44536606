"""--helper, with stand-ins for the helpers. test_frameworks.py has real ones."""

import json
import os
import signal
from subprocess import PIPE

import pytest

from cluster import ACTOR, MUSTER, address, greetings, kill_host, mpi, muster, start, wait_for
from joiners import join, statuses

WHO = "echo $0 $MUSTER_RANK/$MUSTER_SIZE $MUSTER_HOSTNAME $MUSTER_HEAD_ADDR"


def shell(text, *words):
    return ["sh", "-c", text, *words]


def serving(directory, first=":"):
    """A helper that runs FIRST, leaves a mark in DIRECTORY, and then waits to be ended."""
    return shell(f"{first}; touch {directory}/up.$MUSTER_RESTART.$MUSTER_RANK; exec sleep 600", "helper")


def served(directory, helpers, then):
    """A program that runs THEN once that many helpers have left their marks."""
    return shell(f"until [ $(ls {directory} | grep -c ^up.$MUSTER_RESTART) = {helpers} ]; do sleep 0.01; done; {then}", "rank")


def test_helpers_take_no_slots_have_their_own_numbers_and_end_with_the_ranks(tmp_path):
    job = muster("-H", "n1:2,n2", "--report", tmp_path / "report", "--helper", "-n", "1", *serving(tmp_path, WHO), ":",
                 "--helper", *serving(tmp_path, WHO), ":", *served(tmp_path, 3, WHO)).ok()
    assert job.lines == [f"{who} {address('n1')}" for who in
                         ["helper 0/3 n1", "helper 1/3 n1", "helper 2/3 n2", "rank 0/3 n1", "rank 1/3 n1", "rank 2/3 n2"]]
    assert job.err == ""
    attempt, = json.loads((tmp_path / "report").read_text())["attempts"]
    assert [(each["world"], each["status"]) for each in attempt["ranks"]] == [(0, 0)] * 3
    assert [(each["world"], each["host"], each["ended_by_muster"]) for each in attempt["helpers"]] == \
        [("helper", host, True) for host in ("n1", "n1", "n2")]


def test_the_head_is_the_first_helpers_host_and_a_host_may_have_only_helpers(tmp_path):
    job = muster("--tag-output", "--stdin", "all", "--ppn", "2", "-H", "n1", *served(tmp_path, 3, f"{WHO} $(wc -c)"), ":",
                 "--helper", "-H", "n3,n2:2", *serving(tmp_path, WHO), data=b"x" * 5000000).ok()
    assert job.lines == [f"[{rank}] rank {rank}/2 n1 {address('n3')} 5000000" for rank in (0, 1)] + \
        [f"[helper.{number}] helper {number}/3 {host} {address('n3')}" for number, host in enumerate(["n3", "n2", "n2"])]


def test_a_helper_is_outside_the_mpi_world(library):
    job = muster("-H", "n1,n2", "--helper", "sleep", "600", ":", mpi(library)).ok()
    assert not job.said
    assert [(row["rank"], row["size"]) for row in job.fields("rank")] == [("0", "2"), ("1", "2")]


def test_helpers_that_call_mpi_form_a_world_of_their_own():
    job = start("-H", "n1,n2", "--helper", mpi("mpich4"), ":", "-n", "1", "cat", stdin=PIPE).expect("rank=", 2).finish(b"").ok()
    assert [(row["rank"], row["size"]) for row in job.fields("rank")] == [("0", "2"), ("1", "2")]


@pytest.mark.parametrize("options", [[], ["--keep-going"], ["--survive"]])
def test_a_helper_that_fails_first_fails_the_job(options):
    job = muster(*options, "--helper", "-H", "n2", *shell("exit 7"), ":", "-H", "n1", "sleep", "600")
    job.fails(7, "^helper 0 on n2 exited with status 7")


def test_a_helper_may_succeed_early_or_fail_when_it_is_ended(tmp_path):
    stubborn = shell(f"trap 'exit 9' TERM; touch {tmp_path}/up.0.1; sleep 600 & wait")
    job = start("-print-all-exitcodes", "-H", "n1", "--helper", "true", ":", "--helper", *stubborn, ":",
                *served(tmp_path, 1, "cat"), stdin=PIPE)
    assert "helper 1 on n1 exited with status 9" in job.expect("helper 0 on n1 exited", stream="stderr").finish(b"").ok().err


def test_helpers_outlast_ranks_that_save_their_work_and_miss_their_signals(tmp_path):
    """The rank needs an answer from its helper after each signal."""
    os.mkfifo(tmp_path / "ask")
    ask = f"echo $1 > {tmp_path}/ask; until [ -e {tmp_path}/$1 ]; do sleep 0.01; done; echo answered $1"
    rank = shell(f"ask() {{ {ask}; }}; trap 'ask USR1' USR1; trap 'ask TERM; exit' TERM; echo ready; while :; do sleep 0.01; done 2>&-")
    helper = shell(f"echo ready; while :; do read word < {tmp_path}/ask && touch {tmp_path}/$word; done")
    job = start("--helper", "-H", "n2", *helper, ":", "-H", "n1", *rank).expect("ready", 2)
    job.signal(signal.SIGUSR1).expect("answered USR1").signal(signal.SIGTERM).finish()
    assert job.status == 143 and "answered TERM" in job.lines


@pytest.mark.parametrize("failing", ["helper", "rank"])
def test_a_restart_starts_helpers_and_ranks_again(failing, tmp_path):
    act = f"[ $0$MUSTER_RESTART != {failing}0 ] || exit 3; [ $MUSTER_RESTART = 0 ] || echo $0"
    job = muster("--restarts", "1", "-H", "n1,n2", "--helper", *serving(tmp_path, act), ":", "-n", "1", *served(tmp_path, 2, act)).ok()
    assert job.lines == ["helper", "helper", "rank"] and job.said[0].startswith(failing) and "restart 1 of 1" in job.said[0]


def test_a_spare_takes_over_from_the_helpers_host(tmp_path):
    act = f"[ $MUSTER_RESTART = 0 ] && echo ready && exec sleep 600; {WHO}"
    job = start("--restarts", "1", "--spares", "1", "-H", "n1,n2,n3", "--helper", "-n", "1", *serving(tmp_path, act), ":",
                *shell(f"[ $MUSTER_RESTART = 0 ] || until [ -e {tmp_path}/up.1.0 ]; do sleep 0.01; done; {act}", "rank")).expect("ready", 3)
    kill_host("n1")
    assert {f"helper 0/1 n3 {address('n3')}", f"rank 1/2 n2 {address('n3')}"} <= set(job.finish().ok().lines)


def test_status_lists_helpers_apart_from_the_ranks():
    job = start("-H", "n1,n2", "--helper", ACTOR, "wait", ":", "-n", "1", ACTOR, "wait")
    pids = job.ready(3)

    def complete():
        asked = json.loads(muster("--status", "--json", job.pid).ok().out)
        return {each["pid"] for each in asked["ranks"] + asked["helpers"]} == set(pids) and asked

    asked = wait_for(complete, "all to have started")
    assert [each["host"] for each in asked["helpers"]] == ["n1", "n2"] and asked["diagnosis"] == "1 rank is running"
    text = muster("--status", "--stacks", job.pid).ok().out
    assert "  2 helpers\n    helper 0 on n1: pid" in text and "helper.0" in text
    assert job.signal(signal.SIGINT).finish().status == 130


def test_a_talkative_helper_hides_no_hang():
    job = muster("--idle-timeout", "0.5", "-H", "n1", "--helper", *shell("while sleep 0.05; do echo alive; done"), ":", "sleep", "600")
    assert job.status == 124 and "no rank wrote output" in job.err


def test_helpers_are_not_bound_and_leave_the_cpus_to_the_ranks(tmp_path):
    show = "echo $0 $(nproc)"
    job = muster("-H", "n1:1", "--bind-to", "hwthread", "--helper", *serving(tmp_path, show), ":", *served(tmp_path, 1, show)).ok()
    assert job.lines == [f"helper {len(os.sched_getaffinity(0))}", "rank 1"]


def test_a_host_that_joins_runs_its_own_helper_and_its_own_program(key, tmp_path):
    jobs = [join(host, key, "--ppn", "1", "--helper", *serving(tmp_path, f"echo helper of {host}"), ":",
                 *served(tmp_path, 2, f"echo rank of {host}"), nodes=2) for host in ("n1", "n2")]
    assert statuses(jobs) == [0, 0]
    assert jobs[0].lines == ["helper of n1", "helper of n2", "rank of n1", "rank of n2"]


def test_the_dry_run_shows_helpers():
    line = ["--dry-run", "-H", "n1,n2", "--helper", "server", ":", ACTOR, "hello"]
    assert "helpers 0-1, from n1 on, run: server\n" in muster(*line).ok().out
    assert json.loads(muster("--json", *line).ok().out)["helper_hosts"] == ["n1", "n2"]
    assert muster("-H", "n1,n2", "--helper", "true", ":", ACTOR, "hello").ok().lines == greetings(["n1", "n2"])


def test_lines_that_make_no_sense_are_refused():
    muster("--helper", "true").fails(125, "no other program to serve")
    muster("true", ":", "--helper").fails(125, "a program must come after")
    muster("-H", "n1", "--helper", "/nonexistent", ":", "sleep", "600").fails(127, "/nonexistent")
    assert "cannot be used in a pool" in muster("--pool", "-H", "n1", *shell(f"{MUSTER} --helper true : true")).err


def test_folded_lines_name_helpers_and_the_summary_leaves_them_out(tmp_path):
    job = muster("--fold", "--summary", "-H", "n1,n2", "--helper", *serving(tmp_path, "echo same"), ":",
                 "-n", "1", *served(tmp_path, 2, "true")).ok()
    assert "helper.0" in job.out and "helper" not in job.err and "1 rank" in job.err
