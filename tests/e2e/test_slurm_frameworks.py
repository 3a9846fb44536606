"""The recipes of docs/python.md, under tests/cluster/with-slurm."""

import os

import pytest

from cluster import run
from recipes import PROGRAMS, RESULTS, environment, recipe, remove_own_files, results
from slurm_jobs import SLURM

pytestmark = pytest.mark.slurm


@pytest.mark.skipif("WITH_SLURM_ROOT" in os.environ, reason="one version of Slurm is enough for these slow starters")
@pytest.mark.parametrize("framework", ["JAX", "Dask", "Ray"])
def test_the_recipe_in_an_allocation(framework):
    try:
        job = run("salloc", "-w", "n1,n2", "-N2", "sh", "-c", recipe(framework, ""), env={**SLURM, **environment(framework)},
                  cwd=PROGRAMS, patience=170).ok()
    finally:
        remove_own_files()
    assert results(job.out) == RESULTS[framework] and not job.said
