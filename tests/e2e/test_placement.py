"""CPUs, memory and GPUs: on saved hosts against the real launchers, and on this one."""

import json
import os
import re

import pytest

import saved_hosts
from cluster import CONDA, MUSTER, mpi, muster, run

EMPTY_NODES = ["memory-nodes", "cpuset"]  # have NUMA nodes with no CPU to use, on which the other launchers fail
CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The directory of each saved host. In it, host.xml is what hwloc makes of it."""
    roots = {name: saved_hosts.save(host, tmp_path_factory.mktemp(name)) for name, host in saved_hosts.HOSTS.items()}
    for root in roots.values():
        run("lstopo-no-graphics", root / "host.xml", env={"HWLOC_FSROOT": root, "HWLOC_COMPONENTS": "-x86"}).ok()
    return roots


def cpu_list(text):
    return {cpu for first, last in re.findall(r"(\d+)(?:-(\d+))?", text) for cpu in range(int(first), int(last or first) + 1)}


def layout(root, line, **how):
    job = muster("--dry-run", "--json", "--topology", root, *line.split(), "x", **how).ok()
    assert job.err == ""
    return [rank for group in json.loads(job.out)["layouts"] for rank in group["ranks"]]


def bound(root, line):
    return [cpu_list(rank["cpus"]) for rank in layout(root, line)]


def cores_of(root):
    """The CPUs of each core, in hwloc's order."""
    cores = (root / "host.xml").read_text().split('type="Core"')[1:]
    return [set(map(int, re.findall(r'type="PU" os_index="(\d+)"', core))) for core in cores]


@pytest.mark.parametrize("host", saved_hosts.HOSTS)
def test_bindings_agree_with_hydra(host, saved):
    env = {"HWLOC_XMLFILE": saved[host] / "host.xml", "HYDRA_TOPO_DEBUG": 1}
    for line in ["-bind-to hwthread", "-bind-to core", "-bind-to core:2", "-bind-to l2cache", "-bind-to l3cache", "-bind-to numa",
                 "-bind-to socket", "-bind-to core -map-by socket", "-bind-to core -map-by l3cache", "-bind-to core -map-by core:3",
                 "-bind-to core:2 -map-by numa", "-bind-to hwthread -map-by core", "-bind-to socket -map-by l3cache"]:
        if host in EMPTY_NODES and "numa" in line:
            continue
        shown = re.findall(r"process (\d) binding: ([01 ]+)", run("mpiexec.hydra", "-n", 5, *line.split(), "true", env=env).ok().out)
        theirs = [{cpu for cpu, bit in enumerate(bits.replace(" ", "")) if bit == "1"} for _, bits in sorted(shown)]
        printed = set(range(len(shown[0][1].replace(" ", ""))))  # as many bits as the cpuset has CPUs
        assert [cpus & printed for cpus in bound(saved[host], f"--dialect hydra -n 5 {line}")] == theirs, line


@pytest.mark.slow
@pytest.mark.parametrize("host", saved_hosts.HOSTS)
def test_bindings_agree_with_open_mpi_5(host, saved):
    peer = [CONDA / "openmpi5/bin/mpirun", "--allow-run-as-root", "--prtemca", "hwloc_use_topo_file", saved[host] / "host.xml",
            "--do-not-launch", "--display", "map"]
    cores = cores_of(saved[host])
    for line in ["-n 5", "-n 3 --map-by slot", "-n 5 --bind-to core", "-n 2 --bind-to package", "-n 5 --map-by l3cache",
                 "-n 5 --map-by l2cache", "-n 5 --map-by package --bind-to core", "-n 7 --map-by l3cache --bind-to core",
                 "-n 5 --map-by numa:PE=2", "-n 3 --map-by slot:PE=4", "--map-by ppr:2:l3cache:PE=2", "--map-by ppr:1:numa",
                 "--map-by ppr:3:package --bind-to core", "-n 5 --map-by package:SPAN --bind-to core", "-n 3 --map-by pe-list=1,3,5",
                 "-n 3 --map-by pe-list=1,3,5:ordered", "-n 3 --cpu-set 2,5,7", "-n 6 --map-by numa --rank-by fill --bind-to core"]:
        if host in EMPTY_NODES and "ppr:1:numa" in line:
            continue
        job = run(*peer, *line.split(), "true")
        shown = re.findall(r"rank: (\d+) Bound: (.*)", job.out)
        theirs = [set().union(*(cores[core] for core in cpu_list(",".join(re.findall(r"core:L?([-\d,]+)", where)))))
                  for _, where in sorted(shown, key=lambda row: int(row[0]))]
        assert bound(saved[host], f"--dialect openmpi {line}") == theirs, (line, job.out, job.err)


@pytest.mark.parametrize("line, env, expected", [
    ("-n 2 --cpu-bind depth -d 8", {}, "0-7 8-15"),
    ("-n 2 --depth=2 --cpu-bind=core", {}, "0-1,32-33 2-3,34-35"),
    ("-n 2 --depth=4 --cpu-bind numa", {}, "0-7,32-39 8-15,40-47"),
    ("-n 3 --cpu-bind verbose,list:0-7:8,40", {}, "0-7 8,40 0-7"),
    ("-n 2 --cpu-bind mask:0xf0:0x100000000", {}, "4-7 32"),
    ("-n 2", {"PALS_CPU_BIND": "depth", "PALS_DEPTH": 2}, "0-1 2-3"),
    ("-n 2 --bind-to-core --bysocket", {}, "0,32 16,48"),
    ("-n 1 --slot-list 1:0-1", {}, "16-17,48-49"),
    ("-npersocket 1", {}, "0-15,32-47 16-31,48-63"),
    ("-n 2 --cpu-list 3,1 --bind-to cpu-list:ordered", {}, "3,35 1,33"),
    ("-n 2 --map-by hwthread:HWTCPUS:PE=3", {}, "0-1,32 2,33-34"),
    ("-n 2 --mca rmaps_base_n_persocket 1 --mca hwloc_base_bind_to_core 1", {}, "0,32 16,48"),
    ("-n 2 --map-by node:PE=2 --bind-to socket", {}, "0-1,32-33 2-3,34-35"),
    ("-n 2 --dialect intel", {}, "0-15,32-47 16-31,48-63"),
    ("-n 4", {"I_MPI_PIN_DOMAIN": "omp", "OMP_NUM_THREADS": 4}, "0-1,32-33 2-3,34-35 16-17,48-49 18-19,50-51"),
    ("-n 2 -genv OMP_NUM_THREADS 2", {"I_MPI_PIN_DOMAIN": "omp:platform"}, "0-1 2-3"),
    ("-n 2", {"I_MPI_PIN_DOMAIN": "2", "I_MPI_PIN_ORDER": "compact", "I_MPI_PIN_CELL": "core"}, "0-1,32-33 2-3,34-35"),
    ("-n 3 -genv I_MPI_PIN_DOMAIN=core", {"I_MPI_PIN_ORDER": "scatter"}, "0,32 16,48 1,33"),
    ("-n 2", {"I_MPI_PIN_DOMAIN": "cache3"}, "0-3,32-35 16-19,48-51"),
    ("-n 2", {"I_MPI_PIN_DOMAIN": "[55,aa]"}, "0,2,4,6 1,3,5,7"),
    ("-n 3", {"I_MPI_PIN_PROCESSOR_LIST": "5,1-2"}, "5 1 2"),
    ("-n 2", {"I_MPI_PIN_PROCESSOR_LIST": "allcores:map=scatter"}, "0,32 16,48"),
    ("-n 1", {"I_MPI_PIN_DOMAIN": "auto", "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST": "0,32"}, "1-31,33-63"),
    ("-n 2 -binding pin=yes;cell=unit;map=7,9", {}, "7 9"),
    ("-n 2 --bind-to hwthread", {"I_MPI_PIN_DOMAIN": "socket"}, "0 32"),
    ("-n 2 --dialect intel", {"I_MPI_PIN": "off", "I_MPI_PIN_DOMAIN": "socket"}, ""),
    ("-n 33 --dialect openmpi --oversubscribe", {}, " ".join(["-"] * 33)),
])
def test_other_launchers_bindings(line, env, expected, saved):
    assert " ".join(rank["cpus"] or "-" for rank in layout(saved["chiplets-nps2"], line, env=env)) == expected


@pytest.mark.parametrize("host, expected", [("memory-nodes", ["0-7", "8-15"]), ("cpuset", ["4-7,36-39", "8-11,40-43", "16-23,48-55"])])
def test_nodes_without_cpus_get_no_rank(host, expected, saved):
    assert [rank["cpus"] for rank in layout(saved[host], "--map-by ppr:1:numa")] == expected


def test_memory_masks_come_between_commas_or_colons(saved):
    for masks in ("0x1,0x6", "1:6"):
        assert [rank["memory"] for rank in layout(saved["chiplets-nps2"], f"-n 2 --mem-bind mask:{masks}")] == ["bind:0", "bind:1-2"]


def test_a_layout_that_cannot_be_made_has_no_ranks(saved):
    assert layout(saved["chiplets"], "-n 2 --cpu-set 999") == []


def test_open_mpis_cpu_set_draws_a_warning_where_it_means_other_cpus(saved):
    line = "--dry-run -n 1 --cpu-set 2,3 x --topology".split()
    assert "under Open MPI" in muster(line[-1], saved["chiplets"], *line[:-1]).ok().out
    assert "under Open MPI" not in muster(line[-1], saved["memory-nodes"], *line[:-1]).ok().out
    assert "under Open MPI" not in muster(line[-1], saved["chiplets"], "--dialect", "none", *line[:-1]).ok().out


def test_dry_run_draws_each_distinct_host(saved):
    line = "-H n[1-3] --ppn 3 -n 7 --map-by numa:PE=2 --gpus-per-rank 1 x"
    out = muster("--dry-run", "--topology", saved["chiplets"], *line.split(), env={"CUDA_VISIBLE_DEVICES": "4,5,6"}).ok().out
    assert """
n1, and 1 more like it:
  socket 0
    numa 0  [ 0 0 2 2 ][ . . . . ][ . . . . ][ . . . . ]
  socket 1
    numa 1  [ 1 1 . . ][ . . . . ][ . . . . ][ . . . . ]
  GPU 4: rank 0
  GPU 5: rank 1
  GPU 6: rank 2
n3:
  socket 0
    numa 0  [ 6 6 . . ]""" in out
    out = muster("--dry-run", "--topology", saved["sub-numa"], "-n", "17", "--bind-to", "core", "x").ok().out
    assert "[  0+ 1  2  3 ]" in out and "warning: several ranks are bound onto CPUs 0,16," in out
    muster("--dry-run", "--topology", "/usr", "x").fails(125, "cannot read /usr/sys/devices")


@pytest.mark.parametrize("library", ["openmpi4", pytest.param("mpich5", marks=pytest.mark.slow)])
def test_spawned_ranks_get_free_cpus_and_gpus(library):
    """The first child alone fits on a free CPU where there are only two."""
    line = ["-H", "head:4", "-n", 1, "--bind-to", "hwthread:overload-allowed", "--gpus-per-rank", 1, "--report-bindings"]
    job = run("taskset", "-c", f"{CPUS[0]},{CPUS[1]}", MUSTER, *line, mpi(library), "spawn", mpi(library),
              env={"CUDA_VISIBLE_DEVICES": "4,5,6,7"}).ok()
    shares = re.findall(r"is bound to CPU (\d+), with GPU (\d)", job.err)
    assert [gpu for _, gpu in shares] == ["4", "5", "6", "7"] and [int(cpu) for cpu, _ in shares[:2]] == CPUS[:2]


def test_ranks_on_too_few_cpus_draw_a_warning():
    def said(*line):
        return run("taskset", "-c", CPUS[0], MUSTER, *line, "true").ok().said

    assert said("-n", 2, "--bind-to", "core") == [f"on head, several ranks are bound onto CPU {CPUS[0]}, and will slow each other"]
    assert said("-n", 1, "--map-by", "slot:PE=8") == ["on head, each rank asks for 8 cores, and one gets only 1"]
    assert said("-n", 2, "--bind-to", "core:overload-allowed") == said("-n", 2) == []


@pytest.mark.parametrize("policy, expected", [("none", "default"), ("local", "bind:0"), ("interleave", "interleave:0"),
                                              ("preferred:0", "prefer:0"), ("firsttouch", "local")])
def test_memory_policy_reaches_the_ranks(policy, expected):
    show = ["sh", "-c", "head -1 /proc/self/numa_maps | cut -d' ' -f2"]
    assert [line[:len(expected)] for line in muster("-H", "n1:2", "--mem-bind", policy, *show).ok().lines] == [expected] * 2
    assert muster("-n", 1, MUSTER, "--as=rank", "--mem-bind", policy, *show).ok().out.startswith(expected)


def test_memory_that_is_not_there_draws_a_warning():
    [said] = muster("-n", 2, "-membind", "bind:999", "true").ok().said
    assert "on head, ignoring the memory binding" in said


@pytest.mark.parametrize("line", ["", "--use-hwthread-cpus", "--map-by ppr:1:l2cache", "--map-by ppr:3:socket"])
def test_a_daemon_counts_its_host_as_a_dry_run_does(line):
    """A dry run reads the whole topology, and a daemon only what the job needs."""
    foreseen, = re.findall(r"(\d+) ranks? on 1 host", muster("--dry-run", *line.split(), "true").ok().out)
    assert set(muster(*line.split(), "printenv", "MUSTER_SIZE").ok().lines) == {foreseen}
