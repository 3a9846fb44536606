"""These run under tests/cluster/with-slurm, on three nodes."""

import os
import shutil

import pytest

from cluster import ACTOR, CONDA, MUSTER, ROOT, find, greetings, mpi, run, wait_for
from test_compat import WRAPPED, WRAPPED_SHOWS

pytestmark = pytest.mark.slurm
SLURM = {"SLURM_CONF": os.environ.get("SLURM_CONF"), "MUSTER_AGENT": None}


def batch(tmp_path, request, command, **env):
    run("sbatch", "--wait", "-o", tmp_path / "out", *request.split(), "--wrap", command, env={**SLURM, **env}).ok()
    return (tmp_path / "out").read_text()


def test_hosts_and_uneven_counts_come_from_the_allocation_in_one_step(tmp_path):
    out = batch(tmp_path, "-N3 -n7", f"echo $SLURM_TASKS_PER_NODE; {MUSTER} -v {ACTOR} hello")
    assert out.startswith("4,2,1\n") and out.count("running srun") == 1 and "running ssh" not in out
    assert sorted(line for line in out.splitlines() if "/7 " in line) == greetings(["n1"] * 4 + ["n2"] * 2 + ["n3"])


@pytest.mark.parametrize("library", ["mpich5", "openmpi4", "openmpi5"])
def test_mpi_from_salloc_on_hosts_without_muster(library, uninstalled):
    uninstalled("n1 n2 n3")
    job = run("salloc", "-Q", "-N3", "--ntasks-per-node=2", MUSTER, mpi(library), env=SLURM)
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n1", "n2", "n2", "n3", "n3"]


def test_scancel_leaves_nothing(tmp_path):
    number = run("sbatch", "--parsable", "-N3", "-n5", "-o", tmp_path / "out", "--wrap",
                 f"{MUSTER} sh -c \"trap '' TERM; setsid sleep 300 & {mpi('openmpi4')} hang\"", env=SLURM).ok().out.strip()
    wait_for(lambda: (tmp_path / "out").exists() and (tmp_path / "out").read_text().count("ready") == 5, "the ranks")
    run("scancel", number, env=SLURM).ok()
    wait_for(lambda: not find("musterd"), "the daemons to end")


def test_rank_wrapper_under_srun():
    srun = ["srun", "-N2", "--ntasks-per-node=2", "env", "CUDA_VISIBLE_DEVICES=5,6", MUSTER]
    assert run(*srun, *WRAPPED, env=SLURM).ok().lines == WRAPPED_SHOWS
    assert set(run(*srun, "--as=rank", "sh", "-c", "echo $MASTER_ADDR", env=SLURM).ok().lines) == {"n1"}


def test_apptainer_example(tmp_path, key, mount):
    """Apptainer runs here only for an ordinary user, so a stand-in on PATH becomes one first."""
    shared = ROOT.parent / "apptainer"
    for name in ("image/bin", "image/etc", "image/tmp", "image/proc", "image/dev", "bin", "home", "conda"):
        (shared / name).mkdir(parents=True)
    for program in (MUSTER, ACTOR, "/bin/busybox"):
        shutil.copy(program, shared / "image/bin")
    (shared / "image/bin/sh").symlink_to("busybox")
    for file in (shared / "image/job.key", shared / "image/etc/hosts"):
        file.touch()
    shutil.copy(key, shared / "key")
    os.chown(shared / "key", 65534, 65534)
    os.chown(shared / "home", 65534, 65534)
    mount("n1 n2 n3", f"--bind {CONDA}/apptainer", f"{shared}/conda")
    (shared / "bin/apptainer").write_text(
        f"#!/bin/sh\nexec setpriv --reuid 65534 --regid 65534 --clear-groups env HOME={shared}/home "
        f'PATH={shared}/conda/bin:$PATH {shared}/conda/bin/apptainer -s "$@"\n')
    (shared / "bin/apptainer").chmod(0o755)
    out = batch(tmp_path, "-N3", f"PATH={shared}/bin:$PATH {ROOT}/docs/examples/apptainer.sh {shared}/image "
                f"{shared}/key --wdir / actor hello")
    assert sorted(line for line in out.splitlines() if "/6 " in line) == greetings(["n1", "n1", "n2", "n2", "n3", "n3"]), out
