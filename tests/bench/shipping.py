"""shipping.py [ROUNDS]: ships a project and a conda environment to 8 hosts, beside tar and rsync. bench.py calls show.

It needs a testbed with sshd on 8 hosts. Every contender logs in with ssh, and then starts the copy's Python on each host.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from cluster import CONDA, ENV, MUSTER, STATE, on  # noqa: E402

WORK = STATE / "bench-shipping"
PYTHON = CONDA / "python3.13"
HOSTS = [f"n{number}" for number in range(1, 9)]
TARGET = 0.5
NO_LAUNCH = "rsync alone, which starts nothing"

RUN = "'cd /tmp/peer/project && ../python3.13/bin/python main.py'"
SOURCES = f"-C {CONDA} python3.13 -C {WORK} project"
OURS = f"{MUSTER} --agent ssh -H {','.join(HOSTS)} --ship-dir project --ship-env"
CACHED = f"{OURS} --ship-cache /tmp/cache {PYTHON}/bin/python main.py"


def on_each(command):
    starts = "".join(f'({command.format(host=host)}) & pids="$pids $!"; ' for host in HOSTS)
    return f"pids=; {starts}for pid in $pids; do wait $pid; done"


TAR = on_each(f"tar cf - {SOURCES} | ssh {{host}} 'mkdir /tmp/peer && tar xf - -C /tmp/peer &&' {RUN}")
RSYNC = on_each(f"rsync -aH --delete {PYTHON} project {{host}}:/tmp/peer/ && ssh {{host}} {RUN}")
RSYNC_ALONE = on_each(f"rsync -aH --delete {PYTHON} project {{host}}:/tmp/peer/")


def seconds(command):
    began = time.perf_counter()
    subprocess.run(["sh", "-ec", command], cwd=WORK, env=ENV, stdin=subprocess.DEVNULL, check=True, timeout=600)
    return time.perf_counter() - began


def clear_hosts():
    for host in HOSTS:
        on(host, "rm -rf /tmp/peer /tmp/cache")


def edit():
    with open(WORK / "project/main.py", "a") as file:
        file.write("pass\n")


def show_row(name, contenders, prepare, rounds):
    times = {who: [] for who in contenders}
    for _ in range(rounds):
        for who, command in contenders.items():
            prepare()
            times[who].append(seconds(command))
    medians = {who: statistics.median(taken) for who, taken in times.items()}
    ours = medians.pop("muster")
    print(f"{name}: muster {ours:.2f} s")
    for who, taken in medians.items():
        verdict = "" if who == NO_LAUNCH else f", target {TARGET}: {'met' if ours <= TARGET * taken else 'MISSED'}"
        print(f"    {who} {taken:.2f} s, ratio {ours / taken:.2f}{verdict}")


def show(rounds):
    (WORK / "project").mkdir(parents=True)
    edit()
    files = [path.lstat().st_size for path in PYTHON.rglob("*") if not path.is_dir()]
    what = f"shipping {len(files)} files of {sum(files) / 1e6:.0f} MB to 8 hosts"
    show_row(f"{what}, first launch", {"tar | ssh tar": TAR, "muster": f"{OURS} {PYTHON}/bin/python main.py"}, clear_hosts, rounds)
    seconds(RSYNC)
    seconds(CACHED)
    show_row(f"{what}, after a one-line edit", {"rsync, then ssh": RSYNC, NO_LAUNCH: RSYNC_ALONE, "muster": CACHED}, edit, rounds)
    clear_hosts()


if __name__ == "__main__":
    show(int(sys.argv[1]) if sys.argv[1:] else 3)
