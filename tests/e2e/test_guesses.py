"""What muster sets for the libraries gives way to the user's and the site's own settings."""

import os

import pytest

from cluster import MUSTER, mpi, muster, run, script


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


def test_a_muster_inside_a_rank_makes_its_own_guesses():
    names = "OMP_NUM_THREADS OMPI_MCA_shmem OMPI_MCA_mpi_yield_when_idle UCX_NET_DEVICES".split()
    show = "echo " + " ".join(f"${{{name}-unset}}" for name in names)
    outer = ["taskset", "-c", min(os.sched_getaffinity(0)), MUSTER, "--net", "lo", "-n", 2, "sh", "-c"]
    job = run(*outer, f"{show}; {MUSTER} -n 1 sh -c '{show}'; OMP_NUM_THREADS=5 {MUSTER} -n 1 sh -c '{show}'", mpi("openmpi4"))
    assert sorted(set(job.ok().lines)) == ["1 mmap 1 lo", "5 unset unset unset", "unset unset unset unset"]
    assert muster("-n", 2, MUSTER, "-n", 1, "true").ok().err == ""


def test_files_beat_the_guesses_for_a_program_that_muster_cannot_see(tmp_path):
    (tmp_path / "openmpi-mca-params.conf").write_text("btl_vader_backing_directory = /fast\nompi_stream_buffering = 2\n")
    show = "echo ${OMPI_MCA_btl_vader_backing_directory-unset} ${OMPI_MCA_ess_base_stream_buffering-unset}"
    assert muster("-n", 1, "sh", "-c", show, env={"OPAL_SYSCONFDIR": tmp_path}).ok().out == "unset unset\n"


THREADS = ["sh", "-c", "echo ${OMP_NUM_THREADS-unset}"]


def share_of(ranks):
    """By default a job has a rank for each core."""
    return str(max(len(muster("echo").ok().lines) // ranks, 1))


def test_ranks_that_share_a_host_share_its_cores():
    assert muster("-H", "n1:2,n2", *THREADS).ok().lines == [share_of(2)] * 2 + ["unset"]
    assert muster("-H", "n1:8", *THREADS).ok().lines == [share_of(8)] * 8
    assert muster("-H", "n1:2", *THREADS, env={"OMP_NUM_THREADS": 7}).ok().lines == ["7"] * 2
    assert muster("-H", "n1:2", "--bind-to", "hwthread", *THREADS).ok().lines == ["unset"] * 2


def test_pooled_jobs_get_a_slots_share_of_the_cores():
    assert muster("-H", "n1:4", "--tasks", "-", data=THREADS[2].encode()).ok().lines == [share_of(4)]
    assert muster("-H", "n1:4", "--pool", MUSTER, "-n", 1, *THREADS).ok().lines == [share_of(4)]
    assert muster("-H", "n1:1", "--pool", MUSTER, "-n", 1, *THREADS).ok().lines == ["unset"]


def test_no_thread_count_is_guessed_as_mpirun_or_against_gromacs_option(tmp_path):
    (tmp_path / "mpirun").symlink_to(MUSTER)
    assert run(tmp_path / "mpirun", "-H", "n1:2", "-n", 2, *THREADS).ok().lines == ["unset"] * 2
    assert muster("-H", "n1:2", *THREADS, "gmx", "-ntomp", 2).ok().lines == ["unset"] * 2
    assert muster("-H", "n1:2", script(tmp_path / "run", f"{THREADS[2]}\n: gmx mdrun -ntomp 2")).ok().lines == ["unset"] * 2
