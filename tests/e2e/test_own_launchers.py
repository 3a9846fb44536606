"""A library behaves under muster as under the launcher that comes with it."""

import re
import shutil

import pytest

from cluster import HOSTS, belongings, file_on, mpi, run, wait_for
from launchers import LIBRARIES, under_its_own, under_muster

pytestmark = pytest.mark.slow

VERBOSE = {"UCX_LOG_LEVEL": "info", "I_MPI_DEBUG": 5, "OMPI_MCA_pml_base_verbose": 10, "OMPI_MCA_coll_base_verbose": 10}
ANNOUNCEMENTS = re.compile(r"tag\([\w/ ]+\)|component \w+ selected|component available: \w+, priority: \d+(?=\n)"
                           r"|libfabric provider: \w+(?=\n)|tuning_[\w-]+\.dat")
# Settings for the library's own launcher, a path, one that Open MPI leaves uninitialised, two that name the CPU,
# and the list of shmem components to try: the one chosen shows in the settings that it brings.
UNRELATED = re.compile(r"(orte|ess|schizo|plm|pls|rmaps|routed|pmix|hwloc_base|mca_)|MPIR_CVAR_INTEL_PIN "
                       r"|.*_backing_directory|mpi_ft_verbose|MPIR_CVAR_USE_CPU_PLATFORM|MPIR_CVAR_SHM |shmem ")


@pytest.fixture(autouse=True)
def own_launchers_litter(nothing_left):
    """Open MPI's launchers leave session directories behind."""
    yield
    wait_for(lambda: not any(re.search(r" (orted|prted)$", item) for item in belongings()), "Open MPI's daemons to end")
    for host in HOSTS:
        for pattern in ("ompi.*", "prte*"):
            for directory in file_on(host, "/tmp").glob(pattern):
                shutil.rmtree(directory)


def choices(command, library, directory):
    """The path to each peer and the library's settings; and what it said that it chose."""
    directory.mkdir()
    job = run(*command, mpi(library), "choices", directory / "choices", env={**VERBOSE, "UCX_LOG_FILE": directory / "ucx.%h.%p"}).ok()
    settings = dict(line.partition(" ")[::2] for line in (directory / "choices").read_text().splitlines() if not UNRELATED.match(line))
    said = job.out + job.err + "".join(log.read_text() for log in directory.glob("ucx.*"))
    return settings, set(ANNOUNCEMENTS.findall(said))


@pytest.mark.parametrize("bound", [False, True], ids=["unbound", "bound"])
@pytest.mark.parametrize("hosts", [[], ["n1", "n2"]], ids=["one host", "two hosts"])
@pytest.mark.parametrize("name", LIBRARIES)
def test_same_transports_and_collectives(name, hosts, bound, tmp_path):
    settings, announced = choices(under_muster(hosts, 2, bound), name, tmp_path / "ours")
    assert (settings, announced) == choices(under_its_own(name, hosts, 2, bound), name, tmp_path / "theirs")
    assert [settings.get(f"peer{peer}") for peer in (1, 2)] == ["memory", "eth0" if hosts else None]
    assert "shmem_mmap_priority" in settings or "openmpi" not in name
    assert len(settings) > 200 and (announced or name == "mpich3")


def test_intel_mpi_takes_the_same_shared_memory_transport():
    """It does not name the transport, but those for different processors differ in size."""
    if "I_MPI_PLATFORM=" not in run(*under_muster([], 1, False), "env").ok().out:
        pytest.skip("needs a Xeon from Ice Lake on")
    ours, theirs = (re.findall(r"shm segment size \((\d+)", run(*command, mpi("intel"), env={"I_MPI_DEBUG": 120}).ok().out)
                    for command in (under_muster([], 2, True), under_its_own("intel", [], 2, True)))
    assert ours == theirs and ours


@pytest.mark.parametrize("name", ["openmpi3", "openmpi4", "openmpi5"])
@pytest.mark.parametrize("bound", [False, True], ids=["unbound", "bound"])
def test_same_split_by_socket_and_cache(name, bound):
    ours, theirs = (run(*command, mpi(name), "split").ok().fields("rank")
                    for command in (under_muster([], 2, bound), under_its_own(name, [], 2, bound)))
    if name == "openmpi3":  # its mpirun puts each bound rank alone, even on a host with one NUMA node
        ours, theirs = ([{**row, "numa": None} for row in rows] for rows in (ours, theirs))
    assert ours == theirs and len(ours) == 2


def test_same_reordering_of_a_graph():
    hosts = ["n1", "n2", "n3", "n4"]
    ours, theirs = (run(*command, mpi("openmpi5"), "graph").ok().fields("rank")
                    for command in (under_muster(hosts, 2, True), under_its_own("openmpi5", hosts, 2, True)))
    assert ours == theirs and any(row["rank"] != row["becomes"] for row in ours)


def test_open_mpis_ranks_share_one_search_of_the_hardware(tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", tmp_path / "trace"]
    assert len(run(*trace, *under_muster([], 8, False), mpi("openmpi5")).ok().fields("rank")) == 8
    searchers = {line.split()[0] for line in (tmp_path / "trace").read_text().splitlines() if "coherency_line_size" in line}
    assert len(searchers) == 1
