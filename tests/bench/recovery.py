"""recovery.py [ROUNDS [WORD]]: muster beside torchrun, after a failure. It needs a testbed of 3 hosts. bench.py calls show_torch.

Both get one command line, and real Gloo ranks. The time is the launcher's own share: from the kill until the last new
rank has been started, before it loads Python. TORCH_BIN names a directory with another python3 and its torchrun.
"""

import os
import re
import signal
import statistics
import sys
from pathlib import Path
from time import time

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from cluster import MUSTER, ROOT, STATE, Job, find, muster, processes, script, signal_each, wait_for  # noqa: E402

WORK = STATE / "bench-torch"
BIN = Path(os.environ.get("TORCH_BIN", "/usr/bin"))
HOSTS = ["n1", "n2", "n3"]
LAUNCHERS = {"torchrun": [BIN / "torchrun"], "muster": [MUSTER, "--as=torchrun"]}
# Older versions look at their ranks every 5 s unless told, and newer ones this often.
OPTIONS = "--nnodes 2:3 --rdzv_backend c10d --rdzv_endpoint n1:29400 --max_restarts 3 --monitor_interval 0.1 --no_python"
# On Python 3.11, torchrun 1.13 fails on the default of these two. No rank has this number.
OPTIONS += f" --redirects 9:1 --tee 9:1 --log_dir {WORK}/logs"
LIMIT = 180  # seconds, for any one wait
TARGET = 0.1


def on_host(host):
    return {pid for name in {name for name, _ in processes().values()} for pid in find(name, host)}


def kill(pids):
    """They are stopped first, so that none has time to react to another's death."""
    signal_each(pids, signal.SIGSTOP, signal.SIGKILL)


def recovery(launcher, whole_host):
    """Milliseconds, or what went wrong."""
    before = {host: on_host(host) for host in HOSTS}
    log = WORK / "log"
    log.write_text("")
    size = len(HOSTS) - whole_host

    def new_starts():
        times = re.findall(rf"^start {size} (\S+)\n", log.read_text(), re.M)
        later = [float(when) for when in times if float(when) > killed]
        return len(later) >= size and later[:size]

    with open(log, "a") as out, open(WORK / "errors", "w") as err:
        jobs = [Job(*launcher, *OPTIONS.split(), WORK / "rank", host=host, env={"MUSTER_KEY": WORK / "key"}, stdout=out, stderr=err)
                for host in HOSTS]
    try:
        wait_for(lambda: log.read_text().count(f" size={len(HOSTS)} ") == len(HOSTS), "the first ranks", LIMIT)
        victims = on_host(HOSTS[-1]) - before[HOSTS[-1]]
        if not whole_host:
            victims &= set(map(int, re.findall(r"^ready (\d+)", log.read_text(), re.M)))
        killed = time()
        kill(victims)
        return (max(wait_for(new_starts, "the new ranks", LIMIT)) - killed) * 1000
    except AssertionError:
        return "hung"
    finally:
        while left := set().union(*(on_host(host) - before[host] for host in HOSTS)):
            kill(left)
        for job in jobs:
            job.process.wait()


def show_torch(rounds=3, word=""):
    WORK.mkdir(exist_ok=True)
    if not (WORK / "key").exists():
        muster("--keygen", WORK / "key").ok()
    script(WORK / "rank", f'echo "start $WORLD_SIZE $EPOCHREALTIME"; exec {BIN}/python3 {ROOT}/tests/programs/train.py', "/bin/bash")
    for name, whole_host in [("PyTorch, from a killed rank to the new ranks", False),
                             ("PyTorch, from a killed host to the new ranks", True)]:
        if word not in name:
            continue
        times = {who: [] for who in LAUNCHERS}
        for _ in range(rounds):
            for who, launcher in LAUNCHERS.items():
                times[who].append(recovery(launcher, whole_host))
        theirs, ours = ("hung" if "hung" in all_ else statistics.median(all_) for all_ in times.values())
        print(f"{name}: muster {ours if ours == 'hung' else f'{ours:.1f} ms'}")
        if "hung" in (ours, theirs):
            print(f"    torchrun    {times['torchrun']}", flush=True)
            continue
        verdict = "met" if ours / theirs <= TARGET else "MISSED"
        print(f"    torchrun    {theirs:8.1f} ms  ratio {ours / theirs:.3f}  (at most {TARGET}: {verdict})", flush=True)


if __name__ == "__main__":
    show_torch(*map(int, sys.argv[1:2]), *sys.argv[2:])
