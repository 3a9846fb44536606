"""These run under tests/cluster/with-gridengine, on three nodes with no sshd."""

import os

import pytest

from cluster import ENV, MUSTER, find, mpi, run, script, wait_for

pytestmark = pytest.mark.gridengine
GRID = {name: value for name, value in os.environ.items() if name.startswith("SGE_")}


def submit(tmp_path, commands, *options):
    (tmp_path / "mpirun").symlink_to(MUSTER)
    job = script(tmp_path / "job", f"PATH={tmp_path}:{ENV['PATH']}\n{commands}")
    return run("qsub", "-terse", "-cwd", "-pe", "mpi", "6", "-j", "y", "-o", tmp_path / "out", *options, job,
               env=GRID, patience=170).ok()


def output(tmp_path):
    return (tmp_path / "out").read_text()


@pytest.mark.parametrize("verbose", ["", "--mca plm_base_verbose 5"])
def test_story_4_twenty_times_out_of_twenty(verbose, tmp_path):
    submit(tmp_path, f"for i in $(seq 20); do mpirun {verbose} -np 3 --pernode hostname || exit; done", "-sync", "y")
    assert sorted(line for line in output(tmp_path).splitlines() if len(line) == 2) == sorted(["n1", "n2", "n3"] * 20)
    assert output(tmp_path).count("running qrsh -inherit") == (40 if verbose else 0)


def test_mpi_with_self_copy(tmp_path):
    submit(tmp_path, f"cp {MUSTER} /dev/shm; /dev/shm/muster -v {mpi('openmpi4')}; rm /dev/shm/muster", "-sync", "y")
    assert output(tmp_path).count(" size=6 ") == 6 and output(tmp_path).count("sending this muster") == 2


def test_qrsh_can_be_disabled(tmp_path):
    submit(tmp_path, "mpirun --mca plm_rsh_disable_qrsh 1 hostname; true", "-sync", "y")
    assert "ssh exited with status 255" in output(tmp_path)


def test_qdel_leaves_nothing(tmp_path):
    number = submit(tmp_path, f"mpirun sh -c 'setsid sleep 300 & exec {mpi('openmpi4')} hang'").out.strip()
    wait_for(lambda: (tmp_path / "out").exists() and output(tmp_path).count("ready") == 6, "the ranks")
    run("qdel", number, env=GRID).ok()
    wait_for(lambda: not find("musterd") and not find("sge_shepherd"), "the job to end")


def test_a_pool_has_the_whole_allocation(tmp_path):
    submit(tmp_path, "mpirun --pool sh -c 'mpirun hostname; mpirun --pernode hostname'", "-sync", "y")
    assert sorted(output(tmp_path).splitlines()) == sorted(["n1", "n2", "n3"] * 3)
