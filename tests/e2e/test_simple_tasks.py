"""A task of one rank runs as a simple job until it needs more. With a time limit it is a full job from the start,
so each line here runs both ways, and must give the same results."""

import re

import pytest

from cluster import mpi
from sweeps import in_own_directory, log, tasks  # noqa: F401

LINES = {
    "silent": "true",
    "output": "echo out; printf unfinished; echo err >&2",
    "last words that were shown": "echo 'Error: no input' >&2; sleep 0.1; exit 3",
    "killed": "sleep 0.1; kill -KILL $$",
    "not found": "/no/such/program",
    "a stray": "setsid sleep 60 >/dev/null 2>&1 & disown; until test $(cat /proc/$!/comm) = sleep; do :; done",
    "PMI with no init": "echo cmd=get_maxes >&3; read -r answer <&3; echo $answer",
    "PMI with no finalize": "echo cmd=init pmi_version=1 >&3; read -r answer <&3",
    "MPI": f"{mpi('mpich4')} none",
    "a spawn": f"{mpi('mpich4')} spawn {mpi('mpich4')} | sort",
}


def results(line, *options):
    job = tasks(line, "-H", "n1", "--oversubscribe", "--task-log", "log", *options)
    record, = log()
    lasted = record.pop("ended") - record.pop("started")
    assert lasted >= (0.099 if "sleep 0.1" in line else 0) and record.pop("peak_memory_bytes") > 0
    del record["cpu_seconds"]
    return job.status, sorted(job.lines), [re.sub(r"\d{2,}", "N", line) for line in job.said], job.err.count("no input"), record


@pytest.mark.parametrize("line", LINES.values(), ids=LINES.keys())
def test_a_simple_job_ends_as_a_full_one_does(line, tmp_path):
    simple = results(line)
    (tmp_path / "log").unlink()
    assert simple == results(line, "--timeout", "1h")
