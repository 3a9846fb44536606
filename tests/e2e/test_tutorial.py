"""The tutorial's transcripts, run as they are written."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from cluster import BUILD, ENV, ROOT, Job, muster

PAGE = (ROOT / "docs/tutorial.md").read_text()
SECTIONS = {part.split("\n")[0]: part for part in PAGE.split("\n## ") if "```console" in part}


def shape(line):
    """A line without what differs between runs: pids, steps, the machine's name, and which rank exited first."""
    return re.sub(r"(?<=kill -9 )\d+|(?<=step )\d+|rank \d on (laptop|head)", "#", line)


def play(command, transcript, directory, path):
    job = Job("bash", "-c", command, cwd=directory, env={"PATH": path}, stderr=subprocess.STDOUT)
    for before, line in zip(transcript, transcript[1:]):
        if line.startswith("(in another terminal: kill"):
            host, = re.findall(rf"to be (\w+); `kill -9 {line.split()[-1][:-1]}`", "\n".join(transcript))
            pid, = re.findall(rf"to be {host}; `kill -9 (\d+)`", job.expect(before).seen["stdout"].decode())
            os.kill(int(pid), signal.SIGKILL)
    printed = [shape(line) for line in job.finish().lines]
    for line in transcript:
        assert line == "..." or line.startswith("(") or any(each.startswith(shape(line)) for each in printed), job.out
    assert transcript or job.ok().out == ""


@pytest.mark.slow
@pytest.mark.parametrize("section", SECTIONS)
def test_transcript(section, tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "mpicc").write_text('#!/bin/sh\nexec mpicc.openmpi "$@"\n')
    (tmp_path / "mpicc").chmod(0o755)
    path = f"{tmp_path}:{BUILD}:{ENV['PATH']}"
    play("mpicc -g -o solver solver.c", [], tmp_path, path)
    for block in re.findall(r"```console\n(.*?)```", SECTIONS[section], re.S):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *transcript = step.splitlines()
            play(command, transcript, tmp_path, path)


def test_pretended_hosts_need_no_agent_and_use_only_loopback():
    rank = "echo $MUSTER_HOSTNAME $MASTER_ADDR $GLOO_SOCKET_IFNAME"
    job = muster("--pretend-hosts", "3", "sh", "-c", rank, env={"MUSTER_AGENT": "false"})
    assert job.ok().lines == [f"host{i} 127.0.0.1 lo" for i in (1, 2, 3)]
