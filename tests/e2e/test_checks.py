"""--check and --check-pairs: sick hosts are found, named and replaced."""

import json
import signal

import pytest

from cluster import ACTOR, MUSTER, PYTHON, ROOT, address, muster, run, script, start, wait_for
from joiners import join

EXAMPLES = ROOT / "docs/examples"
FAILS_ON_N2 = "[ $(hostname) != n2 ] || { echo 'fan has stopped'; exit 3; }"


def test_spare_replaces_a_sick_host(tmp_path):
    job = muster("-H", "n[1-4]", "--spares", "1", "--check", FAILS_ON_N2, "--report", tmp_path / "report", ACTOR, "hello").ok()
    message = "--check failed on n2: it exited with status 3"
    assert job.lines == ["0/3 n1", "1/3 n4", "2/3 n3"] and "    fan has stopped\n" in job.err
    assert job.said == [f"set aside a host: {message}", "n4 takes the place of n2"]
    report = json.loads((tmp_path / "report").read_text())
    assert report["set_aside"] == [{"host": "n2", "message": message, "last_words": "fan has stopped\n"}]


def test_elastic_job_goes_on_without_a_sick_host_and_status_says_so():
    job = start("-H", "n[1-3]", "--nodes", "2:3", "--restarts", "1", "--check", FAILS_ON_N2, ACTOR, "wait")
    job.ready(2)
    assert "set aside: --check failed on n2" in muster("--status", job.pid).ok().out
    assert "going on without n2" in job.signal(signal.SIGTERM).finish().said and "grows" not in job.err


@pytest.mark.parametrize("check, words", [(FAILS_ON_N2, "it exited with status 3"),
                                          ("[ $(hostname) != n2 ] || exec sleep 300", "it outlasted the --launch-timeout of 5 s")])
def test_job_with_no_host_to_spare_stops(check, words):
    job = muster("-H", "n1,n2", "--launch-timeout", "5", "--check", check, "hostname")
    assert (job.status, job.out, job.said[-1]) == (125, "", f"too few healthy hosts are left: --check failed on n2: {words}")


def test_sick_spare_is_not_used():
    job = muster("-H", "n1,n2,n3", "--spares", "2", "--check", "[ $(hostname) = n3 ]", "hostname").ok()
    assert job.out == "n3\n"


@pytest.mark.parametrize("hosts, sick", [(3, "n1"), (3, "n2"), (3, "n3"), (4, "n1 n3"), (7, "n4"), (8, "n3 n4")])
def test_pairs_find_exactly_the_sick_hosts(hosts, sick, tmp_path):
    check = f"echo >>{tmp_path}/$(hostname); case '{sick}' in *$(hostname)*) exit 1; esac; {ACTOR} pmi 8 1"
    job = muster("-H", f"n[1-{hosts}]", "--nodes", f"1:{hosts}", "--check-pairs", check, "hostname").ok()
    assert job.lines == [f"n{i}" for i in range(1, hosts + 1) if f"n{i}" not in sick]
    assert hosts < 5 or max(len(path.read_text()) for path in tmp_path.iterdir()) == 2  # rounds


def test_pair_check_that_fails_everywhere_blames_no_one_host():
    job = muster("-H", "n[1-4]", "--check-pairs", "no-such-program", "true")
    assert job.status == 125 and "failed on every pair, so muster cannot tell" in job.said[-1] and "no-such-program" in job.err


def test_host_that_joined_is_replaced_by_one_that_waits(key):
    jobs = [join(host, key, "--spares", "1", "--ppn", "1", "--check", FAILS_ON_N2, "hostname", nodes=2) for host in ("n1", "n2")]
    jobs[0].expect("set aside", stream="stderr")
    jobs.append(join("n3", key, "--spares", "1", "--ppn", "1", "hostname", nodes=2))
    assert [job.finish().status for job in jobs] == [0] * 3 and jobs[0].lines == ["n1", "n3"]


def test_torchrun_reads_the_check_from_its_variable():
    job = muster("--as=torchrun", "--no-python", "true", env={"MUSTER_CHECK": "echo bad; false"})
    assert job.status == 125 and "--check failed on head" in job.said[-1]


def test_status_says_that_checks_are_running(tmp_path):
    job = start("-H", "n1,n2", "--check", f"touch {tmp_path}/up; sleep 300", "true")
    wait_for((tmp_path / "up").exists, "the check")
    assert "waiting for the checks of 2 hosts" in muster("--status", job.pid).out
    job.signal(signal.SIGINT).finish().fails(130, "interrupted")


def test_doctor_runs_the_check():
    job = muster("--doctor", "-H", "n1,n2", "--check", FAILS_ON_N2).fails(125, "found 1 problem$")
    assert "PROBLEM check         --check failed on n2: it exited with status 3: fan has stopped" in job.out


def test_doctor_counts_the_problems_that_it_lists():
    assert muster("--doctor", "-H", "n1,n2", "no-such-program").fails(125, "found 1 problem$").out.count("PROBLEM") == 1


def test_doctor_judges_what_the_launch_would_do(alter):
    alter("head", f"cp {ACTOR} /tmp/only-here", "rm /tmp/only-here")
    agent = "prlimit --stack=8000000: rsh"
    job = run("prlimit", "--stack=77000000:", MUSTER, "--agent", agent, "--doctor", "--ship", "-H", "n1", "/tmp/only-here")
    assert "stack size    77000000" in job.ok().out


# As nvidia-smi's manual has it: a line for each GPU, and status 15 with the error on stdout once one has fallen off the bus.
@pytest.mark.parametrize("smi, words", [("echo 0; echo 2", "only 1 of 2 GPUs"), ("echo 0", "only 1 of 2 GPUs"),
                                        ("echo 'Unable to determine the device handle for GPU1'; exit 15", "Unable to determine")])
def test_gpu_example(smi, words, tmp_path):
    script(tmp_path / "nvidia-smi", f"if [ $(hostname) = n2 ]; then {smi}; else echo 0; echo '[N/A]'; fi")
    job = muster("-H", "n1,n2", "--nodes", "1:2", "--check", f"PATH={tmp_path}:$PATH {EXAMPLES}/check-gpus.sh 2", "hostname").ok()
    assert job.out == "n1\n" and words in job.err


def test_disk_example(mount):
    mount("n2", "-t tmpfs -o size=2m small", "/var/tmp")
    job = muster("-H", "n1,n2", "--nodes", "1:2", "--check", f"{EXAMPLES}/check-disk.sh /var/tmp 10", "hostname").ok()
    assert job.out == "n1\n" and "/var/tmp has only 2 MB free" in job.err


@pytest.mark.slow
def test_all_reduce_example_finds_a_host_that_only_the_launcher_can_reach(firewall, tmp_path):
    run("mpicc.openmpi", "-o", tmp_path / "all_reduce", EXAMPLES / "all_reduce.c").ok()
    firewall("n2", f"ip saddr != {address('head')} iifname != lo drop")
    job = muster("-H", "n[1-4]", "--spares", "1", "--launch-timeout", "15", "--check-pairs", tmp_path / "all_reduce", "hostname").ok()
    assert job.lines == ["n1", "n3", "n4"] and job.err.count("set aside") == 1


TRAIN = """
import os, socket, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
if socket.gethostname() == "n2":
    open(sys.argv[1], "w")
    raise RuntimeError("CUDA error: uncorrectable ECC error")
dist.all_reduce(total := torch.ones(1))
print(socket.gethostname(), os.environ["MUSTER_RESTART"], int(total))
"""


@pytest.mark.slow
def test_pytorch_job_leaves_a_sick_host_at_its_first_restart(tmp_path):
    check = f"[ $(hostname) != n2 ] || [ ! -e {tmp_path}/broken ]"
    job = muster("-H", "n[1-3]", "--spares", "1", "--restarts", "3", "--check", check, PYTHON, "-c", TRAIN, tmp_path / "broken")
    assert job.ok().lines == ["n1 1 2", "n3 1 2"]
