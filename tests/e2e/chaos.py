"""chaos.py COUNT [FIRST_SEED]: runs COUNT jobs with a random fault, and COUNT with none.

Each has a random tree, agent and set of features, or is a pool of such jobs. It must end in time, with the
right status and culprit, and leave nothing behind. Files, mounts and processes that only look like its own must stay as they are.
"""

import json
import random
import signal
import subprocess
import sys
import time

import cluster
from cluster import ACTOR, HOSTS, STATE, find, muster, script, signal_each, start
from odd_agents import AGENTS, KEYED
from pool_faults import pool_with_faults

WORK = STATE / "chaos"
FAULTS = ["exit", "crash", "kill daemon", "kill guard", "stop daemon", "interrupt", "kill launcher", "bad host",
          "survive", "spares", "elastic", "growth", "pool"]
BYSTANDERS = ["/tmp/muster.mounted/data", "/tmp/muster.0123456789ab.abcdef/ship", "/var/tmp/muster.log", "/tmp/ompi.n1.0/pid",
              "/dev/shm/muster.0123456789ab.abcdef/segment", "/dev/shm/Intel_MPI_Benchmarks.log", "/dev/shm/mpich_shar_tmpabcdef",
              "/dev/shm/ucx_shm_posix_1234abcd", "/dev/shm/vader_segment.n1.0.1.0"]


def draw(rng):
    hosts = rng.sample(HOSTS, rng.randint(1, 6))
    agent = rng.choice([name for name in AGENTS if name != "kills_what_is_left"] + ["plain"] * 4)
    ranks = [host for host in hosts for _ in range(rng.choice([1, 2, 3] * 8 + [17]))]  # 16 start together
    options = ["--agent", WORK / agent, "--fanout", rng.choice([1, 2, 3, 128]), "--grace", "0.1",
               "--report", WORK / "report", "-H", ",".join(ranks)]
    options += ["--key", WORK / "key"] if agent in KEYED else []
    options += rng.choice([[], [], ["-v"], ["--ship-file", ACTOR], ["--tag-output"]])
    return ranks, options


def healthy(rng):
    ranks, options = draw(rng)
    job = muster(*options, "sh", "-c", f"{ACTOR} pmi 50 3 && {ACTOR} lines 20 700").ok()
    assert len(job.lines) == 20 * len(ranks) and all(line.endswith(line[-1] * 699) for line in job.lines)


def rank_fails(rng, fault):
    ranks, options = draw(rng)
    rank, restarts, how = rng.randrange(len(ranks)), rng.choice([0, 0, 1]), "exit 3" if fault == "exit" else "kill -SEGV $$"
    moment = rng.choice(["", f"{ACTOR} pmi 8 1;", f"sleep {rng.random() / 50:.4f};"])
    job = muster(*options, "--restarts", restarts, "sh", "-c", f"[ $MUSTER_RESTART = 1 ] && exit; (setsid sleep 99 >&- 2>&- &);"
                 f"{moment} [ $RANK = {rank} ] && {how}; {ACTOR} pmi 8 1; exec sleep 99")
    cause = json.loads((WORK / "report").read_text())["attempts"][0]["cause"]
    assert (cause["rank"], cause["host"]) == (rank, ranks[rank]), job.err
    assert job.status == (0 if restarts else 3 if fault == "exit" else 139), job.err


def muster_is_struck(rng, fault):
    ranks, options = draw(rng)
    host = rng.choice(ranks)
    job = start(*options, *(["--host-timeout", "1"] if fault == "stop daemon" else []), "sh", "-c",
                f"{ACTOR} pmi 8 1; exec {ACTOR} wait")
    if "launcher" in fault or fault == "interrupt":
        time.sleep(rng.random() * 0.03)
        job.signal(signal.SIGINT if fault == "interrupt" else signal.SIGKILL).finish()
        assert job.status in ((130, -2) if fault == "interrupt" else (-9,)), job.err
        return
    # From the moment that its first rank runs; before that, a login may simply try again.
    cluster.wait_for(lambda: find("actor", host), "a rank")
    time.sleep(rng.random() * 0.005)
    victims = find("muster-guard" if fault == "kill guard" else "musterd", host)
    signal_each(victims, signal.SIGSTOP if fault == "stop daemon" else signal.SIGKILL)
    job.finish().fails(125, f"^lost {host}: ")


def kill_daemon(host):
    signal_each(find("musterd", host), signal.SIGKILL)


def kill_daemons(rng, hosts):
    """The second falls within the re-attachment or the restart that the first sets off."""
    for host in hosts:
        time.sleep(rng.random() * 0.01)
        kill_daemon(host)


def survivors_go_on(rng):
    """Each rank prints numbered lines between its fences, and goes on until the daemons are dead."""
    hosts = rng.sample(HOSTS[1:], rng.randint(3, 6))
    victims = rng.sample(hosts, rng.randint(1, 2))
    job = start("-H", ",".join(hosts), "--ppn", 2, "--fanout", rng.choice([1, 2, 3]), "--survive", "--grace", "0.1",
                ACTOR, "count", WORK / "done")
    job.expect(" 0\n", 2 * len(hosts))
    kill_daemons(rng, victims)
    job.expect("muster: lost ", len(victims), stream="stderr")
    (WORK / "done").touch()
    job.finish().ok()
    # One that died on its way back to the launcher is "lost HOST, which".
    assert sorted(line.split()[1].rstrip(":,") for line in job.said if line.startswith("lost ")) == sorted(victims), job.err
    for rank in range(2 * len(hosts)):
        words = [line.split()[1] for line in job.out.splitlines() if line.startswith(f"{rank} ")]
        assert hosts[rank // 2] in victims or words == [*map(str, range(len(words) - 1)), "end"], f"rank {rank} lost or repeated a line"


def job_restarts(rng, how):
    """A rank that finds its lock taken is running twice. For a growth, the last host refuses its first login."""
    hosts = rng.sample(HOSTS[1:], rng.randint(4, 6))
    script(WORK / "late", f'[ $1 = {hosts[-1]} ] && [ ! -e {WORK}/done ] && exit 255; exec rsh "$@"')
    options = {"spares": ["--spares", 2], "elastic": ["--nodes", f"{len(hosts) - 2}:{len(hosts)}"],
               "growth": ["--nodes", f"{len(hosts) - 3}:{len(hosts)}", "--agent", WORK / "late"]}[how]
    first = len(hosts) - {"spares": 2, "elastic": 0, "growth": 1}[how]
    rank = (f"exec 9>{WORK}/lock.$RANK; flock -n 9 || echo twice; [ -e {WORK}/done ] && exec {ACTOR} pmi 8 1; "
            f"echo ready $$; exec {ACTOR} fences 1000000000 0")
    job = start("-H", ",".join(hosts), "--ppn", 1, "--fanout", rng.choice([1, 2, 3]), "--restarts", 2, "--grace", "0.1", *options,
                "sh", "-c", rank)
    job.ready(first)
    (WORK / "done").touch()
    victims = rng.sample(hosts[:first], rng.randint(1, 2))
    kill_daemons(rng, victims)
    job.finish()
    assert "twice" not in job.out and any(f"muster: lost {host}" in job.err for host in victims), job.err
    # The second may die as the last attempt ends, when nothing is left to restart.
    assert job.status == 0 or (job.status == 125 and victims[1:] and job.said[-1].startswith(f"lost {victims[1]}")), job.err


def faulty(rng):
    fault = rng.choices(FAULTS, [10, 10, 10, 10, 1, 10, 10, 5, 10, 5, 5, 5, 5])[0]
    (WORK / "done").unlink(missing_ok=True)
    if fault == "survive":
        survivors_go_on(rng)
    elif fault == "pool":
        pool_with_faults(rng)
    elif fault in ("spares", "elastic", "growth"):
        job_restarts(rng, fault)
    elif fault in ("exit", "crash"):
        rank_fails(rng, fault)
    elif fault == "bad host":
        hosts = rng.sample(HOSTS, rng.randint(1, 6))
        hosts.insert(rng.randint(0, len(hosts)), "nowhere")
        muster("-H", ",".join(hosts), "--fanout", rng.randint(1, 4), "true").fails(125, "^cannot start on nowhere")
    else:
        muster_is_struck(rng, fault)


def place_bystanders():
    """Things on every host that look like a job's."""
    for host in HOSTS:
        cluster.on(host, "mkdir /tmp/muster.mounted; mount -t tmpfs x /tmp/muster.mounted")
        for path in BYSTANDERS:
            cluster.file_on(host, path).parent.mkdir(exist_ok=True)
            cluster.file_on(host, path).write_text(path)
    env = {"PMIX_NAMESPACE": "muster-0123456789abcdef@1", "PMI_RANK": "0", "MUSTER_RANK": "0"}
    return [subprocess.Popen([*cluster.enter(host), "/bin/sleep", "999999"], env={**cluster.ENV, **env}) for host in HOSTS]


def check_bystanders(sleepers):
    alive = cluster.processes()
    assert all(alive.get(sleeper.pid) == ("sleep", "S") for sleeper in sleepers), "a bystander was signalled"
    for host in HOSTS:
        assert all(cluster.file_on(host, path).read_text() == path for path in BYSTANDERS), f"a file changed on {host}"


def main(count, first=0):
    WORK.mkdir()
    muster("--keygen", WORK / "key").ok()
    for name, text in {**AGENTS, "plain": 'exec rsh "$@"'}.items():
        script(WORK / name, text)
    failed, sleepers = 0, place_bystanders()
    cluster.wait_for(lambda: all(cluster.processes()[each.pid] == ("sleep", "S") for each in sleepers), "the bystanders")
    for seed in range(first, first + count):
        for play in (faulty, healthy):
            before = cluster.belongings()
            try:
                play(random.Random(f"{play.__name__} {seed}"))
                left = cluster.leftovers(before)
                assert not left, f"left behind: {left}"
                check_bystanders(sleepers)
            except Exception as error:
                failed += 1
                print(f"{play.__name__} seed {seed}: {error!r}\n  {cluster.started[-1].args}", flush=True)
                for process in cluster.started:
                    process.kill()
                cluster.leftovers(before)
            cluster.started.clear()
        if seed % 200 == 199:
            print(f"up to seed {seed}: {failed} failed", flush=True)
    for sleeper in sleepers:
        sleeper.kill()
    print(f"chaos: {2 * count - failed} passed, {failed} failed")
    return failed != 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
