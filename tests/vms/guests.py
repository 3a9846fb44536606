"""Drives the virtual machines that tests/cluster/vms makes. Jobs are those of tests/e2e/cluster.py."""

import shlex

import cluster
from cluster import MUSTER, STATE, Job, run

GUESTS = ["n1", "n2", "n3"]
# An emulated machine whose host is busy can take seconds to answer a ping.
HOST_TIMEOUT = 15

cluster.ENV.update(MUSTER_AGENT="ssh", MUSTER_LAUNCH_TIMEOUT="300")


def vm(action, host, *kind):
    run("vm", action, host, *kind).ok()


def is_on(host):
    return (STATE / "pid" / host).exists()


def shell(login, command):
    """Starts a shell command as [USER@]HOST."""
    return Job("ssh", login, f"set -e; {command}")


def on(logins, command):
    """Runs the command on each of these at once, and returns all that they print."""
    jobs = [shell(login, command) for login in logins.split()]
    return "".join(job.finish().ok().out for job in jobs)


def start_on(login, *args, first=":"):
    """Starts a launcher on a guest, after the shell command FIRST."""
    return shell(login, f"{first}; exec {shlex.join(map(str, [MUSTER, *args]))}")


def muster_on(login, *args, **how):
    return start_on(login, *args, **how).finish()


def leftovers(hosts):
    """muster's processes and temporary files, and the processes that tests run as ranks."""
    return on(hosts, "grep -shE '^(muster|actor|openmpi|mpich)' /proc/[0-9]*/comm || :; "
                     "ls -d /tmp/muster* /dev/shm/* 2>&- || :").split()


def add_soft_roce(hosts):
    """RDMA in software, over each guest's Ethernet."""
    on(hosts, "[ ! -e /sys/class/infiniband/rxe0 ] || exit 0; "
              "modprobe -a crc32_generic rdma_rxe rdma_ucm; rdma link add rxe0 type rxe netdev eth0")
