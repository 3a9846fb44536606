"""bench.py [ROUNDS [WORD]]: times the floor, the peers and muster in turn, and prints medians and ratios.

WORD picks the rows whose names hold it.
"""

import os
import select
import signal
import statistics
import subprocess
import sys
import time
from itertools import takewhile
from pathlib import Path

import pairs
import ping_pong
import pool_speed
import recovery
import shipping
import stacks

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from cluster import ACTOR, BUILD, CONDA, ENV, HOSTS, MUSTER, STATE, file_on, find, mpi, no_input, on, private_bytes, start  # noqa: E402

NOTHING, FLOOR = BUILD / "programs/nothing", BUILD / "programs/floor"
LIMIT = 60  # seconds, for any one run
WORK = STATE / "bench"
BUILDS = {"current": MUSTER, "release": CONDA.parent / "released-474f2e1/muster"}


def names(hosts, slots=None):
    return ",".join(f"n{i}:{slots}" if slots else f"n{i}" for i in range(1, hosts + 1))


def muster(hosts, each, program, agent="rsh"):
    return f"{MUSTER} --agent {agent} -H n[1-{hosts}]:{each} {program}" if hosts else f"{MUSTER} -n {each} {program}"


def hydra(hosts, each, program, agent="rsh"):
    where = f"-launcher {agent} -launcher-exec {STATE}/bin/rsh" if agent == "rsh" else "-launcher ssh"
    where = f"{where} -hosts {names(hosts)} -ppn {each}" if hosts else ""
    return f"{CONDA}/mpich5/bin/mpiexec.hydra {where} -n {max(hosts, 1) * each} {program}"


def open_mpi(launcher, hosts, each, program):
    where = f"--prtemca plm_ssh_agent rsh -H {names(hosts, each)} --bind-to none" if hosts else ""
    return f"{launcher} --allow-run-as-root {where} -n {max(hosts, 1) * each} {program}"


def floor(hosts, each, agent="rsh"):
    ranks = f"{FLOOR} {each} {NOTHING}" if each > 1 or not hosts else NOTHING
    return f"{FLOOR} -H {hosts} {agent} {ranks}" if hosts else ranks


def start_up(hosts, each, agent="rsh"):
    return {"floor": floor(hosts, each, agent), "Hydra": hydra(hosts, each, NOTHING, agent),
            "muster": muster(hosts, each, NOTHING, agent)}


def bare(hosts, each, agent="rsh"):
    return f"{BUILD}/programs/bare {hosts} {agent} {each} {NOTHING}"


def against_hydra(hosts, each, program):
    return {"Hydra": hydra(hosts, each, program), "muster": muster(hosts, each, program)}


def fences(hosts, each, count, size):
    return muster(hosts, each, f"{ACTOR} fences {count} {size}" if count else NOTHING)


def crowded(library, *off):
    line = f"taskset -c {min(os.sched_getaffinity(0))} {MUSTER} -n 2 {{}} {mpi(library)} chatter 200"
    return {"spinning": line.format(" ".join(f"-x {setting}" for setting in off)), "muster": line.format("")}


OMPI5 = CONDA / "openmpi5/bin/mpirun"
# A name, the contenders, and the most that muster may take of each.
ROWS = [
    ("1 local rank", {**start_up(0, 1), "Open MPI 4": open_mpi("mpirun.openmpi", 0, 1, NOTHING),
                      "Open MPI 5": open_mpi(OMPI5, 0, 1, NOTHING)}, {"Hydra": 0.2}),
    ("256 local ranks", start_up(0, 256), {"floor": 1.3}),
    ("256 hosts, 1 rank each", {**start_up(256, 1), "bare": bare(256, 1)}, {"floor": 2.4, "Hydra": 0.35}),
    ("64 hosts, 16 ranks each", {**start_up(64, 16), "bare": bare(64, 16)}, {"floor": 1.5}),
    ("128 hosts, logins of 200 ms", {**start_up(128, 1), "bare": bare(128, 1)}, {"floor": 1.6}),
    ("16 hosts over ssh", {**start_up(16, 1, "ssh"), "bare": bare(16, 1, "ssh")}, {"floor": 1.1}),
    ("PMI-1 exchange, 64 hosts of 16", {**against_hydra(64, 16, f"{ACTOR} pmi 200 64"),
                                        "floor": f"{FLOOR} -H 64 rsh {FLOOR} -P 16 {ACTOR} pmi 200 64"},
     {"floor": 1.15, "Hydra": 0.75}),
    ("512 MiB of output, 4 hosts of 4", against_hydra(4, 4, f"{ACTOR} lines 262144 128"), {"Hydra": 0.8}),
    ("MPICH 5, 4 hosts of 2", against_hydra(4, 2, f"{mpi('mpich5')} none"), {"Hydra": 1.0}),
    ("Open MPI 5, 4 hosts of 2", {"Open MPI 5": open_mpi(OMPI5, 4, 2, f"{mpi('openmpi5')} none"),
                                  "muster": muster(4, 2, f"{mpi('openmpi5')} none")}, {"Open MPI 5": 0.9}),
    ("self-copy to 64 hosts", {"installed": muster(64, 1, NOTHING),
                               "muster": muster(64, 1, NOTHING).replace(MUSTER, "/tmp/muster")}, {"installed": 1.8}),
    ("100 MB to 32 hosts", {"scp": f"{WORK}/scp", "muster": muster(32, 1, f"--ship-file {WORK}/big {NOTHING}", "ssh")},
     {"scp": 0.5}),
    ("crowded Open MPI 4", crowded("openmpi4", "OMPI_MCA_mpi_yield_when_idle=0"), {}),
    ("crowded MPICH 5", crowded("mpich5", "MPIR_CVAR_CH4_PROGRESS_THROTTLE=0"), {}),
    ("crowded Intel MPI", crowded("intel", "I_MPI_THREAD_YIELD=0"), {}),
]


def parse(command):
    """Its words, and an environment with its leading NAME=VALUE words. env(1) takes quadratic time to set many."""
    words = command.split()
    settings = list(takewhile(lambda word: "=" in word, words))
    return words[len(settings):], ENV | dict(setting.split("=", 1) for setting in settings)


def measure(command):
    """Milliseconds, or what went wrong. Output goes through a pipe, as it would to a log."""
    words, env = parse(command)
    reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    began = time.perf_counter()
    process = subprocess.Popen(words, env=env, stdin=no_input(words), stdout=reader.stdin, stderr=subprocess.DEVNULL)
    ended = os.pidfd_open(process.pid)
    in_time = select.select([ended], [], [], LIMIT)[0]
    taken = (time.perf_counter() - began) * 1000
    os.close(ended)
    process.kill()
    reader.kill()
    reader.communicate()
    for host in HOSTS[:33]:  # scp's copies, so that each run starts as the first did
        file_on(host, "/tmp/big").unlink(missing_ok=True)
    return "hung" if not in_time else "failed" if process.wait() else taken


def compare(contenders, rounds):
    times = {name: [] for name in contenders}
    began = time.monotonic()
    for done in range(20 * rounds):  # quick rows get more
        if done >= rounds and time.monotonic() - began > 2:
            break
        for name, command in contenders.items():
            if not any(isinstance(taken, str) for taken in times[name]):
                times[name].append(measure(command))
    return {name: all_[-1] if isinstance(all_[-1], str) else statistics.median(all_) for name, all_ in times.items()}


def show_row(name, medians, targets):
    ours = medians.pop("muster")
    print(f"{name}: muster {ours if isinstance(ours, str) else f'{ours:.1f} ms'}")
    for peer, theirs in medians.items():
        if isinstance(theirs, str) or isinstance(ours, str):
            print(f"    {peer:<11} {theirs}")
            continue
        verdict = f"  (at most {targets[peer]}: {'met' if ours / theirs <= targets[peer] else 'MISSED'})" if peer in targets else ""
        print(f"    {peer:<11} {theirs:8.1f} ms  ratio {ours / theirs:.2f}{verdict}", flush=True)


def show_against_release(command, rounds):
    """The two files lie in one file system, so that they are equally quick to start."""
    commands = [command.replace("/tmp/muster", f"/tmp/{name}/muster").replace(MUSTER, f"{WORK}/{name}/muster") for name in BUILDS]
    ratios = []
    for ours, released in pairs.run_pairs(measure, *commands, rounds):
        if isinstance(ours, str) or isinstance(released, str):
            print(f"    release     {released}, and muster {ours}")
            return
        ratios.append(ours / released)
    print(f"    release     ratio {pairs.describe(ratios)}, in {len(ratios)} pairs", flush=True)


def moments(command):
    """Milliseconds from the command's start to the last line that names each event."""
    words, env = parse(command)
    began = time.monotonic()
    out = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=LIMIT, check=True).stdout
    return {event: (when - began) * 1000 for event, when in sorted((line.split()[0], float(line.split()[1])) for line in out.splitlines())}


def show_init(rounds):
    program = f"{mpi('openmpi5')} initialized"
    contenders = {"Open MPI 5": open_mpi(OMPI5, 0, 32, f"--oversubscribe {program}"), "muster": muster(0, 32, program)}
    runs = [{name: moments(command)["initialized"] for name, command in contenders.items()} for _ in range(rounds)]
    show_row("Open MPI 5, 32 local ranks, up to the return of MPI_Init",
             {name: statistics.median(run[name] for run in runs) for name in contenders}, {"Open MPI 5": 0.9})


def show_restart(rounds):
    runs = [moments(muster(16, 1, f"--restarts 1 {ACTOR} restart", "ssh")) for _ in range(rounds)]
    show_row("16 hosts over ssh, from a rank's death to the last new rank",
             {"launch": statistics.median(run["started"] for run in runs),
              "muster": statistics.median(run["restarted"] - run["failed"] for run in runs)}, {"launch": 0.1})


def show_memory():
    for hosts, each, who, most in [(1, 1, "daemon", 1), (1, 256, "daemon", 8), (256, 1, "launcher", 16)]:
        job = start("-H", f"n[1-{hosts}]:{each}", ACTOR, "wait")
        job.ready(hosts * each)
        held = private_bytes([job.pid] if who == "launcher" else find("musterd") + find("muster-guard")) / 1e6
        job.signal(signal.SIGTERM).finish()
        print(f"memory of the {who}, {hosts} x {each}: {held:.2f} MB  (at most {most}: {'met' if held <= most else 'MISSED'})")


def show_growth(rounds):
    def environment(count):
        return "".join(f"V{i}={'x' * 100} " for i in range(count))

    for name, line in [("hosts", lambda k: muster(25 * k, 1, NOTHING)), ("ranks", lambda k: muster(4, 100 * k, NOTHING)),
                       ("output", lambda k: muster(4, 1, f"{ACTOR} lines {50000 * k} 128")),
                       ("environment", lambda k: environment(1000 * k) + muster(4, 4, NOTHING)),
                       ("-x options", lambda k: muster(4, 1, "".join(f"-x V{i}=x " for i in range(2000 * k)) + str(NOTHING))),
                       ("key-value data", lambda k: fences(16, 4, 20 * k, 1000))]:
        times = compare({k: line(k) for k in (1, 10)}, rounds)
        peaks = {k: peak_kilobytes(line(k)) for k in (1, 10)}
        print(f"ten times the {name}: {times[10] / times[1]:.1f} times the time, {peaks[10] / peaks[1]:.1f} times the memory")
    taken = measure(f"prlimit --nofile=1024: {muster(256, 16, f'{ACTOR} pmi 8 1')}")
    print(f"4,096 ranks on 256 hosts, with fences, under `ulimit -Sn 1024`: {taken if isinstance(taken, str) else f'{taken:.0f} ms'}")


def peak_kilobytes(command):
    """That of the largest process in the job."""
    words, env = parse(command)
    return int(subprocess.run(["/usr/bin/time", "-f", "%M", *words], env=env, stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True).stderr)


def show_predictions(rounds):
    """Each cost is the difference between two jobs on 100 hosts. Other jobs, in the same rounds, test it."""
    cores = len(os.sched_getaffinity(0))
    probes = [(100, 1, 0, 0), (100, 11, 0, 0), (100, 1, 1, 0), (100, 1, 101, 0), (100, 1, 20, 8), (100, 1, 20, 1008)]
    jobs = [(hosts, *rest) for rest in [(1, 0, 0), (16, 0, 0), (16, 1, 200)] for hosts in (16, 64, 256)]
    real = compare({job: fences(*job) for job in probes + jobs}, rounds)
    one, eleven, barrier, barriers, light, heavy = (real[job] * 1000 * cores / 100 for job in probes)  # µs a host
    rank = (eleven - one) / 10
    # A barrier is a rank's request and reply, and both ends of a message up and one down. Each host
    # receives 2 MB more in the heavy job, which the launcher sends.
    costs = {"login": one - rank, "rank": rank, "message": (barriers - barrier) / 100 / 6, "megabyte": (heavy - light) / 4}
    print("simulator's costs:", ", ".join(f"a {name} {cost:.0f} µs" for name, cost in costs.items()))
    for job in jobs:
        words = [str(round(number)) for number in (*job, cores, *costs.values())]
        predicted = float(subprocess.check_output([BUILD / "simulator", "predict", *words]))
        print(f"simulator, {job[0]} x {job[1]}{', with a fence' if job[2] else ''}: predicts {predicted:.0f} ms, "
              f"real {real[job]:.0f} ms, error {predicted / real[job] - 1:+.0%}")


def main(rounds="5", word=""):
    WORK.mkdir()
    (WORK / "big").write_bytes(os.urandom(100_000_000))
    (WORK / "scp").write_text(f"#!/bin/sh\nseq 32 | xargs -P 32 -I I scp -q {WORK}/big nI:/tmp/big\n")
    (WORK / "scp").chmod(0o755)
    on("head", f"cp {MUSTER} /tmp")
    for name, file in BUILDS.items():
        on("head", f"install -D {file} /tmp/{name}/muster && install -D {file} {WORK}/{name}/muster")
    for name, contenders, targets in ROWS:
        if word in name:
            (STATE / "delay").write_text("200" if "200 ms" in name else "0")
            show_row(name, compare(contenders, int(rounds)), targets)
            show_against_release(contenders["muster"], int(rounds))
    (STATE / "delay").write_text("0")
    for name, show in [("MPI_Init", show_init), ("restart", show_restart), ("ping-pong", ping_pong.show), ("pools", pool_speed.show_pools),
                       ("PyTorch", recovery.show_torch), ("memory", lambda _: show_memory()), ("growth", show_growth),
                       ("stacks", stacks.show), ("shipping", shipping.show), ("simulator", show_predictions)]:
        if word in name:
            try:
                show(int(rounds))
            except subprocess.SubprocessError as failure:
                print(f"{name}: {failure}")


if __name__ == "__main__":
    main(*sys.argv[1:])
