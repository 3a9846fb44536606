"""pool_speed.py [ROUNDS [WORD]]: the rows for pools. It needs a testbed of 16 hosts. bench.py calls show_pools."""

import json
import os
import random
import select
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from cluster import BUILD, CONDA, ENV, MUSTER, STATE  # noqa: E402

WORK = STATE / "bench-pools"
NOTHING = BUILD / "programs/nothing"
CORES = len(os.sched_getaffinity(0))
TASKS = int(os.environ.get("BENCH_TASKS", 10000))


def seconds(*words, stdin=os.devnull, env=None, limit=1800):
    with open(stdin) as source:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, words)), stdin=source, env=ENV | (env or {}), cwd=WORK)
        with os.fdopen(os.pidfd_open(process.pid)) as ended:
            select.select([ended], [], [], limit)
        taken = time.perf_counter() - began
    process.kill()
    if process.wait():
        raise RuntimeError(f"{words[0]} {'hung' if taken > limit else 'failed'}")
    return taken


def medians(contenders, rounds):
    times = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def verdict(value, most):
    return f"(at most {most}: {'met' if value <= most else 'MISSED'})"


def empty_tasks(count):
    (WORK / f"empty{count}").write_text("true\n" * count)
    return WORK / f"empty{count}"


def show_empty_tasks(rounds):
    tasks = empty_tasks(TASKS)
    floor, local, remote = medians([lambda: seconds("xargs", "-P", CORES, "-n1", "sh", "-c", stdin=tasks),
                                    lambda: seconds(MUSTER, "--tasks", tasks, "--ppn", CORES),
                                    lambda: seconds(MUSTER, "--tasks", tasks, "-H", "n[1-16]")], rounds)
    parallel = seconds("parallel", "-j", CORES, stdin=tasks)
    print(f"{TASKS:,} empty tasks: xargs {floor:.2f} s, GNU parallel {parallel:.2f} s (ratio {parallel / floor:.2f}, one run)")
    for where, ours, most in ("one host", local, 0.9), ("16 hosts", remote, 2.5):
        print(f"    on {where}: muster {ours:.2f} s, {TASKS / ours:.0f} a second, ratio {ours / floor:.2f}  {verdict(ours / floor, most)}")


def time_submissions(count):
    """The seconds of each muster and each prun, taking turns. prun sometimes hangs, and its slots are then lost."""
    tools = CONDA / "openmpi5/bin"
    held = {"env": ENV, "cwd": WORK, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    as_root, pairs = ["--allow-run-as-root"], []
    with subprocess.Popen([MUSTER, "--pool", "-H", "n1:2,n2:2", "sh", "-c", "echo $MUSTER_POOL; cat"], **held) as pool, \
            subprocess.Popen([tools / "prte", *as_root, "--prtemca", "plm_ssh_agent", "rsh", "-H", "n1:2,n2:2"], **held) as prte:
        try:
            inside = {"MUSTER_POOL": pool.stdout.readline().strip()}
            assert "DVM ready" in prte.stdout.readline()
            prun = [tools / "prun", *as_root, "--pid", prte.pid, "--bind-to", "none", "--stdin", "none"]
            for _ in range(count):
                ours = seconds(MUSTER, "-n", 4, NOTHING, env=inside)
                try:
                    pairs.append((ours, seconds(*prun, "-n", 4, NOTHING, limit=5)))
                except RuntimeError as failure:
                    print(f"{failure} after {len(pairs)} runs")
                    break
        finally:
            subprocess.run(["timeout", "5", tools / "pterm", "--pid", str(prte.pid)], env=ENV, capture_output=True)
            prte.kill()
    return pairs


def show_submission(rounds):
    pairs = [pair for _ in range(rounds) for pair in time_submissions(10)]
    if not pairs:
        raise RuntimeError("prun never ran a job")
    ours, theirs = map(statistics.median, zip(*pairs))
    print(f"a submission of 4 ranks on 2 hosts: prun {theirs * 1000:.1f} ms, muster {ours * 1000:.1f} ms, "
          f"ratio {ours / theirs:.2f}  {verdict(ours / theirs, 0.15)}")


def show_idle_slots(_):
    """A slot is busy only for the second that a task asks for, so starting and ending count as idle."""
    rng = random.Random(1)
    sizes = [rng.randint(1, 8) for _ in range(300)]
    (WORK / "mixed").write_text("".join(f"-n {size} exec sleep 1\n" for size in sizes))
    (WORK / "log").unlink(missing_ok=True)
    seconds(MUSTER, "--tasks", "mixed", "--task-log", "log", "-H", "n[1-8]:8")
    records = [json.loads(line) for line in (WORK / "log").read_text().splitlines()]
    first, last = min(record["started"] for record in records), max(record["started"] for record in records)
    busy = sum(sizes[record["line"] - 1] * min(1, last - record["started"]) for record in records)
    idle = 100 * (1 - busy / (64 * (last - first)))
    print(f"tasks of 1 s and 1 to 8 ranks on 64 slots: {idle:.1f}% idle while work waited  {verdict(idle, 5)}")


def show_growth(_):
    """The memory is that of the largest process."""
    figures = []
    for count in TASKS, 10 * TASKS:
        taken = seconds("/usr/bin/time", "-f", "%M", "-o", "peak", MUSTER, "--tasks", empty_tasks(count), "--task-log", os.devnull)
        figures.append((taken, int((WORK / "peak").read_text()) / 1000))
    (few, few_mb), (many, many_mb) = figures
    print(f"ten times {TASKS:,} tasks: {many / few:.1f} times the time; {few_mb:.1f} MB, and then {many_mb:.1f} MB  {verdict(many_mb, 50)}")


def show_pools(rounds=3, word=""):
    WORK.mkdir(exist_ok=True)
    for show in show_empty_tasks, show_submission, show_idle_slots, show_growth:
        if word in show.__name__:
            try:
                show(int(rounds))
            except RuntimeError as error:
                print(f"{show.__name__}: {error}")
            sys.stdout.flush()


if __name__ == "__main__":
    show_pools(*sys.argv[1:])
