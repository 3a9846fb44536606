"""Called as mpirun, mpiexec or mpiexec.hydra, muster does as the launcher of the program's library would."""

import json
import os
import re
import shutil

import pytest

import saved_hosts
from cluster import CONDA, MUSTER, STATE, mpi, run, script

DIALECTS = {"mpich3": "hydra", "mpich4": "hydra", "mpich5": "hydra", "mvapich": "hydra", "intel": "intel",
            "openmpi3": "openmpi4", "openmpi4": "openmpi4", "openmpi5": "openmpi"}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """Two sockets of two NUMA nodes, each with eight cores. Core N has the CPUs N and N + 32."""
    root = saved_hosts.save(saved_hosts.HOSTS["chiplets-nps2"], tmp_path_factory.mktemp("host"))
    run("lstopo-no-graphics", root / "host.xml", env={"HWLOC_FSROOT": root, "HWLOC_COMPONENTS": "-x86"}).ok()
    return root


@pytest.fixture
def links(tmp_path):
    for name in ("muster", "mpirun", "mpiexec", "mpiexec.hydra"):
        (tmp_path / name).symlink_to(MUSTER)
    return tmp_path


@pytest.fixture
def dry_run(links, host):
    """Sets .dialect, .hosts to a letter for each rank, and .cpus to each rank's list."""
    def plan(line, **env):
        name, *words = line.replace("OMPI", mpi("openmpi4")).replace("MPICH", mpi("mpich4")).split()
        job = run(links / name, "--dry-run", "--json", "--topology", host, *words, cwd=links, env=env).ok()
        result = json.loads(job.out)
        job.dialect = {row["name"]: row["value"] for row in result["settings"]}.get("--dialect")
        ranks = {rank: each["name"][0] for each in result["hosts"] for rank in each["ranks"]}
        job.hosts = "".join(ranks[rank] for rank in range(len(ranks)))
        job.cpus = [rank["cpus"] for group in result["layouts"] for rank in group["ranks"]]
        return job
    return plan


def test_the_library_gives_the_dialect(library, dry_run, links):
    script(links / "wrapper", f"exec {mpi(library)}")
    for line in (f"mpirun {mpi(library)}", f"mpiexec A=1 nice {mpi(library)}", "mpirun ./wrapper", f"mpirun -n 1 true : {mpi(library)}"):
        assert dry_run(line).dialect == DIALECTS[library], line
    assert dry_run(f"mpiexec.hydra {mpi(library)}").dialect == ("intel" if library == "intel" else None)
    assert dry_run(f"muster {mpi(library)}").dialect is None


def test_a_given_dialect_beats_the_library(dry_run, links):
    (links / "site").write_text("dialect = none\n")
    assert any(dry_run("mpirun -n 2 OMPI").cpus)
    assert not any(dry_run("mpirun --dialect none -n 2 OMPI").cpus)
    assert not any(dry_run("mpirun -n 2 OMPI", MUSTER_SITE_DEFAULTS="site").cpus)
    assert not any(dry_run("mpirun -n 2 true").cpus)


@pytest.mark.parametrize("line, hosts", [
    ("-H a,b -n 5 OMPI", "ababa"), ("-H a,b -n 4 -N 2 MPICH", "aabb"), ("-hosts a,b -N 3 MPICH", "aba"),
    ("--oversubscribe -H a:2,b:2 --map-by node MPICH", "abab"), ("-H a:2,b:2 -bynode MPICH", "abab")])
def test_lines_that_the_librarys_launcher_refuses_still_run(line, hosts, dry_run):
    assert dry_run("mpirun " + line).hosts == hosts


def test_cpus_that_are_not_cores_are_the_kernels(dry_run):
    assert dry_run("mpirun -n 1 --cpu-set 2 OMPI").cpus == ["2,34"]
    assert dry_run("mpirun -n 1 --cpu-set 40 OMPI").cpus == dry_run("mpirun -n 1 -bind-to user:40 OMPI").cpus == ["40"]


def test_a_program_that_is_only_in_the_first_ones_directory_runs(links):
    (links / "d").mkdir()
    shutil.copy(mpi("mpich4"), links / "d/solver")
    assert run(links / "mpirun", *"-wdir d -n 1 ./solver : -n 1 ./solver".split(), cwd=links).ok().out.count("size=2") == 2


def test_musters_own_default_mapping_beats_hydras(dry_run):
    assert dry_run("mpirun -hosts a:2,b:2 MPICH", MUSTER_MAP_BY="node").hosts == "abab"


def test_the_installations_parameters_beat_the_default_binding(dry_run, links):
    (links / "openmpi-mca-params.conf").write_text("hwloc_base_binding_policy = none\nrmaps_base_mapping_policy = node\n")
    job = dry_run("mpirun -H a:2,b:2 OMPI", OPAL_SYSCONFDIR=links)
    assert (job.hosts, any(job.cpus), job.err) == ("abab", False, "")
    job = dry_run("mpirun -H a:2,b:2 -byslot --cpu-bind core OMPI", OPAL_SYSCONFDIR=links)
    assert (job.hosts, job.cpus) == ("aabb", ["0,32", "1,33"])
    (links / "openmpi-mca-params.conf").write_text("rmaps_base_mapping_policy = dist\n")
    assert "ignoring a line of" in dry_run("mpirun -n 1 OMPI", OPAL_SYSCONFDIR=links).said[0]


@pytest.mark.parametrize("line", [
    "-n 2", "-n 5", "-n 2 --map-by slot", "-n 3 --map-by node", "-n 5 --bind-to core", "-n 2 --bind-to socket", "-n 3 --bind-to socket",
    "-n 3 --map-by socket", "-n 3 -N 3", "-n 3 --map-by ppr:2:socket", "-n 2 --map-by ppr:1:socket", "-n 3 --map-by core",
    "-n 3 --cpus-per-proc 2", "-n 2 --cpus-per-proc 2", "-n 3 --map-by slot:PE=4", "-n 3 --map-by slot --bind-to core",
    "-n 3 -N 3 --bind-to core", "-n 3 -npersocket 2"])
def test_bindings_agree_with_open_mpi_4(line, dry_run, host):
    peer = run("mpirun.openmpi", "--allow-run-as-root", "--mca", "rtc", "^hwloc", "--display-map", *line.split(), "true",
               env={"HWLOC_XMLFILE": host / "host.xml", "HWLOC_THISSYSTEM": 1}).ok()
    drawings = sorted(re.findall(r"rank: (\d) Bound: .*:(\[[][B./]+)$", peer.out, re.M))
    theirs = [[core for core, cell in enumerate(re.findall(r"[B.]{2}", drawing)) if "B" in cell] for _, drawing in drawings]
    first_threads = [re.match(r"(\d+)(?:-(\d+))?", cpus).groups() for cpus in dry_run(f"mpirun {line} OMPI").cpus]
    assert theirs and [list(range(int(first), int(last or first) + 1)) for first, last in first_threads] == theirs


def test_open_mpis_ranks_get_the_cpus_that_its_mpirun_gives(links):
    """The MPI program is named so that muster finds it, and is not run."""
    line = ["--allow-run-as-root", "-n", 1, "sh", "-c", "grep Cpus_allowed_list /proc/self/status", mpi("openmpi4")]
    if 0 in os.sched_getaffinity(0):  # Open MPI takes no notice of an inherited affinity
        assert run(links / "mpirun", *line).ok().lines == run("mpirun.openmpi", *line).ok().lines
    assert "is bound to CPU" in run(links / "mpirun", "--report-bindings", *line).ok().err


@pytest.mark.parametrize("name, linked, option", [
    ("mpirun", "mpich4", "-machinefile"), pytest.param("mpiexec.hydra", "intel", "-f", marks=pytest.mark.slow)])
def test_placement_agrees_with_the_librarys_hydra(name, linked, option, links):
    (links / "F").write_text("n1\nn2\nn3\n")
    peer = CONDA / "intel/bin/mpiexec.hydra" if linked == "intel" else "mpiexec.hydra"
    line = [option, links / "F", "-n", 5, "sh", "-c", "echo $PMI_RANK $(hostname)", mpi(linked)]
    theirs = run(peer, "-bootstrap", "rsh", "-bootstrap-exec", STATE / "bin/rsh", *line).ok().lines
    assert run(links / name, *line).ok().lines == theirs
