"""Starts a pool and submits jobs to it."""

import json
import subprocess

from cluster import muster, start, wait_for


class Pool:
    def __init__(self, *options, **how):
        self.job = start("--pool", *options, "sh", "-c", "echo $MUSTER_POOL; cat", stdin=subprocess.PIPE, **how)
        self.name = self.job.expect("\n").seen["stdout"].decode().strip()

    def start(self, *args, env=None, **how):
        return start(*args, env={"MUSTER_POOL": self.name, "MUSTER_AGENT": "false", **(env or {})}, **how)

    def run(self, *args, **how):
        return self.start(*args, **how).finish()

    def status(self):
        return json.loads(muster("--status", "--json", self.job.pid).ok().out)

    def until(self, running, queued=0):
        wait_for(lambda: [len(self.status()[part]) for part in ("running", "queued")] == [running, queued],
                 f"{running} jobs running and {queued} queued")

    def close(self):
        return self.job if hasattr(self.job, "status") else self.job.finish(b"").ok()
