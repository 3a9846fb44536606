"""docs/examples/job.sbatch, as it is written."""

import shutil

import pytest

from cluster import BUILD, ENV, ROOT, run
from slurm_jobs import SLURM

pytestmark = pytest.mark.slurm


def test_example_script_runs_the_solver_with_a_spare(tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    run("mpicc.openmpi", "-o", "solver", "solver.c", cwd=tmp_path).ok()
    run("sbatch", "--wait", "-o", "out", "job.sbatch", "10", cwd=tmp_path, env={**SLURM, "PATH": f"{BUILD}:{ENV['PATH']}"}).ok()
    assert (tmp_path / "out").read_text() == "2 ranks start at step 0\nsaved step 10\npi is 3.14159265\n"
