import os
import signal
import stat

import pytest

from cluster import ACTOR, MUSTER, Job, another_build, find, greetings, mpi, muster, on, run, wait_for
from joiners import join, statuses


@pytest.mark.parametrize("order", [["n1", "n2", "n3"], ["n3", "n2", "n1"]])
def test_hosts_join_in_any_order_and_are_numbered_by_name(order, key, library):
    jobs = {host: join(host, key, "--ppn", "2", mpi(library)) for host in order}
    assert [row["host"] for row in jobs["n1"].finish().ok().fields("rank")] == ["n1", "n1", "n2", "n2", "n3", "n3"]
    assert statuses([jobs["n2"], jobs["n3"]]) == [0, 0]


def test_each_host_runs_its_own_command_in_its_own_environment(key):
    jobs = [join(host, key, "--ppn", ppn, "sh", "-c", f"echo $MUSTER_RANK {host} $A", env={"A": host, **number})
            for host, ppn, number in [("n1", 1, {"SLURM_NODEID": 0}), ("n2", 1, {"JOB_COMPLETION_INDEX": 2}),
                                      ("n3", 2, {"MUSTER_NODE_RANK": 1})]]
    assert statuses(jobs) == [0] * 3 and jobs[0].lines == ["0 n1 n1", "1 n3 n3", "2 n3 n3", "3 n2 n2"]


def test_several_nodes_on_one_host(key):
    jobs = [join("n1", key, "--ppn", "1", ACTOR, "hello") for _ in range(3)]
    assert statuses(jobs) == [0] * 3 and sorted(sum((job.lines for job in jobs), [])) == greetings(["n1"] * 3)


@pytest.mark.parametrize("stale", ["", "10.77.9.9 n1\n"])
def test_name_that_resolves_late_or_to_an_old_address(stale, key, mount, tmp_path):
    (tmp_path / "hosts").write_text(stale)
    mount("n2", f"--bind {tmp_path}/hosts", "/etc/hosts")
    early = join("n2", key, "-v", "--ppn", "1", ACTOR, "hello", nodes=2).expect("not yet in", stream="stderr")
    lead = join("n1", key, "--ppn", "1", ACTOR, "hello", nodes=2)
    lead.expect("muster: waiting for 1 more host to join (here: n1)", stream="stderr")
    (tmp_path / "hosts").write_text("10.77.1.1 n1\n")
    assert statuses([lead, early]) == [0, 0] and lead.lines == greetings(["n1", "n2"])


def test_deadline_names_who_is_missing_on_every_host(key):
    waiting = join("n2", key, "--node-rank", "1", "true", nodes=4)
    lead = join("n1", key, "--node-rank", "0", "--launch-timeout", "3", "true", nodes=4)
    for job in (lead, waiting):
        assert job.finish().status == 125 and "after 3 s of waiting for nodes 2, 3 to join" in job.said[-1]
    join("n2", key, "--launch-timeout", "0.3", "true").finish().fails(125, "cannot join n1:7000 within 0.3 s: .*refused")


def test_every_host_exits_with_the_jobs_status(key):
    for job in [join(host, key, "--ppn", "1", ACTOR, "exit", "9") for host in ("n1", "n2", "n3")]:
        assert job.finish().status == 9 and "rank 2 on n3 exited with status 9" in job.said[-1]


@pytest.mark.parametrize("victim, number, status", [(0, 15, 143), (0, 9, 125), (2, 15, 125), (2, 9, 125)])
def test_stopping_any_host_ends_the_job_everywhere(victim, number, status, key):
    jobs = [join(host, key, "--ppn", "1", ACTOR, "wait") for host in ("n1", "n2", "n3")]
    jobs[0].ready(3)
    jobs[victim].signal(number)
    assert statuses(jobs) == [-9 if i == victim and number == 9 else status for i in range(3)]


def test_misfits_are_refused_and_the_job_is_not_disturbed(key, tmp_path):
    muster("--keygen", tmp_path / "other.key").ok()
    same = ["--job-id", "a", "--ppn", "1", ACTOR, "wait"]
    lead = join("n1", key, *same, nodes=2)
    join("n2", tmp_path / "other.key", *same, nodes=2).finish().fails(125, "likely cause is a different key")
    join("n2", key, *same, nodes=5).finish().fails(125, "n2 has --nodes 5, and node 0 has --nodes 2")
    join("n2", key, "--job-id", "b", "true", nodes=2).finish().fails(125, "--job-id 'b', and node 0 has 'a'")
    join("n2", key, *same, nodes=2, program=another_build(tmp_path)).finish().fails(
        125, r"\(build 000000000000\) cannot talk to muster .* \(build \w{12}\)")
    good = join("n2", key, *same, nodes=2)
    lead.ready(2)
    join("n3", key, *same, nodes=2).finish().fails(125, "the job has already started")
    assert statuses([lead.signal(signal.SIGTERM), good]) == [143, 143]


def test_second_joiner_of_a_number_replaces_the_first(key):
    hello = ["--ppn", "1", ACTOR, "hello"]
    lead, first = join("n1", key, "-v", *hello), join("n2", key, "--node-rank", "1", *hello)
    lead.expect("n2 has joined", stream="stderr")
    second = join("n4", key, "--node-rank", "1", *hello)
    first.finish().fails(125, "n4 has taken this host's place")
    assert statuses([join("n3", key, *hello), second, lead]) == [0] * 3 and lead.lines == greetings(["n1", "n4", "n3"])


def test_replaced_host_takes_its_old_place_on_a_restart(key):
    def node(host, number):
        return join(host, key, "--node-rank", number, "--ppn", "1", "--restarts", "1", "sh", "-c",
                    f"[ $MUSTER_RESTART = 1 ] && exec {ACTOR} hello; exec {ACTOR} wait")

    lead, doomed, survivor = node("n1", 0), node("n2", 1), node("n3", 2)
    lead.ready(3)
    assert doomed.signal(signal.SIGTERM).finish().status == 125
    assert statuses([node("n4", 1), survivor, lead]) == [0] * 3 and lead.lines[:3] == greetings(["n1", "n4", "n3"])


def test_keygen_makes_a_private_file_and_overwrites_nothing(key):
    before = key.read_text()
    muster("--keygen", key).fails(125, "File exists")
    assert key.read_text() == before and stat.S_IMODE(key.stat().st_mode) == 0o600


def test_key_may_be_a_variable_or_end_in_crlf(key, tmp_path):
    (tmp_path / "crlf").write_bytes(key.read_bytes().strip() + b"\r\n")
    show = ["--ppn", "1", "sh", "-c", "echo ${MUSTER_SECRET:-unset}"]
    other = Job(MUSTER, "--join", "n1:7000", "--nodes", "2", *show, host="n2", env={"MUSTER_SECRET": key.read_text()})
    assert join("n1", tmp_path / "crlf", *show, nodes=2).finish().ok().lines == ["unset"] * 2
    other.finish().ok()


@pytest.mark.parametrize("secret", ["hunter2", "correct horse battery staple is long", "0123456789abcdef" * 4,
                                    bytes(range(32)).hex()])
def test_weak_key_is_refused(secret):
    job = muster("--join", "n1:7000", "--nodes", "2", "true", env={"MUSTER_SECRET": secret})
    assert secret not in job.fails(125, "MUSTER_SECRET", hint="muster --keygen").err


def test_as_pid_1_it_reaps_orphans_and_heeds_sigterm():
    orphan = "(true &); until [ $(ps -e -o stat= | grep -c Z) = 0 ]; do :; done; echo ready $$; exec sleep 300"
    job = Job("unshare", "--pid", "--fork", "--mount-proc", MUSTER, "-n", "1", "sh", "-c", orphan)
    job.ready(1)
    os.kill(*wait_for(lambda: find("muster"), "the launcher"), signal.SIGTERM)
    job.finish().fails(143, "interrupted by SIGTERM")


def test_default_count_respects_the_cpu_set_and_the_quota(mount):
    assert run("taskset", "-c", min(os.sched_getaffinity(0)), MUSTER, "echo").ok().out == "\n"
    mount("n1", "-t tmpfs x", "/sys/fs/cgroup")
    on("n1", "mkdir /sys/fs/cgroup/cpu; cd /sys/fs/cgroup; echo 50000 100000 >cpu.max;"
       "echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us")
    show = ["--use-hwthread-cpus", "sh", "-c", "echo ${OMPI_MCA_mpi_yield_when_idle:-0}"]
    assert muster(*show, host="n1").ok().lines == ["0"]
    assert muster("-n", "2", *show, host="n1").ok().lines == ["1", "1"]


def test_joiner_that_is_killed_while_its_guard_starts_leaves_the_job(key):
    slow_guard = ["strace", "-D", "-f", "-o", "/dev/null", "-e", "trace=setsid", "-e", "inject=setsid:delay_enter=500000"]
    lead = join("n1", key, "--ppn", "1", ACTOR, "wait", nodes=2)
    doomed = join("n2", key, "--ppn", "1", ACTOR, "wait", nodes=2, before=slow_guard)
    wait_for(lambda: len(find("muster", "n2")) == 2 or find("muster-guard", "n2"), "the fork")
    doomed.signal(signal.SIGKILL).finish()
    lead.finish().fails(125, "lost n2")
