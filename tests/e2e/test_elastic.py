"""--join with a range of sizes, and --join as a tree."""

import json
import os
import signal

import pytest

from attempts import CHECKPOINT, PLACE, attempt
from cluster import ACTOR, greetings, kill_host, muster, on, processes, wait_for
from joiners import join, statuses

SEVEN = [f"n{i}" for i in range(1, 8)]


def elastic(host, key, nodes, until, restarts=3):
    return join(host, key, "--ppn", "1", "--restarts", restarts, "sh", "-c", PLACE, until, nodes=nodes)


def test_a_job_grows_for_free_and_shrinks_for_a_restart(key):
    jobs = [elastic(host, key, "2:3", 1, restarts=1) for host in ("n1", "n2")]
    jobs[0].ready(2)
    jobs.append(elastic("n3", key, "2:3", 1, restarts=1))
    jobs[0].ready(5)
    jobs[1].signal(signal.SIGTERM)
    assert statuses(jobs) == [0, 125, 0] and jobs[1].said == ["this host has left the job, on SIGTERM"]
    assert attempt(jobs[0], 0) == ["0/2 n1", "0/3 n1", "1/2 n2", "1/3 n2", "2/3 n3"] and attempt(jobs[0], 1) == ["0/2 n1", "1/2 n3"]


def test_a_wait_counts_only_the_hosts_that_the_job_needs(key):
    lonely = join("n1", key, "--launch-timeout", 0.1, "true", nodes="2:8").finish()
    assert lonely.said == ["gave up after 0.1 s of waiting for 1 more host to join (here: n1)"]
    jobs = [elastic(host, key, "2:3", 9) for host in ("n1", "n2", "n3")]
    jobs[0].ready(3)
    for job in jobs[1:]:
        job.signal(signal.SIGKILL)
    jobs[0].expect("waiting for 1 more host to join\n", stream="stderr").signal(signal.SIGINT)
    assert statuses(jobs) == [130, -9, -9]


def test_a_surplus_joiner_waits_as_a_spare(key):
    jobs = [elastic(host, key, "2:2", 1) for host in ("n1", "n2")]
    jobs[0].ready(2)
    spares = [elastic(host, key, "2:2", 1).expect("waits as a spare", stream="stderr") for host in ("n3", "n4")]
    jobs[1].signal(signal.SIGKILL)
    assert statuses([*jobs, *spares]) == [0, -9, 0, 0] and attempt(jobs[0], 1) == ["0/2 n1", "1/2 n3"]


def test_a_spare_that_joined_relieves_a_host_that_is_blamed_again_and_again(key, tmp_path):
    line = ["--ppn", 1, "--restarts", 9, "--spares", 1, "sh", "-c",
            f"echo ready $$; until [ -e {tmp_path}/go ]; do sleep 0.01; done; {PLACE}; [ $MUSTER_HOSTNAME != n2 ]", 0]
    jobs = [join(host, key, *line, nodes=2) for host in ("n1", "n2")]
    jobs[0].ready(2)
    jobs.append(join("n3", key, *line, nodes=2).expect("waits as a spare", stream="stderr"))
    (tmp_path / "go").touch()
    assert statuses(jobs) == [0] * 3 and attempt(jobs[0], 3) == ["0/2 n1", "1/2 n3"]
    assert jobs[0].said[-1] == "n2 is set aside, having been blamed again and again; n3 takes its place"


def test_status_names_the_spares_that_joined_and_the_hosts_that_they_replaced(key):
    jobs = [elastic(host, key, "2:2", 9) for host in ("n1", "n2")]
    jobs[0].ready(2)
    jobs += [elastic(host, key, "2:2", 9).expect("waits as a spare", stream="stderr") for host in ("n3", "n4")]
    assert muster("--status", jobs[0].pid, host="n1").ok().out.endswith("hosts: n1, n2\nspares: n3, n4\n")
    jobs[1].signal(signal.SIGKILL)
    jobs[0].ready(4)
    status = json.loads(muster("--status", "--json", jobs[0].pid, host="n1").ok().out)
    assert (status["hosts"], status["spares"], status["earlier_attempts"][0]["hosts"]) == (["n1", "n3"], ["n4"], ["n1", "n2"])
    jobs[0].signal(signal.SIGINT)
    assert statuses(jobs) == [130, -9, 130, 130]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_others_wait_for_a_new_node_0_and_the_count_goes_on(number, key):
    jobs = [elastic(host, key, "3:3", 2) for host in ("n1", "n2", "n3")]
    os.kill(jobs[0].ready(3)[0], signal.SIGKILL)
    jobs[0].ready(6)
    jobs[0].signal(number).finish()
    jobs[0] = elastic("n1", key, "3:3", 2)
    assert statuses(jobs) == [0] * 3 and attempt(jobs[0], 2) == ["0/3 n1", "1/3 n2", "2/3 n3"]


@pytest.mark.parametrize("size", [2, 3])
def test_the_old_ranks_get_no_grace_in_which_a_new_node_0_could_start_others(size, key, tmp_path):
    rank = (f"[ $MUSTER_RESTART = 0 ] && trap 'touch {tmp_path}/saved' TERM; echo ready $$; "
            f"until [ -e {tmp_path}/go ]; do sleep 0.05; done")

    def start(host):
        return join(host, key, "--ppn", 1, "--restarts", 1, "--grace", 600, "sh", "-c", rank, nodes=f"{size}:{size}")

    jobs = [start(host) for host in SEVEN[:size]]
    old_ranks = set(jobs[0].ready(size))
    jobs.append(start("n4").expect("waits as a spare", stream="stderr"))
    jobs[0].signal(signal.SIGKILL).finish()
    wait_for(lambda: not old_ranks & set(processes()), "the old ranks to be killed")
    jobs[0] = start("n1")
    jobs[-1].expect("waits as a spare", 2, stream="stderr")  # or the job could be over before the spare calls again
    (tmp_path / "go").touch()
    assert set(statuses(jobs)) == {0} and not (tmp_path / "saved").exists()


def test_a_new_node_0_waits_for_a_stalled_host_that_may_still_run_old_ranks(key, tmp_path):
    rank = f"[ $MUSTER_RESTART = 0 ] || exec test -e {tmp_path}/thawed; echo ready $$; exec sleep 300"

    def start(host):
        return join(host, key, "--ppn", 1, "--restarts", 1, "--grace", 60, "sh", "-c", rank, nodes="3:3")

    jobs = [start(host) for host in ("n1", "n2", "n3")]
    jobs[0].ready(3)
    jobs.append(start("n4").expect("waits as a spare", stream="stderr"))
    jobs[1].signal(signal.SIGSTOP)
    jobs[0].signal(signal.SIGKILL).finish()
    jobs[0] = start("n1").expect("waiting for any further hosts", stream="stderr")
    (tmp_path / "thawed").touch()
    jobs[1].signal(signal.SIGCONT)
    assert set(statuses(jobs)) == {0}


def test_a_signal_to_any_joiner_reaches_every_rank(key):
    jobs = [join(host, key, "--ppn", "1", "sh", "-c", CHECKPOINT, "USR1") for host in ("n1", "n2", "n3")]
    jobs[0].ready(3)
    jobs[2].signal(signal.SIGUSR1)
    assert statuses(jobs) == [0] * 3 and jobs[0].lines.count("saved") == 3


def links_of_node_0():
    return len(on("n1", "ss -Htn state established").splitlines())


def test_joiners_form_a_tree_and_all_hear_the_verdict(key):
    jobs = [join(host, key, "--ppn", "1", "--fanout", "2", ACTOR, "wait", nodes=7) for host in SEVEN]
    pids = jobs[0].ready(7)
    assert links_of_node_0() == 2
    os.kill(pids[0], signal.SIGSEGV)
    assert statuses(jobs) == [139] * 7 and all("SIGSEGV" in job.said[-1] for job in jobs)


@pytest.mark.parametrize("rule", ["drop", "reject"])
def test_joiners_stay_with_node_0_where_no_other_port_is_open(rule, key, firewall):
    for host in SEVEN:
        firewall(host, f"tcp flags syn / syn,ack tcp dport != 7000 {rule}")
    jobs = [join(host, key, "--ppn", "1", "--fanout", "2", ACTOR, "hello", nodes=7) for host in SEVEN]
    assert statuses(jobs) == [0] * 7 and jobs[0].lines == greetings(SEVEN) and not jobs[0].said


def test_joiners_below_a_lost_one_go_on(key):
    jobs = [join(host, key, "--ppn", "1", "--fanout", "1", "--survive", "sh", "-c", CHECKPOINT, "USR1", nodes=4) for host in SEVEN[:4]]
    jobs[0].ready(4)
    kill_host("n2")
    jobs[0].expect("lost n2", stream="stderr")
    jobs[0].signal(signal.SIGUSR1)
    assert statuses(jobs) == [0, 125, 0, 0] and jobs[0].lines.count("saved") == 3
