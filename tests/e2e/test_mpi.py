"""Every library, with no flag. docs/mpi-libraries.md lists the faults that are the libraries' own."""

import os
import signal

import pytest

from cluster import BUILD, MUSTER, PYTHON, STATE, find, mpi, muster, run, script, start
from launchers import can_spawn


def places(job):
    return [(row["host"], int(row["shared"])) for row in job.ok().fields("rank")]


def test_one_host(library):
    job = muster("-n", "3", mpi(library))
    assert places(job) == [("head", 3)] * 3 and not job.said


def test_uneven_hosts(library):
    assert places(muster("-H", "n1:3,n2,n3:2", mpi(library))) == [("n1", 3)] * 3 + [("n2", 1)] + [("n3", 2)] * 2


def test_deep_tree_with_ranks_dealt_in_turn(library):
    job = muster("-H", "n[1-4]:2", "-n", "5", "--map-by", "node", "--fanout", "1", mpi(library))
    assert places(job) == [("n1", 2), ("n2", 1), ("n3", 1), ("n4", 1), ("n1", 2)]


def test_several_programs_and_the_universe(library):
    job = muster("-H", "n1:2,n2:5", "-n", "1", mpi(library), ":", "-n", "2", mpi(library)).ok()
    assert [(row["app"], row["universe"]) for row in job.fields("rank")] == [("0", "7"), ("1", "7"), ("1", "7")]


def test_abort(library):
    job = muster("-H", "n1:2,n2", mpi(library), "abort", "7").fails(7, "rank 2 on n2 called MPI_Abort with code 7")
    assert "MPI_ABORT was invoked" in job.err or "openmpi" not in library


def test_crash(library):
    muster("-H", "n1:2,n2", mpi(library), "signal", "11").fails(139, "rank 2 on n2 was killed by SIGSEGV")


@pytest.mark.parametrize("victim", ["launcher", "musterd"])
def test_no_file_of_the_library_survives_sigkill(library, victim):
    job = start("-H", "n1:2,n2", mpi(library), "hang")
    job.ready(3)
    os.kill(job.pid if victim == "launcher" else find("musterd", "n1")[0], signal.SIGKILL)
    assert job.finish().status == (-9 if victim == "launcher" else 125)


@pytest.mark.parametrize("name, transport", [
    ("openmpi4", "vader"), pytest.param("openmpi3", "vader", marks=pytest.mark.slow),
    pytest.param("openmpi5", "sm", marks=pytest.mark.slow)])
def test_open_mpi_ranks_of_one_host_share_memory(name, transport):
    assert places(muster("-n", "3", "--mca", "pml", "ob1", "--mca", "btl", f"self,{transport}", mpi(name))) == [("head", 3)] * 3


def test_spawn_fills_free_slots(library):
    can_spawn(library)
    job = muster("-H", "n1:3,n2,n3", "-n", "2", "--fanout", "1", mpi(library), "spawn", mpi(library)).ok()
    assert [(row["host"], row["app"], row["size"], row["words"]) for row in job.fields("child")] == [
        ("n1", "0", "3", "3"), ("n2", "1", "3", "9"), ("n3", "1", "3", "9")]


def test_spawn_honours_host_and_wdir(library):
    can_spawn(library)
    job = muster("-H", "n1:4,n2:4", "-n", "1", mpi(library), "spawn", mpi(library), "host", "n2", "wdir", STATE).ok()
    assert [(row["host"], row["cwd"]) for row in job.fields("child")] == [("n2", str(STATE))] * 3


def test_spawn_that_fails_says_why(library):
    can_spawn(library)
    muster("-H", "n1", mpi(library), "spawn", "/no/such").fails(127, "cannot run /no/such on n1")
    muster("-H", "n1", mpi(library), "spawn", mpi(library), "host", "n7").fails(
        125, "rank 0 on n1 cannot spawn: n7 is not one of the job's hosts")


def test_publish_lookup_connect_accept(library):
    can_spawn(library)
    short_addresses = ["-x", "UCX_TLS=tcp,self", "-x", "UCX_NET_DEVICES=eth0"]  # or MPICH's port name overflows
    assert len(muster("-H", "n1,n2:2", *short_addresses, mpi(library), "rendezvous").ok().fields("met")) == 3


def test_wrapper_that_clears_the_environment_draws_a_warning(library, tmp_path):
    litter = f"TMPDIR={tmp_path} OMPI_MCA_btl_sm_backing_directory={tmp_path}"  # of a library on its own
    wrapper = script(tmp_path / "wrapper", f"exec env -i PATH=$PATH HOME=$HOME {litter} {mpi(library)} chatter 1")
    job = muster("-H", "n1,n2", wrapper)
    assert "never reached muster; a wrapper around it must keep" in job.err, job.err
    assert job.status != 0 or "ran alone" in job.said[0]


def test_wrapper_that_closes_the_descriptor_is_told_what_to_change():
    wrapper = f"import subprocess, sys; sys.exit(subprocess.run(['{mpi('mpich4')}']).returncode != 0)"
    muster("-H", "n1,n2", PYTHON, "-c", wrapper).fails(1, "exited with status 1", hint="pass_fds")


def test_data_is_fetched_from_its_owner_and_held_until_committed():
    late = f"[ $MUSTER_RANK = 2 ] && sleep 1; exec {mpi('openmpi4')}"
    job = muster("-H", "n[1-3]", "--fanout", "1", "--mca", "pmix_base_async_modex", "1",
                 "--mca", "pmix_base_collect_data", "0", "sh", "-c", late)
    assert places(job) == [("n1", 1), ("n2", 1), ("n3", 1)]


def test_crowded_host_tells_libraries_to_yield():
    show = ["sh", "-c", "echo ${OMPI_MCA_mpi_yield_when_idle:-unset}"]
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0)), MUSTER]
    assert run(*one_cpu, "-n", "1", *show).ok().lines == ["unset"]
    assert run(*one_cpu, "-n", "2", *show).ok().lines == ["1", "1"]
    assert run(*one_cpu, "-n", "2", *show, env={"OMPI_MCA_mpi_yield_when_idle": 0}).ok().lines == ["0", "0"]


@pytest.mark.parametrize("outer", [["mpiexec.hydra"], ["mpirun.openmpi", "--allow-run-as-root"]])
@pytest.mark.parametrize("inner", ["mpich4", "openmpi4"])
def test_inside_another_launchers_job(outer, inner):
    assert places(run(*outer, "-n", "1", MUSTER, "-H", "head,n1", mpi(inner))) == [("head", 1), ("n1", 1)]


def test_pmi2_with_slurms_client():
    client = BUILD / "programs/pmi2_client"
    mapping = "(vector,(0,1,2),(1,2,1))"
    assert muster("-H", "n1:2,n2,n3", "--fanout", "1", client).ok().lines == [
        f"{rank}/4 first={first} {mapping}" for rank, first in enumerate([0, 0, 2, 3])]
    muster("-H", "n1,n2", client, "no good").fails(1, "rank 1 on n2 called MPI_Abort with code 1: no good")


@pytest.mark.parametrize("program, hosts", [("fortran-mpich4", "n1:3"), ("fortran-openmpi4", "n1:2,n2")])
def test_fortran(program, hosts):
    assert muster("-H", hosts, mpi(program)).ok().lines == ["0 3", "1 3", "2 3"]


def test_mpi4py_and_its_futures(tmp_path):
    gather = "from mpi4py import MPI; print(MPI.COMM_WORLD.allgather(MPI.Get_processor_name()))"
    assert muster("-H", "n1,n2", PYTHON, "-c", gather).ok().lines == ["['n1', 'n2']"] * 2
    (tmp_path / "pool.py").write_text(
        "from mpi4py.futures import MPIPoolExecutor\n"
        "if __name__ == '__main__':\n"
        "    with MPIPoolExecutor() as pool:\n"
        "        print(sum(pool.map(abs, range(-9, 0))))\n")
    for request in (["-n", "1", "-H", "n1:2,n2"], ["-n", "1", "-usize", "3"], ["-n", "1", "-host", "localhost:3"]):
        job = muster("-v", *request, PYTHON, "-B", tmp_path / "pool.py").ok()
        assert job.out == "45\n" and "spawns world 1, of 2 ranks" in job.err
    assert muster("-H", "n1,n2:2", PYTHON, "-B", "-m", "mpi4py.futures", tmp_path / "pool.py").ok().out == "45\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openmpi5", "mpich5"])
def test_sessions(name):
    job = muster("-H", "n1:2,n2", "--mca", "pml", "ob1", mpi(name), "session").ok()
    assert job.lines == [f"rank={rank} size=3" for rank in range(3)]


@pytest.mark.slow
def test_spawn_by_pmi2():
    job = muster("-H", "n1:2,n2:2", "-n", "1", "-x", "MPIR_CVAR_PMI_VERSION=2", mpi("mvapich"), "spawn", mpi("mvapich"))
    assert [row["host"] for row in job.ok().fields("child")] == ["n1", "n2", "n2"]
