"""What muster sets for the libraries gives way to the user's and the site's own settings."""

import os

import pytest

from cluster import MUSTER, mpi, run


def value_in_rank(name, **env):
    """On a crowded host. The MPI program is named so that muster finds it, and is not run."""
    line = ["taskset", "-c", min(os.sched_getaffinity(0)), MUSTER, "-n", 2, "sh", "-c", f"echo ${{{name}-unset}}", mpi("openmpi4")]
    return run(*line, env=env).ok().lines[0]


@pytest.mark.parametrize("name", ["OMPI_MCA_topo", "OMPI_MCA_mpi_yield_when_idle", "OMPI_MCA_btl_vader_backing_directory",
                                  "OMPI_MCA_btl_sm_backing_directory", "OMPI_MCA_shmem", "UCX_POSIX_DIR"])
def test_a_variable_or_a_file_beats_the_guess(name, tmp_path):
    site = {"OPAL_SYSCONFDIR": tmp_path, "UCX_CONFIG_DIR": tmp_path}
    (tmp_path / "openmpi-mca-params.conf").write_text("pmix_base_async_modex = 1\n")
    assert value_in_rank(name, **site) != "unset"
    assert value_in_rank(name, **site, **{name: "mine"}) == "mine"
    with open(tmp_path / ("ucx.conf" if "UCX" in name else "openmpi-mca-params.conf"), "a") as file:
        file.write(name.removeprefix("OMPI_MCA_") + " = ours\n")
    assert value_in_rank(name, **site) == "unset"


def test_a_priority_leaves_open_mpi_its_choice_of_shared_memory():
    assert value_in_rank("OMPI_MCA_shmem", OMPI_MCA_shmem_posix_priority=60) == "unset"


DIRECTORIES = ["I_MPI_SHM_FILE_PREFIX_4K", "UCX_POSIX_DIR", "OMPI_MCA_btl_vader_backing_directory",
               "OMPI_MCA_btl_sm_backing_directory"]


@pytest.mark.parametrize("name", ["I_MPI_PLATFORM", "I_MPI_SHM", *DIRECTORIES])
def test_a_muster_inside_a_rank_keeps_the_users_value(name):
    assert run(MUSTER, "-n", 1, MUSTER, "-n", 1, "printenv", name, env={name: "mine"}).ok().lines == ["mine"]


@pytest.mark.parametrize("name", DIRECTORIES)
def test_a_muster_inside_a_rank_has_its_own_shared_memory(name):
    outer, inner = run(MUSTER, "-n", 1, "sh", "-c", f"printenv {name}; {MUSTER} -n 1 printenv {name}").ok().lines
    assert outer != inner
