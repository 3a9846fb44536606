"""--survive: the others go on when a rank or a host dies."""

import os
import re
import signal

import pytest

from cluster import ACTOR, PYTHON, find, kill_host, mpi, muster, script, start, wait_for


def latest_ranks(job, size, rounds):
    job.ready(size * rounds)
    return [(int(pid), host.decode()) for pid, host in re.findall(rb"ready (\d+) (\w+)", job.seen["stdout"])][-size:]


@pytest.mark.slow
@pytest.mark.parametrize("option", [["--survive"], ["--with-ft", "ulfm"]])
def test_open_mpi_repairs_the_loss_of_a_rank_a_leaf_and_an_inner_host(option):
    job = start(*option, "-H", "n[1-6]:2", "-n", "6", "--map-by", "node", "--fanout", "1", mpi("survivor-openmpi5"), "3")
    os.kill(next(pid for pid, host in latest_ranks(job, 6, 1) if host == "n4"), signal.SIGKILL)
    latest_ranks(job, 6, 2)
    kill_host("n6")
    latest_ranks(job, 6, 3)
    kill_host("n2")
    assert not {"n2", "n6"} & {host for _, host in latest_ranks(job, 6, 4)}
    assert job.finish().ok().lines.count("right") == 6
    assert re.findall(r"on n\d was killed by \w+|lost n\d", job.err) == ["on n4 was killed by SIGKILL", "lost n6", "lost n2"]


@pytest.mark.parametrize("victim", ["n1", "n3"])
def test_output_from_below_a_lost_daemon_is_whole(victim, tmp_path):
    count = script(tmp_path / "count", f"""import os, itertools
for i in itertools.count():
    print(os.environ["MUSTER_RANK"], i, flush=True)
    if i % 100 == 0 and os.path.exists("{tmp_path}/stop"):
        break
print(os.environ["MUSTER_RANK"], "end", i + 1)""", PYTHON)
    job = start("--survive", "-H", "n[1-5]", "--fanout", "1", count)
    for rank in range(5):
        job.expect(f"\n{rank} 500\n")
    kill_host(victim)
    (tmp_path / "stop").touch()
    rows = [line.split() for line in job.finish().ok().out.splitlines()]
    assert len(job.said) == 1 and f"lost {victim}" in job.said[0]
    for rank in {"0", "1", "2", "3", "4"} - {str(int(victim[1]) - 1)}:
        *numbers, last = [row[1:] for row in rows if row[0] == rank]
        assert last == ["end", str(len(numbers))] and numbers == [[str(i)] for i in range(len(numbers))]


@pytest.mark.parametrize("fanout", [1, 32])
def test_fences_go_on_without_the_dead(fanout, tmp_path):
    job = start("--survive", "-H", "n[1-4]:2", "--fanout", fanout, "sh", "-c",
                f'trap "" USR1; case $MUSTER_RANK in 2|3|5) exec {ACTOR} wait;; esac; exec {ACTOR} fences 20 0')
    pids = job.ready(3)
    os.kill(next(pid for pid in pids if pid in find("actor", "n3")), signal.SIGKILL)
    job.expect("rank 5 on n3 was killed by SIGKILL", stream="stderr")
    kill_host("n2")
    assert len(job.finish().ok().said) == 2


def test_every_host_hears_of_the_deaths_in_one_order(tmp_path):
    watch = script(tmp_path / "watch", """import os, signal, socket
signal.signal(signal.SIGUSR1, lambda *_: None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
pmi = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")
def ask(line):
    print(line, file=pmi, flush=True)
    return dict(word.split("=", 1) for word in pmi.readline().split())
ask("cmd=init pmi_version=1 pmi_subversion=1")
space = ask("cmd=get_my_kvsname")["kvsname"]
ask("cmd=barrier_in")
if int(os.environ["PMI_RANK"]) % 2:
    os.kill(os.getpid(), signal.SIGKILL)
dead = ""
while dead.count(",") < 5:
    signal.sigwait([signal.SIGUSR1])
    dead = ask(f"cmd=get kvsname={space} key=PMI_dead_processes")["value"]
print(dead)
ask("cmd=finalize")""", PYTHON)
    job = muster("--survive", "-H", "n[1-6]:2", "--fanout", "2", watch).ok()
    assert job.lines == job.lines[:1] * 6 and sorted(map(int, job.lines[0].split(","))) == [1, 3, 5, 7, 9, 11]


def test_a_survivor_that_fails_or_no_survivor_fails_the_job():
    job = muster("--survive", "-n", "2", "sh", "-c", "[ $MUSTER_RANK = 0 ] && kill -9 $$; exit 4")
    assert job.status == 4 and "rank 1 on head exited with status 4" in job.said[-1]
    assert muster("--survive", "-n", "2", "sh", "-c", "kill -9 $$").status == 137


def test_a_host_that_is_cut_off_ends_its_ranks_and_the_others_go_on(firewall, tmp_path):
    job = start("--survive", "--host-timeout", "1", "--grace", "0", "-H", "n[1-3]", "--fanout", "1", "sh", "-c",
                f"echo ready $$; until [ -e {tmp_path}/stop ]; do sleep 0.05; done; echo done $MUSTER_HOSTNAME")
    job.ready(3)
    firewall("n2", "drop")
    job.expect("lost n2", stream="stderr")
    wait_for(lambda: not find("musterd", "n2"), "n2 to give up")
    (tmp_path / "stop").touch()
    assert [line for line in job.finish().ok().lines if "done" in line] == ["done n1", "done n3"]


def test_a_daemon_that_is_told_to_stop_is_reported_once():
    job = start("--survive", "-H", "n1,n2", ACTOR, "wait")
    job.ready(2)
    os.kill(max(find("musterd", "n2")), signal.SIGTERM)
    wait_for(lambda: not find("musterd", "n2") and "1 rank died" in muster("--status").out, "n2 to leave")
    assert [line for line in job.signal(signal.SIGTERM).finish().said if "lost n2" in line] == [
        "lost n2: its musterd was told to stop, by SIGTERM"]
