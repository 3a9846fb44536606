"""A world's end frees all that it held. TEST_WORLDS=50000 goes past the point where its number is used again."""

import os
import subprocess

from cluster import ACTOR, TIMELINE, find, private_bytes, start, wait_for

WORLDS = int(os.environ.get("TEST_WORLDS", 3000))
HOSTS = ["n1", "n2", "n3", "n4"]


def descriptors(pid):
    """But for those of threads, which are kept once needed: a writer has an eventfd, and a worker both ends of a pipe."""
    places = []
    for fd in os.listdir(f"/proc/{pid}/fd"):
        try:
            places.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
        except FileNotFoundError:
            pass
    whole_pipes = sum(place.startswith("pipe:") and places.count(place) == 2 for place in places) // 2
    return sum("eventfd" not in place for place in places) - 2 * min(whole_pipes, len(os.listdir(f"/proc/{pid}/task")))


def test_memory_and_descriptors_stay_flat_over_many_short_worlds(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    steps = [0, 1000] + [500] * ((WORLDS - 1000) // 500)
    job = start("-H", ",".join(f"{host}:2" for host in HOSTS), "--fanout", "2", "--oversubscribe", "-n", "1", ACTOR, "spawn", *steps,
                env={"ACTOR_FIFO": tmp_path / "fifo"}, stdin=subprocess.PIPE, stderr=open(tmp_path / "errors", "w"))
    job.ready(1)
    ours = {"launcher": job.pid, **{f"{name} on {host}": find(name, host)[0] for name in ("musterd", "muster-guard") for host in HOSTS}}
    idle, memory = {name: descriptors(pid) for name, pid in ours.items()}, []
    for done in range(2, len(steps) + 1):
        job.process.stdin.write(b"\n")
        job.ready(done)
        wait_for(lambda: all(descriptors(pid) <= idle[name] for name, pid in ours.items()), "the worlds' descriptors to close")
        memory.append({name: private_bytes([pid]) for name, pid in ours.items()})
    for name, pid in ours.items():
        threads = len(os.listdir(f"/proc/{pid}/task"))
        print(f"{name}: {idle[name]} descriptors, {threads} threads; kB after 1,000 worlds {memory[0][name] // 1000}, "
              f"at most {max(each[name] for each in memory) // 1000}, after {sum(steps):,} {memory[-1][name] // 1000}")
        assert memory[-1][name] < memory[0][name] + 150_000 and threads < 16
    job.finish(b"\n").ok()
    assert not TIMELINE.sub("", (tmp_path / "errors").read_text())
