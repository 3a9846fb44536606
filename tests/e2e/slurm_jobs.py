"""Submits jobs to the Slurm that tests/cluster/with-slurm has started."""

import os
import re

from cluster import run, script, wait_for

SLURM = {"SLURM_CONF": os.environ.get("SLURM_CONF"), "MUSTER_AGENT": None}


class Batch:
    """A job from sbatch, with one slot on each of three nodes. Unless it execs COMMAND, its script outlasts
    Slurm's signals and then prints the command's status."""

    def __init__(self, directory, command, *options, header="", execs=False):
        directory.mkdir(exist_ok=True)
        self.path = directory / "out"
        self.path.touch()
        body = f"exec {command}" if execs else f"trap : TERM USR1\n{command}\necho status $?"
        self.id = run("sbatch", "--parsable", "-N3", "--ntasks-per-node=1", "-o", self.path, *options,
                      script(directory / "job", f"{header}\n{body}"), env=SLURM).ok().out.strip()

    def expect(self, text, count=1):
        wait_for(lambda: self.path.read_text().count(text) >= count, f"{text!r} in {self.path}")
        return self

    def scancel(self, *options):
        run("scancel", *options, self.id, env=SLURM).ok()
        return self

    def finish(self):
        wait_for(lambda: not run("squeue", "-h", "-j", self.id, env=SLURM).out, "the job", 120)
        self.out = self.path.read_text()
        self.said = re.findall(r"^muster: (?!hint: )(.*)", self.out, re.M)
        self.saved = re.findall(r"^saved (.*)", self.out, re.M)
        return self
