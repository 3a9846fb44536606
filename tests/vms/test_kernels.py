"""What only a real kernel shows: memory limits, Yama, NUMA nodes and another processor."""

import json
import re
import shutil
import signal

import pytest

from cluster import BUILD, mpi, muster, script, start
from guests import leftovers, muster_on, on, start_on, vm

CGROUP = "/sys/fs/cgroup/job"
EAT_MEMORY = "exec tail /dev/zero"


@pytest.fixture
def confined(alter, shared):
    """Options that put n1's daemon, and so its ranks, in a cgroup with 80 MiB."""
    alter("n1", f"echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir {CGROUP}; echo 80M >{CGROUP}/memory.max",
          f"until rmdir {CGROUP}; do sleep 0.1; done")
    return "-H", "n1", "--daemon-wrapper", script(shared / "confine", f'echo $$ >{CGROUP}/cgroup.procs; exec "$@"')


@pytest.mark.parametrize("death, answer, hint", [
    (EAT_MEMORY, "yes", "the kernel's out-of-memory killer did it"),
    ("kill -KILL $$", "no", "neither muster nor the kernel's out-of-memory killer sent it")], ids=["oom", "kill"])
def test_out_of_memory_kill_is_told_from_another_sigkill(confined, shared, death, answer, hint):
    job = muster(*confined, "--report", shared / "report", "sh", "-c", death)
    job.fails(137, "^rank 0 on n1 was killed by SIGKILL", hint)
    report = json.loads((shared / "report").read_text())
    assert report["cause"]["oom_killed"] == answer
    assert (60e6 < report["attempts"][0]["ranks"][0]["peak_memory_bytes"] < 100e6) == (answer == "yes")


def test_cgroup_that_is_killed_whole_does_not_starve_the_next_job(confined, alter):
    fill = "dd if=/dev/zero of=$UCX_POSIX_DIR/segment bs=1M count=49 status=none"
    held = f"{CGROUP}/held"
    alter("n1", f"echo 1 >{CGROUP}/memory.oom.group; mkdir {held}; echo 1 >{held}/cgroup.freeze",
          f"until rmdir {held}; do sleep 0.1; done")
    # The kernel kills the group's processes one by one. The daemon and its guard are frozen, so that neither cleans up in between.
    # SIGSTOP would not do: the kernel continues a stopped daemon when its guard dies.
    freeze_others = (f"for pid in $(pgrep -x 'musterd|muster-guard'); do echo $pid >{held}/cgroup.procs; done; "
                     f"until grep -q 'frozen 1' {held}/cgroup.events; do :; done")
    muster(*confined, "sh", "-c", f"{fill}; {freeze_others}; {EAT_MEMORY}").fails(125, "^lost n1")
    assert on("n1", "stat -c %s /dev/shm/muster.*/segment") == f"{49 << 20}\n"
    assert not muster(*confined, "sh", "-c", fill).ok().said
    assert not leftovers("n1")


@pytest.fixture
def yama(alter):
    """Only an ancestor may trace a process, as on Ubuntu."""
    alter("n1 n2", "echo 1 >/proc/sys/kernel/yama/ptrace_scope", "echo 0 >/proc/sys/kernel/yama/ptrace_scope")


@pytest.mark.slow
def test_ordinary_user_gets_stacks_under_yama(yama):
    job = start_on("alice@n1", "-H", "n1,n2", "--launch-timeout", 300, "timeout", 1000,
                   "bash", "-c", "echo ready $$; while :; do :; done")
    job.ready(2)
    status = muster_on("alice@n1", "--status", "--stacks").ok()
    assert "    execute_command" in status.out and "no stack" not in status.out, status.out
    on("n2", "echo 2 >/proc/sys/kernel/yama/ptrace_scope")
    assert "no stack: kernel.yama.ptrace_scope is 2" in muster_on("alice@n1", "--status", "--stacks").ok().out
    on("alice@n1", "kill $(pgrep -x muster)")
    job.finish().fails(143, "interrupted by SIGTERM")


@pytest.mark.slow
def test_ordinary_users_ranks_share_memory_under_yama(yama):
    job = muster("-H", "n1:2,n2", "--agent", "ssh -l alice", "--wdir", "/", mpi("openmpi4")).ok()
    assert [row["shared"] for row in job.fields("rank")] == ["2", "2", "1"] and not job.err


@pytest.fixture
def replace_n3(undo):
    """replace_n3(KIND) makes n3 that kind of machine for the test."""
    def replace(kind):
        vm("off", "n3")
        vm("on", "n3", kind)
        undo(vm, "off", "n3")
    return replace


@pytest.mark.slow
def test_ranks_and_their_memory_are_bound_to_numa_nodes(replace_n3):
    replace_n3("numa")
    # The stack's line of numa_maps has the policy, and the nodes on which its pages really are.
    show = ("echo $MUSTER_RANK $(sed -n 's/Cpus_allowed_list://p' /proc/self/status) "
            r"$(grep stack /proc/self/numa_maps | grep -Eo '(bind|interleave|prefer)[^ ]*|N[01]')")

    def placed(*options):
        job = muster("-H", "n3:2", *options, "sh", "-c", show).ok()
        assert not job.said
        return job.lines

    assert placed("--bind-to", "numa", "--map-by", "numa", "--mem-bind", "local") == ["0 0 bind:0 N0", "1 1 bind:1 N1"]
    assert placed("--bind-to", "core", "--mem-bind", "bind:1") == ["0 0 bind:1 N1", "1 1 bind:1 N1"]
    assert [line.split()[:3] for line in placed("--mem-bind", "interleave")] == [[rank, "0-1", "interleave:0-1"] for rank in "01"]


@pytest.mark.slow
def test_job_spans_x86_64_and_aarch64(replace_n3, shared):
    replace_n3("arm64")
    assert re.search("n3.*aarch64", muster("-H", "n3", "true").err), "muster cannot copy itself to another processor"

    shutil.copy(max((BUILD / "dist").glob("muster-*-aarch64"), key=lambda path: path.stat().st_mtime), shared / "muster")
    on("n3", f"cp {shared}/muster /usr/bin")
    barrier = "echo cmd=init pmi_version=1 >&3; read -r _ <&3; for c in barrier_in finalize; do echo cmd=$c >&3; read -r _ <&3; done"
    job = muster("-H", "n1,n3", "--wdir", "/", "sh", "-c", f"{barrier}; echo $MUSTER_RANK $(uname -m)").ok()
    assert job.lines == ["0 x86_64", "1 aarch64"] and not job.said
    muster("-H", "n3", "--wdir", "/", "sh", "-c", "kill -SEGV $$").fails(139, "^rank 0 on n3 was killed by SIGSEGV")

    job = start("-H", "n3:2", "--wdir", "/", "sh", "-c", "echo ready $$; [ $RANK = 0 ] && read -r _ <&3; while :; do :; done")
    job.ready(2)
    asleep, busy = (rank["stack"].split() for rank in json.loads(muster("--status", "--stacks", "--json").ok().out)["ranks"])
    job.signal(signal.SIGTERM).finish()
    assert asleep[0] == "read" and all(len(stack) > 5 and stack[-2] == "__libc_start_main" for stack in (asleep, busy)), (asleep, busy)
