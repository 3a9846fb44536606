"""Starts the hosts of a job that forms with --join."""

from cluster import MUSTER, Job


def join(host, key, *args, nodes=3, program=MUSTER, before=(), **how):
    return Job(*before, program, "--join", "n1:7000", "--nodes", nodes, "--key", key, *args, host=host, **how)


def statuses(jobs):
    return [job.finish().status for job in jobs]
