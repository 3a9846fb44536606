"""Runs random jobs and faults in one pool."""

import os
import signal
import time

from cluster import ACTOR, find
from pools import Pool

FATES = ["succeeds", "succeeds", "exits", "restarts", "times out", "is interrupted", "is killed"]
STATUSES = {"succeeds": {0}, "exits": {3}, "restarts": {0}, "times out": {124}, "is interrupted": {143, -15}, "is killed": {-9}}


def submit(pool, rng, fate):
    options = ["-n", rng.randint(1, 4), "--grace", 0.1, *rng.choice([[], [], ["--map-by", "node"], ["--ship-file", ACTOR]])]
    options += {"restarts": ["--restarts", 1], "times out": ["--timeout", rng.randint(1, 50) / 1000]}.get(fate, [])
    work = f"{ACTOR} pmi 8 1 && {ACTOR} lines 20 300"
    command = {"succeeds": work, "exits": f"exec {ACTOR} exit 3", "restarts": f"{work}; [ $MUSTER_RESTART = 1 ]"}
    return pool.start(*options, "sh", "-c", "(setsid sleep 99 >&- 2>&- &); " + command.get(fate, f"{work}; exec sleep 99"))


def pool_with_faults(rng):
    """Each job ends as it was fated to, unless its host was lost, and then every slot is idle again."""
    pool = Pool("-H", "n[1-4]:2", *rng.choice([[], ["--fanout", 1], ["--fanout", 2]]))
    jobs = [(fate, submit(pool, rng, fate)) for fate in rng.choices(FATES, k=12)]
    loses_host = rng.random() < 0.4
    for fate, job in jobs:
        time.sleep(rng.random() * 0.02)
        if fate.startswith("is "):
            job.signal(signal.SIGKILL if fate == "is killed" else signal.SIGTERM)
        if loses_host and job is jobs[3][1]:
            os.kill(max(find("musterd", "n4")), signal.SIGKILL)
    for fate, job in jobs:
        job.finish()
        struck = loses_host and "lost n4" in job.err
        assert job.status in STATUSES[fate] or struck, (fate, job.argv, job.status, job.err)
        assert fate != "succeeds" or struck or len(job.lines) == 20 * int(job.argv[2])
    pool.until(0)
    assert sum(host["idle_slots"] for host in pool.status()["hosts"]) == (6 if loses_host else 8)
    assert not [pid for host in ("n1", "n2", "n3") for pid in find("sleep", host) if not is_bystander(pid)]
    pool.close()


def is_bystander(pid):
    with open(f"/proc/{pid}/cmdline") as words:
        return words.read() != "\0".join(["sleep", "99", ""])
