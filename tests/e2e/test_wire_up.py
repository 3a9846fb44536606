"""The requests of PMIx and PMI that a plain MPI program does not make."""

import pytest

from cluster import BUILD, CONDA, PYTHON, find, mpi, muster, private_bytes, start, wait_for

CLIENT = BUILD / "programs/pmix_client"
LIBPMIX5 = ["-x", f"LD_LIBRARY_PATH={CONDA}/openmpi5/lib"]
BY_PORT = ["-pmi-port"]
PMI_LIBRARIES = ["mpich4", *(pytest.param(name, marks=pytest.mark.slow) for name in ("mpich5", "mvapich", "intel"))]

each_libpmix = pytest.mark.parametrize("libpmix", [[], LIBPMIX5], ids=["libpmix 4", "libpmix 5"])


def answers(libpmix, scene, *keys):
    return [tuple(row.get(key) for key in keys) for row in muster("-H", "n1:2,n2,n3", *libpmix, CLIENT, scene).ok().fields("rank")]


@pytest.mark.slow
@each_libpmix
def test_what_an_mpich_built_for_pmix_asks_first(libpmix):
    assert answers(libpmix, "start", "coordinates", "map", "first", "second", "host0") == [
        ("none", "(vector,(0,1,2),(1,2,1))", "1", "2", "n1")] * 4


@pytest.mark.slow
def test_placement_too_irregular_for_a_node_map_is_refused():
    muster("-H", "n1:90,n2:90", "--map-by", "node", CLIENT, "start").fails(125, "too irregular", hint="--ppn")


@pytest.mark.slow
def test_hosts_of_all_ranks_are_known_after_a_fence():
    assert answers(LIBPMIX5, "start", "last_node") == [("2",)] * 4
    assert answers(LIBPMIX5, "resolve", "n1", "n2", "n3") == [("01", "2", "3")] * 4


@pytest.mark.slow
@each_libpmix
def test_get_and_lookup_time_out(libpmix):
    assert answers(libpmix, "timeouts", "get", "lookup", "again")[0] == ("timeout", "timeout", "late")


@pytest.mark.slow
@each_libpmix
def test_members_read_each_others_group_info(libpmix):
    assert answers(libpmix, "group", "next") == [("101",), ("102",), ("103",), ("100",)]


@pytest.mark.slow
@each_libpmix
def test_events_reach_their_range(libpmix):
    assert answers(libpmix, "events", "early", "host", "chosen")[1:] == [("1", "1", "0"), ("1", "0", "1"), ("1", "0", "0")]


@pytest.mark.slow
@each_libpmix
def test_queries_are_answered_or_refused(libpmix):
    assert answers(libpmix, "queries", "sets", "queues") == [("0", "refused")] * 4


@pytest.mark.slow
def test_logged_text_waits_for_a_reader_that_has_stopped():
    job = start("-H", "n1", *LIBPMIX5, CLIENT, "chatter")
    job.expect("1\n", stream="stderr")
    sizes = []
    wait_for(lambda: sizes.append(private_bytes(find("musterd", "n1"))) or len(sizes) == 100, "a second's samples")
    assert max(sizes) < 4_000_000 and job.process.poll() is None
    assert [int(line[-4:]) for line in job.finish().ok().err.splitlines()] == list(range(1000))


@pytest.mark.slow
def test_session_on_some_of_the_ranks():
    job = muster("-H", "n1:3,n2:2", "--mca", "pml", "ob1", mpi("openmpi5"), "session", "even")
    assert job.ok().lines == [f"rank={rank} size=3" for rank in range(3)]


@pytest.mark.parametrize("name", ["openmpi4", pytest.param("openmpi5", marks=pytest.mark.slow)])
def test_open_mpi_knows_each_programs_ranks(name):
    assert muster("-n", "1", mpi(name), "info", ":", "-n", "2", mpi(name), "info").ok().lines == ["1 2, from 0 1"] * 3


@pytest.mark.parametrize("name", ["openmpi4", *(pytest.param(name, marks=pytest.mark.slow) for name in ("openmpi3", "openmpi5"))])
def test_connect_to_another_job_fails_at_once(name, tmp_path):
    server = start("-H", "n1", mpi(name), "serve", tmp_path / "port")
    server.ready(1)
    muster("-H", "n2", mpi(name), "call", tmp_path / "port").fails(125, "rank 0 on n2 .* a port of another job", hint="muster --pool")
    server.signal(15).finish()


@pytest.mark.parametrize("name", PMI_LIBRARIES)
def test_port_serves_two_programs_behind_a_wrapper_that_closes_descriptors(name):
    wrapper = f"import subprocess; [subprocess.run(['{mpi(name)}'], check=True) for _ in range(2)]"
    job = muster("-H", "n1:2,n2", *BY_PORT, PYTHON, "-c", wrapper).ok()
    assert [row["shared"] for row in job.fields("rank")] == ["2", "2", "2", "2", "1", "1"]


def test_second_program_that_cannot_run_is_told_what_to_change():
    muster("-n", "2", "sh", "-c", f"{mpi('mpich4')}; {mpi('mpich4')}").fails(141, "141|SIGPIPE", hint="-pmi-port")


def test_abort_through_the_port():
    muster("-H", "n1:2,n2", *BY_PORT, mpi("mpich4"), "abort", "7").fails(7, "rank 2 on n2 called MPI_Abort with code 7")


@pytest.mark.parametrize("name", ["openmpi4", *(pytest.param(name, marks=pytest.mark.slow) for name in ("mpich5", "openmpi5"))])
def test_rank_runs_a_second_program(name):
    assert len(muster("-H", "n1:2,n2", "sh", "-ec", f"{mpi(name)}; {mpi(name)}").ok().fields("rank")) == 6
