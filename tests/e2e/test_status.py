"""--status, and the same diagnosis at --timeout."""

import json
import os
import re
import signal

import pytest

from cluster import ACTOR, MUSTER, find, mpi, muster, private_bytes, run, start, wait_for
from mishap import mishap


def diagnosis_becomes(expected, *args):
    return wait_for(lambda: (out := muster("--status", *args).out).startswith(expected + "\n") and out, expected)


def test_status_finds_the_stuck_rank():
    job = start("-H", "n1:2,n2:2", "sh", "-c", f"[ $MUSTER_RANK = 2 ] && exec sleep 300; exec {mpi('openmpi4')}")
    line = "waiting for rank 2 on n2 to call MPI_Init; 3 ranks are in MPI_Init"
    out = diagnosis_becomes(line)
    assert re.search(rf"1 running.*: 2\n +rank 2 on n2: pid {max(find('sleep', 'n2'))}, .* s of CPU, .* MB\n", out)
    assert "3 in MPI_Init: 0-1,3" in out
    result = json.loads(muster("--status", "--json", job.pid).ok().out)
    assert result["diagnosis"] == line and [rank["state"] for rank in result["ranks"]].count("fence") == 3
    stacks = muster("--status", "--stacks").ok().out
    assert re.search(r"stack of 1 rank: 2\n.*sleep.*\n(?s:.*)stack of \d ranks?: (?s:.*)MPI_Init", stacks), stacks
    job.signal(signal.SIGTERM).finish()


def test_timeout_prints_the_same_diagnosis():
    job = muster("-H", "n1:2,n2", "--timeout", "2", "sh", "-c", f"[ $MUSTER_RANK = 2 ] && exec sleep 300; {ACTOR} pmi 8 1")
    assert job.status == 124 and job.said[0] == "waiting for rank 2 on n2 to call MPI_Init; 2 ranks are in MPI_Init"


def test_status_answers_while_a_host_is_frozen_or_output_is_blocked():
    muster("--status").fails(125, "you have no job")
    frozen, blocked = start("-H", "n1,n2", ACTOR, "wait"), start("-H", "n3", "yes")
    frozen.ready(2)
    [daemon] = find("musterd", "n2")
    os.kill(daemon, signal.SIGSTOP)
    diagnosis_becomes("n2 does not answer", frozen.pid)
    os.kill(daemon, signal.SIGCONT)
    diagnosis_becomes("waiting for the reader of muster's output", blocked.pid)
    assert {job["pid"] for job in json.loads(muster("--status", "--json").ok().out)["jobs"]} == {frozen.pid, blocked.pid}
    for job in (frozen, blocked):
        job.signal(signal.SIGTERM).finish()


def test_status_is_for_the_jobs_own_user(root):
    job = start("-n", "1", ACTOR, "wait")
    job.ready(1)
    peek = ("import socket; s = socket.socket(socket.AF_UNIX); "
            f"s.connect(b'\\0muster/0/{job.pid}'); print(s.recv(99))")
    assert run("setpriv", "--reuid=4715", "/usr/bin/python3", "-c", peek).ok().out == "b''\n"
    job.signal(signal.SIGTERM).finish()


@pytest.mark.large
def test_four_thousand_ranks_fit_one_screen_under_a_low_soft_limit():
    rank = f"[ $RANK = 777 ] && exec sleep 300; exec {ACTOR} pmi 8 1"
    job = start("-H", "n[1-64]:64", "sh", "-c", rank)
    out = diagnosis_becomes("waiting for rank 777 on n13 to call MPI_Init; 4095 ranks are in MPI_Init")
    assert len(out.splitlines()) < 24 and private_bytes([job.pid]) < 16_000_000
    job.signal(signal.SIGTERM).finish()
    run("prlimit", "--nofile=1024:", MUSTER, "-H", "n[1-8]:512", ACTOR, "pmi", "8", "1").ok()


def test_status_says_nothing_of_mpi_for_a_job_that_has_none():
    job = start("-n", 2, ACTOR, "wait")
    job.ready(2)
    assert "MPI" not in diagnosis_becomes("2 ranks are running")
    job.signal(signal.SIGTERM).finish()


def test_status_tells_mpi_finalize_from_mpi_init():
    job = start("-H", "n1,n2:2", mishap("openmpi"), "skip")
    diagnosis_becomes("waiting for rank 0 on n1 and 1 other to call MPI_Finalize; 1 rank is in MPI_Finalize")
    job.signal(signal.SIGTERM).finish()
