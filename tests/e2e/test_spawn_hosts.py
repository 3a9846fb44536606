"""MPI_Comm_spawn with the info keys that name hosts which the job may not have yet."""

import pytest

from cluster import MUSTER, mpi, muster
from launchers import can_spawn


def spawn(library, *info, options=("-H", "n1"), **how):
    can_spawn(library)
    return muster(*options, mpi(library), "spawn", mpi(library), *info, **how)


def hosts_of_children(job):
    return [row["host"] for row in job.ok().fields("child")]


@pytest.mark.parametrize("name, value", [("add-host", "n2:2,n3"), ("add-hostfile", "hosts"), ("hostfile", "hosts")])
def test_the_tree_grows(name, value, library, tmp_path):
    (tmp_path / "hosts").write_bytes(b"\xef\xbb\xbfn2 slots=2\r\n\r\nn3\r\n")
    assert hosts_of_children(spawn(library, name, value, cwd=tmp_path)) == ["n2", "n2", "n3"]


def test_hostfile_chooses_among_hosts_that_the_job_has(library, tmp_path):
    (tmp_path / "hosts").write_text("n3:3\n")
    assert hosts_of_children(spawn(library, "hostfile", tmp_path / "hosts", options=("-H", "n1:4,n2:4,n3:4", "-n", 1))) == ["n3"] * 3


def test_new_hosts_get_the_shipped_files_on_a_tree_with_levels(tmp_path):
    (tmp_path / "data").touch()
    child = tmp_path / "child"
    child.write_text(f'#!/bin/sh\ntest -e $MUSTER_SHIP_DIR/data && exec {mpi("openmpi4")} "$@"\n')
    child.chmod(0o755)
    job = muster("-H", "n1,n2", "--fanout", 1, "--restarts", 1, "--ship-file", tmp_path / "data", mpi("openmpi4"), "spawn", child,
                 "add-host", "n3:3")
    assert hosts_of_children(job) == ["n3"] * 3 and not job.said


def test_a_host_that_cannot_be_had_fails_the_job(library):
    spawn(library, "add-host", "n2,nonesuch").fails(125, "cannot start on nonesuch")
    spawn(library, "add-hostfile", "nonesuch").fails(125, "rank 0 on n1 cannot spawn: .*nonesuch: No such file")


def test_a_job_in_a_pool_gains_no_host():
    spawn("openmpi4", "add-host", "n2", options=("--pool", "-H", "n1,n2", MUSTER, "-n", 1)).fails(125, "in a pool or with --join")


def test_children_on_another_host_do_not_inherit_their_parents_shared_memory(library):
    job = spawn(library, "host", "n2", options=("-n", 1, "-H", "n1:1,n2:3"))
    assert hosts_of_children(job) == ["n2"] * 3 and "shmem" not in job.err and "shared memory" not in job.err
