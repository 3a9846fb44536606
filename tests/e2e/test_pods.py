"""What a joined host does for Kubernetes: its own log, an answer for a probe, and the termination log."""

import json
import os
import signal

import pytest

from cluster import ACTOR, greetings, muster, on, start, wait_for
from joiners import join, statuses

OWN = ["--ppn", "1", "--local-output"]
HOSTS = ("n1", "n2")


def probes(host):
    return [muster("--status", *more, host=host).status for more in ([], ["--ready"])]


def test_each_host_shows_its_own_ranks_and_node_0_the_last_words(key):
    rank = "echo out; [ $RANK = 0 ] && exit; echo Error: no data >&2; exit 3"
    lead, other = [join(host, key, *OWN, "--keep-going", "--tag-output", "sh", "-c", rank, nodes=2) for host in HOSTS]
    assert other.finish().fails(3, "rank 1 on n2").out == "[1] out\n" and "[1] Error: no data\n" in other.err
    assert lead.finish().fails(3, "rank 1 on n2").out == "[0] out\n" and "    Error: no data\n" in lead.err


def test_each_host_writes_its_own_files(key, tmp_path):
    jobs = [join(host, key, *OWN, "-outfile-pattern", f"{tmp_path}/{host}/%r.%h", "hostname", nodes=2) for host in HOSTS]
    assert statuses(jobs) == [0, 0]
    assert {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.glob("n?/*")} == {"n1/0.n1": "n1\n", "n2/1.n2": "n2\n"}


def test_a_hosts_slow_reader_loses_nothing_and_holds_up_the_end(key):
    lead, other = [join(host, key, *OWN, ACTOR, "lines", 100000, 100, nodes=2) for host in HOSTS]
    lead.expect("\n", 100000)
    wait_for(lambda: probes("n2") == [0, 0], "the rank that is held up")
    assert len(other.finish().ok().lines) == 100000 and len(lead.finish().ok().lines) == 100000


@pytest.mark.parametrize("victim, status", [(0, 143), (1, 125)])
def test_a_hosts_paused_reader_does_not_outlast_sigterm(victim, status, key):
    unread, full = os.pipe2(os.O_NONBLOCK)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    rank = ["sh", "-c", "echo lost; echo ready $$ >&2; exec sleep 300"]
    jobs = [join("n1", key, *OWN, *rank, nodes=2), join("n2", key, *OWN, *rank, nodes=2, stdout=full)]
    jobs[1].expect("ready", stream="stderr")
    jobs[victim].signal(signal.SIGTERM)
    assert statuses(jobs) == [status] * 2
    os.close(unread), os.close(full)


def test_output_that_a_host_cannot_write_fails_the_job(key):
    with open("/dev/full", "w") as full:
        jobs = [join("n1", key, *OWN, "echo", nodes=2), join("n2", key, *OWN, "echo", nodes=2, stdout=full)]
    for job in jobs:
        job.finish().fails(125, "on n2, cannot write the job's output to stdout: No space")


def test_status_answers_on_every_host(key):
    assert probes("n2") == [125, 125]
    jobs = [join(host, key, "--ppn", "2", ACTOR, "wait") for host in HOSTS]
    for host in HOSTS:
        wait_for(lambda: probes(host) == [0, 1], "an answer")
    assert "waiting for a place in the job at n1:7000" in muster("--status", host="n2").out
    jobs.append(join("n3", key, "--ppn", "2", ACTOR, "wait"))
    jobs[0].ready(6)
    wait_for(lambda: probes("n1") == probes("n2") == [0, 0], "both to be ready")
    answer = json.loads(muster("--status", "--ready", "--json", host="n2").ok().out)
    assert (answer["phase"], answer["local_ranks"], answer["pid"]) == ("run", 2, jobs[1].pid)
    jobs[0].signal(signal.SIGTERM)
    assert statuses(jobs) == [143] * 3


def test_verdict_goes_to_each_termination_log_that_exists(key, tmp_path):
    for host in HOSTS:
        (tmp_path / host).write_text("stale " * 99)
    rank = (f"cd {tmp_path}; touch $RANK; [ $RANK = 1 ] || exec sleep 300; until [ -e 0 -a -e 2 ]; do sleep 0.01; done; "
            "echo Error: no data >&2; exit 3")
    jobs = [join(host, key, *OWN, "--termination-log", tmp_path / host, "sh", "-c", rank) for host in (*HOSTS, "n3")]
    assert statuses(jobs) == [3] * 3 and not (tmp_path / "n3").exists()
    verdict = "muster: rank 1 on n2 exited with status 3; ended the other 2 ranks\n"
    assert (tmp_path / "n2").read_text() == verdict and (tmp_path / "n1").read_text().endswith("    Error: no data\n" + verdict)


def test_termination_log_is_the_kubelets_in_a_pod_alone(mount):
    mount("n1", "-t tmpfs dev", "/dev")
    on("n1", "touch /dev/termination-log /dev/null")
    in_pod = {"KUBERNETES_SERVICE_HOST": "10.77.0.1"}
    for env, args, expected in [({}, ["false"], ""), (in_pod, ["true"], "muster: the job succeeded\n"),
                                (in_pod, ["--hostfile"], "muster: --hostfile needs FILE\n")]:
        muster("-n", "1", *args, host="n1", env=env)
        assert on("n1", "cat /dev/termination-log") == expected


def test_pods_of_a_jobset_whose_jobs_each_count_from_0(key):
    places = {"n1": (0, 0), "n4": (0, 1), "n2": (1, 0), "n3": (1, 1)}
    jobs = [join(host, key, "--ppn", "1", ACTOR, "hello", nodes=4, env={"JOB_GLOBAL_INDEX": job, "JOB_COMPLETION_INDEX": pod})
            for host, (job, pod) in places.items()]
    assert statuses(jobs) == [0] * 4 and jobs[0].lines == greetings(list(places))


def test_pods_of_a_leader_worker_set_need_only_a_port(key):
    order, group = ["n2", "n3", "n1"], {"LWS_LEADER_ADDRESS": "n2", "LWS_GROUP_SIZE": 3}
    jobs = [start("--join", "7000", "--key", key, "--ppn", "1", ACTOR, "hello", host=host, env={**group, "LWS_WORKER_INDEX": number})
            for number, host in enumerate(order)]
    assert statuses(jobs) == [0] * 3 and jobs[0].lines == greetings(order)
