"""Lines that are written for other launchers: their spellings, and the cases that launchers read differently."""

import json
import random

import pytest

from cluster import CONDA, MUSTER, STATE, muster, run

SHOW = ["sh", "-c", "echo ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} $(hostname)"]
FILES = {"bare": "a\nb\n", "abab": "a\nb\na\nb\n", "slots": "a slots=2\nb slots=2\nc slots=2\n", "cards": "a:2:mlx5_0\nb:1:mlx5_1:1\n",
         "ports": "a slots=1 port=2222\nb slots=1 port=2222\n", "odd": "a port=1\nb\n", "ranks": "rank 0=b slot=0\nrank 1=a slot=0\n",
         "tune": "-x A=1 --mca rmaps_base_bynode 1\nodls_base_sigkill_timeout = 3\n", "relative": "+n0\n"}


@pytest.fixture
def dry_run(tmp_path):
    """Runs a line as if each host had four cores. Sets .hosts to a letter for each rank."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "sys/devices/system/cpu").mkdir(parents=True)
    (tmp_path / "sys/devices/system/cpu/online").write_text("0-3\n")

    def plan(line, **env):
        job = muster("--dry-run", "--json", "--topology", ".", *line.split(), cwd=tmp_path, env={"MUSTER_AGENT": None, **env})
        if job.status == 0:
            job.plan = json.loads(job.out)
            ranks = {rank: host["name"][0] for host in job.plan["hosts"] for rank in host["ranks"]}
            job.hosts = "".join(ranks[rank] for rank in range(len(ranks)))
            job.settings = {row["name"]: row["value"] for row in job.plan["settings"]}
        return job
    return plan


@pytest.mark.parametrize("line, expected", [
    ("--dialect hydra x", "h"), ("--dialect hydra -f bare x", "ab"), ("--dialect hydra -f abab -n 5 x", "ababa"),
    ("--dialect hydra -host a,b,a -n 3 x", "aba"), ("-N 3 -ppn 2 -host a,b --dialect hydra x", "aab"),
    ("--dialect hydra -host a:2,b:2 -map-by node x", "aabb"),
    ("--dialect intel -host a,b x", "aaaabbbb"), ("--dialect intel -machinefile abab x", "abab"),
    ("--dialect openmpi -H a x : -n 1 y", "ah"), ("--dialect openmpi -H a -n 2 --oversubscribe x", "aa"),
    ("-ssh -np 3 a b a A=1 x", "aba"), ("-np 2 -hostfile slots A=1 x", "aa"),
    ("-hostfile slots --map-by node -n 2 x : -n 3 y", "ababc"), ("-hostfile slots --loadbalance -n 4 x", "aabc"),
    ("-hostfile abab --map-by seq x", "abab"), ("-hostfile bare --map-by core:SPAN -n 6 x", "aaaabb"),
    ("-H a:4,b:4 --map-by socket:SPAN -n 3 x", "aba"), ("-H a,b --map-by rankfile:file=ranks x", "ba"),
    ("-H a:2,b:2 -n 2 --map-by slot:PE=4 x", "ab"), ("-H a:2,b:2 -n 2 --map-by slot:PE=2 x", "aa"),
    ("-H a:2,b:2 -n 4 --map-by slot:PE=4 x", "aabb"), ("-H head,a --map-by slot:NOLOCAL x", "a"),
    ("-hostfile slots -H +n1 x", "bb"), ("-hostfile slots -H +n2:1,a:1 -n 1 x : -H +e:1 y", "cbb"),
    ("-hostfile slots --tune tune -n 3 x", "abc"), ("-hosts-group a,b -grr 2 x", "aabb"),
    ("-H a,b -n3 -N2 -d4 -usize INFINITE -binding none x", "aab"), ("--dialect intel -machine abab x", "abab"),
    ("-f bare -ppn 1 x", "ab"), ("-f bare -n 2 -bootstrap ssh x", "aa"), ("-hostfile bare -n 2 x", "aa"),
])
def test_placement_without_a_word(line, expected, dry_run):
    job = dry_run(line).ok()
    assert (job.hosts, job.err) == (expected, "")


@pytest.mark.parametrize("line, expected, words", [
    ("-f bare -n 2 x", "aa", "rank 1 goes to a, and under Hydra to b; --dialect hydra"),
    ("-f abab x", "aabb", "rank 1 goes to a, and under Hydra to b"),
    ("-f bare x", "aaaabbbb", "starts 8 ranks, and under Hydra 2"),
    ("-mca pml ob1 -H a x : y", "aa", "the host list applies to every program"),
    ("-hostfile cards x", "aab", "ignoring the network cards"),
    ("-H a:2 --cpu-bind list:0 x : --cpu-bind list:1 y", "aa", "--cpu-bind list:1 applies to every program"),
    ("-H a --mca rmaps_dist_device mlx5_0 x", "a", "ignoring rmaps_dist_device"),
    ("-H a -genv I_MPI_PIN_PROCESSOR_LIST all:grain=2 x", "a", "ignoring I_MPI_PIN_PROCESSOR_LIST=all:grain=2"),
    ("-H a -genv I_MPI_PIN_SHIFT 2 x", "a", "ignoring I_MPI_PIN_SHIFT"),
    ("-H a --mca orte_allowed_exit_without_sync 1 x", "a", "skips MPI_Finalize"),
    ("-H a --mca opal_set_max_sys_limits openfiles:9,core x", "a", "ignoring 'openfiles' among the limits"),
    ("-H a -psm2 x", "a", "ignoring -psm2: set I_MPI_FABRICS"),
    ("-hostfile bare -n 1 x : -hostfile slots -n 1 y", "aa", "-hostfile slots applies to every program"),
    ("-H a -disable-auto-cleanup x", "a", "does not tell them of a death as Hydra does; --survive"),
    ("-H a --forward-signals SIGWINCH x", "a", "ignoring WINCH"),
])
def test_placement_with_one_warning(line, expected, words, dry_run):
    job = dry_run(line).ok()
    assert job.hosts == expected and len(job.said) == 1 and words in job.said[0]


@pytest.mark.parametrize("line, pattern", [
    ("--dialect openmpi -H a -n 2 x", "2 ranks do not fit"), ("-H +n1 x", r"there is no host \+n1"),
    ("-hostfile slots -H +e:4 x", "more unused hosts than the 3"), ("-hostfile relative x", "relative:1: .* relative host"),
    ("-hostfile odd x", "a and b have different ports"), ("-trace x", "-trace: .*LD_PRELOAD"), ("--xterm 0,1 x", "--xterm: .*--debug-rank"),
    ("--output xml x", "writes no XML"), ("--display nothing x", "does not support 'nothing'"), ("--output dir x", "needs DIR"),
    ("--map-by rankfile x", "'rankfile' is not"), ("--bind-to cpu-list:ordered x", "needs a list of cores"),
    ("--tune bare x", "bare:1: expected options"), ("--mem-bind bind x", "'bind' is not"),
])
def test_refusals(line, pattern, dry_run):
    dry_run(line).fails(125, pattern)


@pytest.mark.parametrize("line, agent", [
    ("-r rsh", "rsh"), ("--rsh=rsh", "rsh"), ("-launcher srun", "srun"), ("-bootstrap pbsdsh", "pbs_tmrsh"), ("-enable-x", "ssh -X"),
    ("-hostfile ports", "ssh -p 2222")])
def test_agents(line, agent, dry_run):
    assert dry_run(f"{line} -H a x").ok().plan["agent"] == agent.split()


def test_parameters_become_settings(dry_run):
    job = dry_run("--mca odls_base_sigkill_timeout 3 -d 2dheat", I_MPI_JOB_TIMEOUT=9, OMPI_MCA_rmaps_base_verbose=5).ok()
    assert (job.settings["--grace"], job.settings["--timeout"], job.plan["programs"][0]["argv"], job.err) == ("3", "9", ["2dheat"], "")


@pytest.mark.parametrize("env, line, expected", [
    ("PALS_HOSTFILE=slots PALS_PPN=0 PALS_NRANKS=3", "x", "aab"), ("PALS_HOSTLIST=b,a PALS_PPN=2", "x", "bbaa"),
    ("MPIEXEC_TIMEOUT=-1 I_MPI_PORT_RANGE=0", "-H a x", "a"),
    ("I_MPI_PERHOST=2", "-hosts a,b -n 4 x", "aabb"), ("I_MPI_PERHOST=1", "-f abab -n 3 x", "aba"),
    ("I_MPI_PERHOST=1 PBS_NODEFILE=abab", "x", "aabb"),
    ("I_MPI_PERHOST=1 PBS_NODEFILE=abab I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=off", "x", "ab")])
def test_variables_that_place(env, line, expected, dry_run):
    job = dry_run(line, **dict(word.split("=") for word in env.split())).ok()
    assert (job.hosts, job.err) == (expected, "")


def test_open_mpi_5s_lists_and_the_variables_before_a_program(tmp_path):
    line = f"--output tag,dir={tmp_path}:nocopy --display map,bind --stream-buffering 1 --report-state-on-timeout -n 1 --env A=1 B=2"
    job = muster(*line.split(), "sh", "-c", "echo $A $B $OMPI_MCA_ompi_stream_buffering").ok()
    assert (tmp_path / "1/rank.0/stdout").read_text() == "[0] 1 2 1\n" and job.out == ""
    assert "1 rank on 1 host" in job.err and "rank 0 on head is not bound" in job.err


def test_the_name_implies_a_dialect(tmp_path):
    for name in ("mpiexec.hydra", "mpirun_rsh"):
        (tmp_path / name).symlink_to(MUSTER)
    assert run(tmp_path / "mpiexec.hydra", "-hosts", "n1,n2,n1", *SHOW).ok().lines == ["0 n1", "1 n2", "2 n1"]
    assert run(tmp_path / "mpirun_rsh", "-np", 2, "n2", "n1", "A=1", *SHOW).ok().lines == ["0 n2", "1 n1"]


def test_open_mpis_parameter_raises_the_ranks_limits():
    line = ["--mca", "opal_set_max_sys_limits", "stacksize:unlimited,core:5120", "-H", "head,n1",
            "sh", "-c", "echo $(ulimit -s) $(ulimit -c)"]
    job = run("sh", "-ec", 'ulimit -Ss 8192; ulimit -Sc 0; exec "$@"', "sh", MUSTER, *line).ok()
    assert (job.lines, job.err) == (["unlimited 10"] * 2, "")


def test_report_pid(tmp_path):
    job = muster("--report-pid", tmp_path / "pid", "-n", 1, "cat", tmp_path / "pid").ok()
    assert job.out == f"{job.pid}\n"


@pytest.mark.parametrize("line, env", [("--mca orte_abort_on_non_zero_status 0", {}), ("", {"PALS_ABORT_ON_FAILURE": 0})])
def test_a_failure_need_not_abort_the_job(line, env):
    job = muster(*line.split(), "-n", "2", "sh", "-c", "test $RANK = 1 || exit 3; sleep 0.3; echo on", env=env)
    assert (job.status, job.out) == (3, "on\n")


@pytest.mark.parametrize("dialect", ["hydra", pytest.param("intel", marks=pytest.mark.slow)])
def test_dialects_agree_with_the_real_launchers(dialect, tmp_path):
    peer = {"hydra": "mpiexec.hydra", "intel": CONDA / "intel/bin/mpiexec.hydra"}[dialect]
    for seed in range(8):
        rng = random.Random(seed)
        counts = rng.choice([[""], [":1", ":2", ":3"]])
        (tmp_path / "F").write_text("".join(f"n{rng.randint(1, 3)}{rng.choice(counts)}\n" for _ in range(rng.randint(2, 4))))
        option = rng.choice(["-f", "-machinefile"]) if counts == [""] else "-machinefile"
        line = [option, tmp_path / "F", *rng.choice([[], ["-ppn", 2] if option == "-f" else []]), "-n", rng.randint(1, 7), *SHOW]
        theirs = run(peer, "-bootstrap", "rsh", "-bootstrap-exec", STATE / "bin/rsh", *line).ok().lines
        assert muster("--dialect", dialect, *line).ok().lines == theirs, (line, (tmp_path / "F").read_text())


def test_several_programs_by_node_agree_with_open_mpi():
    line = ["-H", "n1:4,n2:4,n3:4", "--bind-to", "none", "--map-by", "node", "-n", 2, *SHOW, ":", "-n", 4, *SHOW]
    peer = ["mpirun.openmpi", "--allow-run-as-root", "--mca", "plm_rsh_agent", "rsh", "--mca", "rtc", "^hwloc"]
    assert muster(*line).ok().lines == run(*peer, *line).ok().lines
