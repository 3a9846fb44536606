"""NFS. n3 is the server, and n1 has it mounted. The server squashes root, and hangs when n3 is frozen."""

import re
import signal

import pytest

from cluster import ACTOR, muster, script, start, wait_for
from guests import muster_on, on, start_on, vm

STALL = "the file system gave no answer about {} within the --launch-timeout of {} s"


@pytest.fixture
def nfs(alter):
    """/mnt on n1. Anybody may write to /mnt/open, and only alice may enter /mnt/private."""
    on("n3", f"""[ ! -e /srv/nfs ] || exit 0
        mkdir /srv/nfs; mount -t tmpfs -o mode=755 nfs /srv/nfs; cd /srv/nfs
        mkdir -m 1777 open; mkdir -m 700 private; chown alice private; cp {ACTOR} open
        modprobe nfsd; mount -t nfsd nfsd /proc/fs/nfsd
        echo _rpc:*:101:65534::/:/bin/false >>/etc/passwd; mkdir /run/rpcbind; rpcbind
        exportfs -i -o rw,root_squash,no_subtree_check,fsid=1 '*:/srv/nfs'; rpc.mountd; rpc.nfsd --no-nfs-version 4 2""")
    alter("n1", "mount -t nfs -o vers=3,nolock,hard,noac n3:/srv/nfs /mnt", "umount -l /mnt")


@pytest.fixture
def hang_server(nfs, undo):
    undo(vm, "thaw", "n3")
    return lambda: vm("freeze", "n3")


def test_squashed_root_is_told_that_permission_is_denied(nfs):
    muster("-H", "n1", "--wdir", "/mnt/private", "true").fails(125, "^cannot enter /mnt/private on n1: Permission denied")
    muster_on("n1", "--report", "/mnt/report", "true").fails(125, "^cannot write the report /mnt/report: Permission denied")
    for login in "n1", "alice@n1":
        muster_on(login, "--output-dir", "/mnt/logs", "echo", "hello").fails(125, "/mnt/logs/.*: Permission denied")
    assert muster_on("alice@n1", "--wdir", "/mnt/private", "pwd").ok().out == "/mnt/private\n"


@pytest.mark.slow
def test_guard_removes_the_files_of_a_squashed_root(nfs):
    job = start("-H", "n1", "--tmpdir", "/mnt/open", "--ship", ACTOR, "wait")
    job.ready(1)
    assert on("n1", "stat -c %U /mnt/open/muster.*; kill -KILL $(pgrep -x musterd)") == "nobody\n"
    job.finish().fails(125, "^lost n1")
    wait_for(lambda: on("n1", "ls /mnt/open") == "actor\n", "the shipped files to go")


def test_launch_timeout_names_the_path_on_a_hung_mount(hang_server, shared):
    hangs_in_exec = script(shared / "script", "", interpreter="/mnt/open/sh")
    hang_server()
    cases = [(["--agent", hangs_in_exec, "-H", "n2"], "this host", hangs_in_exec),
             (["--pool", hangs_in_exec], "this host", hangs_in_exec),
             (["--wdir", "/mnt/work", "true"], "n1", "/mnt/work"),
             (["/mnt/open/actor"], "n1", "/mnt/open/actor"),
             (["-x", "PATH=/mnt/bin:/usr/bin", "true"], "n1", "/mnt/bin/true"),
             (["--report", "/mnt/open/report", "true"], "this host", "/mnt/open/report"),
             (["--hostfile", "/mnt/hosts"], "this host", "/mnt/hosts")]
    jobs = [start_on("n1", "--launch-timeout", 5, *args, "true") for args, _, _ in cases]
    for job, (_, host, path) in zip(jobs, cases):
        job.finish().fails(125, f"^on {host}, {STALL.format(re.escape(path), 5)}$")


def test_launcher_obeys_a_signal_while_its_report_hangs(hang_server, shared):
    rank = f"echo ready $$; until [ -e {shared}/finish ]; do sleep 0.1; done"
    job = start_on("alice@n1", "--report", "/mnt/private/report", "sh", "-c", rank, first="touch /mnt/private/report")
    job.ready(1)
    hang_server()
    (shared / "finish").touch()
    on("n1", "until grep -q rpc_wait /proc/$(pgrep -x muster)/task/*/wchan; do sleep 0.1; done; kill $(pgrep -x muster)")
    job.finish().fails(125, "^gave up writing the report /mnt/private/report")


@pytest.mark.parametrize("program", [ACTOR, pytest.param("/mnt/open/actor", marks=pytest.mark.slow)], ids=["data", "program too"])
def test_rank_that_is_blocked_on_a_hung_mount_is_named(program, hang_server, shared):
    """With the program on that mount, the daemon blocks too, when it looks for the names of rank 0's frames."""
    reads = f"echo ready $$; until [ -e {shared}/go ]; do sleep 0.1; done; exec cat /mnt/open/actor"
    job = start("-H", "n1:2", "sh", "-c", f"[ $RANK = 0 ] && exec {program} wait; {reads}")
    job.ready(2)
    hang_server()
    (shared / "go").touch()
    verdict = r"\nrank 1 on n1 is blocked in the kernel \(rpc_wait\w+\)" + (r" in \w*open" if program == ACTOR else "")
    wait_for(lambda: re.search(verdict, muster("--status", "--stacks").ok().out), "the verdict")
    vm("thaw", "n3")
    job.signal(signal.SIGTERM).finish()
