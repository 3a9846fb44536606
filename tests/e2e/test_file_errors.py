"""Files that cannot be reached, and files that a dead muster has left. tests/vms has these on real NFS and cgroups."""

import os
import signal

from cluster import ACTOR, file_on, find, muster, on, processes, signal_each, start, wait_for


def test_output_dir_that_cannot_be_made_gives_the_true_cause(mount):
    mount("head", "-t tmpfs -o ro none", "/mnt")
    muster("--output-dir", "/mnt/logs/today", "echo", "hello").fails(125, "/mnt/logs/today/.*: Read-only file system")


def kill_daemon_with_its_guard(job, host):
    """As when the kernel kills a whole cgroup: neither gets to clean up."""
    job.ready(1)
    # The daemon dies first. The guard's death would orphan its process group, and the kernel would then continue it.
    pids = find("musterd", host) + find("muster-guard", host)
    signal_each(pids, signal.SIGSTOP, signal.SIGKILL)
    job.finish()
    wait_for(lambda: not set(pids) & set(processes()), "the daemon's death")


def test_next_daemon_removes_only_what_a_dead_one_left():
    shm = file_on("n1", "/dev/shm")
    kill_daemon_with_its_guard(start("-H", "n1", "sh", "-c", f"touch $UCX_POSIX_DIR/segment; exec {ACTOR} wait"), "n1")
    dead, = os.listdir(shm)
    prefix = dead[:-6]
    unclaimed, with_results = "muster.0123456789abAAAAAA", f"{prefix}result"
    on("n1", f"cd /dev/shm; mkdir -p /tmp/{prefix}ondisk {unclaimed} {with_results}/ship; ln -s /tmp {prefix[:-2]}z_linked")
    bystanders = set(os.listdir(shm)) - {dead}

    living = start("-H", "n1", "sh", "-c", f"touch $UCX_POSIX_DIR/segment; exec {ACTOR} wait")
    living.ready(1)
    held = set(os.listdir(shm))
    assert dead not in held and bystanders < held and not os.listdir(file_on("n1", "/tmp"))
    assert not muster("-H", "n1", "true").ok().said
    assert set(os.listdir(shm)) == held
    living.signal(signal.SIGTERM).finish()
    on("n1", f"cd /dev/shm; rm -r {' '.join(bystanders)}")
