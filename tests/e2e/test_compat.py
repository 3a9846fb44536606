"""Other launchers' command lines, variables and host files."""

import json
import os
import random
import re
import resource
import subprocess

import pytest

from cluster import ACTOR, BUILD, MUSTER, PYTHON, ROOT, STATE, mpi, muster, run, script, start
from wrapped import WRAPPED, WRAPPED_SHOWS

CORES = len({open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read()
             for cpu in os.sched_getaffinity(0)})


def plan(line, **how):
    return json.loads(muster("--dry-run", "--json", *line.split(), **how).ok().out)


def placement(line, **how):
    ranks = {rank: host["name"] for host in plan(line, **how)["hosts"] for rank in host["ranks"]}
    return "".join(ranks[rank] for rank in range(len(ranks)))


@pytest.mark.parametrize("line, expected", [
    ("-host a,b x", "ab"), ("-host a,b -n 4 x", "abab"), ("-host a,b,a -n 3 x", "aab"),
    ("-hosts a:2,b -np 5 x", "aabaa"), ("-hostlist a,b -ppn 2 x", "aabb"), ("-H a,b -N 2 -c 3 x", "aab"),
    ("-H a:4,b:4 -pernode x", "ab"), ("-H a:4,b:4 --map-by ppr:2:node x", "aabb"), ("-H a,b -perhost=2 x", "aabb"),
    ("-H a:3,b --map-by node x", "abaa"), ("-H a:2,b:2 -bynode -n 3 x", "aba"), ("-H a:2,b:2 -byslot -n 3 x", "aab"),
    ("-H a:2,b:2 --map-by node --rank-by slot -n 3 x", "aab"), ("-H a:2,b:2 --rank-by node x", "abab"),
    ("-H a,b --map-by :OVERSUBSCRIBE -n 3 x", "aba"), ("-host a:2 x : -host b y", "aab"),
    ("-H a:2,b:2 -n 1 x : -n 2 y", "aab"), ("-H head,a -nolocal x", "a"), ("-H a,b -rankmap 1,1,0 -n 4 x", "bbab"),
    ("-H a,b -rankmap (vector,(0,2,2)) x", "aabb"), ("-H a -H b x -n 7", "ab"),
])
def test_placement(line, expected):
    assert placement(line) == expected


@pytest.mark.parametrize("text, line, expected", [
    ("a slots=2\nb:1\n", "-hostfile F -n 5", "aabaa"),
    ("\ufeff# hosts\r\n\r\n\ta  SLOTS=2 # two\r\nb slots = 1", "-machinefile F", "aab"),
    ("a\nb\n", "-f F", "a" * CORES + "b" * CORES),
    ("a\na\na\nb\nb\n", "--default-hostfile F", "aaabb"),
    ("a 2 all.q@a UNDEFINED\nb : 1\n", "-f F", "aab"),
    ("a slots=1 max_slots=1\nb slots=1\n", "-f F -n 3", "abb"),
    ("a:2 user=u\n", "-f F", "u@au@a"),
    ("a slots=2\nb slots=3\n", "-hostfile F -host b", "bbb"),
    ("rank 1=a slot=0\nrank 0=+n1 slot=0:0\n", "-H a,b -rf F", "ba"),
    ("a slots=2\nb slots=3\n", "-hostfile F -host b:1,a", "baa"),
    ("-n 1 -host \\\r\n a \\\r\n x\r\n-n 2 -host b y\r\n", "-configfile F", "abb"),
    ("-n 1 -host a x # first\n-n 2 -host b y\n", "-configfile F", "abb"),
])
def test_files(text, line, expected, tmp_path):
    (tmp_path / "F").write_text(text)
    assert placement(line + ("" if "config" in line else " x"), cwd=tmp_path) == expected


@pytest.mark.parametrize("text, pattern", [
    ("a\nb slots=two\n", "F:2: 'two' is not a number of slots"), ("a:0\n", "F:1: '0' is not"),
    ("# none\n", "F:1: the file names no host"), ("a\n\n-oFoo\n", "F:3: host name '-oFoo' starts with '-'"),
    ("a slot=2\n", "F:1: unknown field 'slot'"), ("a b\n", "F:1: expected KEY=VALUE"),
    ("a\n^b\n", "F:2: .* excludes a host"), ("a\0\n", "F:1: holds a NUL byte"), ("n[1-65536]\nm\n", "F:2: .*limit of 65536"),
    pytest.param("#" * (2**24 + 1), "limit of 16 MiB", id="huge"),
])
def test_bad_host_files(text, pattern, tmp_path):
    (tmp_path / "F").write_text(text)
    muster("--hostfile", "F", "true", cwd=tmp_path).fails(125, pattern)


@pytest.mark.parametrize("option", ["--spares 1", "--nodes 1:2"])
def test_a_dry_run_holds_back_the_spares(option):
    line = f"{option} -H n1,n2,n3 hostname"
    assert (placement(line), plan(line)["spares"]) == ("".join(muster(*line.split()).ok().lines), ["n3"])
    assert "\nspares: n3\n" in muster("--dry-run", *line.split()).ok().out


@pytest.mark.parametrize("words", ["--pool make", "--tasks /dev/null"])
def test_a_dry_run_of_a_pool_has_slots_and_no_ranks(words):
    out = muster("--dry-run", "-H", "a:2,b", *words.split()).ok().out
    assert out.startswith("a pool of 3 slots on 2 hosts") and "ranks" not in out
    assert [plan(f"-H a {words}")[key] for key in ("pool", "size")] == [True, 0]


def test_largest_host_file_in_little_memory(tmp_path):
    (tmp_path / "F").write_text("".join(f"node{i} slots={i % 3 + 1}\n" for i in range(65536)))
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (100_000_000,) * 2)}
    assert len(plan("-f F x", cwd=tmp_path, **limit)["hosts"]) == 65536


def test_a_hash_within_quotes_is_text(tmp_path):
    (tmp_path / "F").write_text("""-n 1 echo "a#b" 'c # d' e # it's a comment\n""")
    assert muster("--app", "F", cwd=tmp_path).ok().out == "a#b c # d e\n"


@pytest.mark.parametrize("text, pattern", [
    ("", "^F names no program"), ("# nothing\n-n 2\n", "^F names no program"), ("true\necho it's\n", "F:2: a quote is not closed")])
def test_bad_program_files(text, pattern, tmp_path):
    (tmp_path / "F").write_text(text)
    muster("--app", "F", cwd=tmp_path).fails(125, pattern)


@pytest.mark.parametrize("line", ["cut -d : -f1 F", "awk -F : --posix 1", "tr : : x", "sort -t : -n 2"])
def test_an_error_names_a_colon_that_may_be_the_programs(line):
    job = muster(*line.split())
    assert job.status == 125 and "hint: a lone ':' starts another program" in job.err


def test_a_last_colon_draws_a_warning():
    job = muster("-n", 1, "echo", "a", ":").ok()
    assert job.out == "a\n" and "ignoring the last ':'" in job.said[0]


def test_options_may_follow_the_pid_of_status():
    job = start("-n", 1, "sh", "-c", "echo up; exec cat", stdin=subprocess.PIPE).expect("up")
    assert len(json.loads(muster("--status", job.pid, "--json").ok().out)["ranks"]) == 1
    muster("--status", job.pid, "--jsno").fails(125, "unknown option --jsno")
    muster("--status", job.pid, 7).fails(125, "--status takes one PID.* '7' has no meaning")
    assert muster("--status", job.pid, "-n", 2).ok().said == ["ignoring -n: it has no meaning with --status"]
    job.finish().ok()


@pytest.mark.parametrize("line, words", [
    ("-h n1 true", "ignoring 'n1' and what follows: --help runs no program"), ("--version --dry-run", "ignoring --dry-run"),
    ("--keygen K --status", "ignoring --status"), ("--json true", "ignoring --json"), ("--topology / true", "ignoring --topology"),
    ("--doctor --dry-run true", "ignoring --doctor"), ("--job-id j true", "ignoring --job-id: it is for --join"),
    ("--dry-run --join n1:7000 --nodes 2 --hostfile F true", "ignoring --hostfile: with --join")])
def test_a_word_without_effect_is_named(line, words, tmp_path):
    [said] = muster(*line.split(), cwd=tmp_path).ok().said
    assert words in said


def test_keygen_takes_no_program(tmp_path):
    muster("--keygen", "K", "true", cwd=tmp_path).fails(125, "'true' has no meaning")
    assert not (tmp_path / "K").exists()


def test_a_list_of_gpus_that_stays_behind_is_named():
    show, env = ["sh", "-c", "echo ${CUDA_VISIBLE_DEVICES-all}"], {"CUDA_VISIBLE_DEVICES": "2"}
    job = muster("-H", "n1", *show, env=env).ok()
    assert job.out == "all\n" and "CUDA_VISIBLE_DEVICES is not sent to other hosts" in job.said[0]
    for line in ("-H head", "-H n1 -x CUDA_VISIBLE_DEVICES"):
        job = muster(*line.split(), *show, env=env).ok()
        assert (job.out, job.err) == ("2\n", "")


def test_each_kind_of_ignored_field_is_named_once(tmp_path):
    (tmp_path / "F").write_text("a binding=rr\nb binding=rr ifhn=b-ib\n")
    assert [line.split()[1] for line in muster("--dry-run", "--hostfile", tmp_path / "F", "x").ok().said] == ["binding=", "ifhn="]


@pytest.mark.parametrize("own, name, way", [
    ("head", "head.site-a.example", "local"), ("head", "head.site-b.example", "agent"), ("head", "head.unknown.example", "agent"),
    ("head", "HEAD", "local"), ("head.site-a.example", "head", "local"), ("head.site-a.example", "head.site-b.example", "agent"),
    ("n1.site-a.example", "n1", "agent"), ("unlisted.example", "unlisted", "local")])
def test_a_name_is_this_host_only_if_it_is(own, name, way, tmp_path):
    (tmp_path / "hosts").write_text("10.77.0.1 head head.site-a.example\n10.77.1.1 n1 head.site-b.example\n")
    prepare = f'hostname {own}; mount --bind {tmp_path}/hosts /etc/hosts; exec "$@"'
    out = run("unshare", "--uts", "--mount", "sh", "-ec", prepare, "sh", MUSTER, "--dry-run", "-H", name, "x").ok().out
    assert f"{name} ({way}, " in out


def test_refusals_and_warnings():
    muster("-H", "a", "-n", "2", "--nooversubscribe", "--do-not-launch", "x").fails(125, "2 ranks do not fit")
    muster("-soft", "1:4", "true").fails(125, "-soft: muster does not support")
    muster("--map-by", "l4cache", "true").fails(125, "'l4cache' is not slot")
    assert "ignoring -membind" in muster("-membind", "nexttouch", "-n", "1", "true").ok().said[0]
    assert muster(*"--allow-run-as-root -q -disable-x -demux poll -topolib x -rmk y --noprefix true".split()).ok().err == ""


def test_settings_come_from_the_file_the_environment_and_the_line(tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("plm_rsh_agent = gone : rsh -x\r\nplm_rsh_num_concurrent=7\n")
    env = {"HOME": tmp_path, "MUSTER_AGENT": None, "MPIEXEC_TIMEOUT": 9}
    result = plan("-H a x", env=env)
    assert result["agent"] == ["rsh", "-x"]
    assert {(row["name"], row["value"], row["from"]) for row in result["settings"]} >= {
        ("--fanout", "7", "file"), ("--timeout", "9", "environment"), ("-H", "a", "command line")}
    assert plan("-H a x", env={**env, "PRTE_MCA_plm_ssh_agent": "one", "PRTE_MCA_plm_ssh_args": "-p 1"})["agent"] == ["one", "-p", "1"]
    assert plan("-H a -launcher rsh x", env={"MUSTER_AGENT": None})["agent"] == ["rsh"]
    assert plan("-H a --prtemca plm_ssh_agent two x", env={**env, "HYDRA_LAUNCHER_EXEC": "one"})["agent"] == ["two"]
    assert "n1 (agent, 2 slots): ranks 0-1" in muster("--dry-run", "-H", "n1:2", "x").ok().out


@pytest.mark.parametrize("line, env, expected", [
    ("-genv A 1 -genv B=2 -env C 3 SHOW : -env C=4 SHOW", {}, ["1 2 3", "1 2 4"]),
    ("-x A=1 SHOW : -x B SHOW : -x A=3 SHOW", {"B": 2}, ["1 2 -", "1 2 -", "3 2 -"]),
    ("-genvnone SHOW : -envall SHOW : -envlist A,C SHOW", {"A": 1, "B": 2, "C": 3}, ["- - -", "1 - 3", "1 2 3"]),
    ("-n 1 -genvlist B SHOW : -envnone SHOW", {"A": 1, "B": 2}, ["- - -", "- 2 -"]),
    ("-n 1 SHOW", {"HYDRA_ENV": "none", "A": 1, "OMPI_MCA_mca_base_env_list": "B=2;C=3"}, ["- 2 3"]),
])
def test_variables(line, env, expected, tmp_path):
    show = script(tmp_path / "show", "echo ${A:--} ${B:--} ${C:--}")
    assert muster(*line.replace("SHOW", show).split(), env=env).ok().lines == expected


def test_paths_and_parameters_reach_the_ranks(tmp_path):
    (tmp_path / "bin").mkdir()
    script(tmp_path / "bin/found", "echo $OMPI_MCA_a $PMIX_MCA_b $PWD ${LD_LIBRARY_PATH:--}")
    line = "-H n1 -gmca a 1 --pmixmca b 2 -wd /usr"
    assert muster(*line.split(), "--path", tmp_path / "bin", "found").ok().out == "1 2 /usr -\n"
    assert muster(*line.split(), "--prefix", tmp_path, "found").ok().out == f"1 2 /usr {tmp_path}/lib\n"


def test_output_and_input_options(tmp_path):
    both = ["-H", "n1,n2", "sh", "-c", "echo out; echo err >&2"]
    assert muster("-prepend-pattern", "%h/%r: ", "--merge-stderr-to-stdout", *both).ok().lines == [
        "n1/0: err", "n1/0: out", "n2/1: err", "n2/1: out"]
    assert re.match(r"20\d\d-\S+ \[0\] out", min(muster("-l", "--timestamp-output", *both).ok().lines, key=lambda s: s[19:]))
    assert muster("--output-filename", tmp_path / "d", *both).ok().lines == ["out"] * 2
    assert (tmp_path / "d/1/rank.1/stderr").read_text() == "err\n"
    assert muster("-outfile-pattern", tmp_path / "o.%r", "-errfile-pattern", tmp_path / "e", *both).ok().out == ""
    assert (tmp_path / "o.1").read_text() == "out\n" and (tmp_path / "e").read_text() == "err\n" * 2
    for who, expected in [("1", ["[1] x"]), ("all", ["[0] x", "[1] x", "[2] x"]), ("none", [])]:
        assert muster("-l", "--stdin", who, "-H", "n1:2,n2", "cat", data=b"x\n").ok().lines == expected
    job = muster("--display-map", "-print-all-exitcodes", "-launcher", "fork", "-hosts", "a,b", "hostname").ok()
    assert job.lines == ["head"] * 2 and "b (local, 1 slot): ranks 1" in job.err and "rank 1 on b exited" in job.err


HOROVOD = "--allow-run-as-root --tag-output -np 3 -H n1:2,n2:1 -bind-to none -map-by slot -mca pml ob1 -mca btl ^openib"


@pytest.mark.parametrize("tool, library, line, env", [
    ("Horovod", "openmpi4", HOROVOD + " --timestamp-output -mca plm_rsh_args '-p 22' -mca btl_tcp_if_include eth0 -x "
     "NCCL_SOCKET_IFNAME=eth0 --output-filename out -mca plm_rsh_no_tree_spawn true -mca plm_rsh_num_concurrent 64 -x PATH P", {}),
    ("Horovod", "mpich4", "-l -np 3 -ppn 2 -hosts n1,n2 -bind-to none -map-by slot -bootstrap=ssh -bootstrap-exec-args "
     "'-p 22' -iface eth0 -genv NCCL_SOCKET_IFNAME=eth0 P", {}),
    ("DeepSpeed", "openmpi4", "-n 3 -hostfile slots --mca btl ^openib --mca btl_tcp_if_include eth0 -x K=V P", {}),
    ("DeepSpeed", "mpich4", "-n 3 -ppn 2 -genv K=V -genv MASTER_ADDR n1 -hosts n1,n2 P", {}),
    ("DeepSpeed", "mpich4", "-ppn 2 -genv K V -hosts n1,n2 -n 1 -env RANK 0 P : -n 1 -env RANK 1 P : -n 1 -env RANK 2 P", {}),
    ("DeepSpeed", "mpich4", "-np 3 -ppn 2 --hostfile bare -env K=V P", {}),
    ("Kubeflow", "openmpi4", "--allow-run-as-root -np 3 -bind-to none -map-by slot -x NCCL_DEBUG=INFO -x PATH -mca pml ob1 P",
     {"OMPI_MCA_orte_default_hostfile": "bare", "OMPI_MCA_orte_keep_fqdn_hostnames": "true",
      "OMPI_MCA_orte_set_default_slots": 2, "OMPI_MCA_plm_rsh_args": "-o ConnectionAttempts=10"}),
    ("Kubeflow", "mpich4", "-n 3 P", {"HYDRA_HOST_FILE": "colons", "HYDRA_LAUNCH_EXTRA_ARGS": "-o ConnectionAttempts=10"}),
    ("Kubeflow", "mpich4", "-n 3 P", {"I_MPI_HYDRA_HOST_FILE": "colons", "I_MPI_PERHOST": 2,
                                      "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": "-o ConnectionAttempts=10"}),
])
def test_lines_that_tools_generate(tool, library, line, env, root, tmp_path):
    for name, text in {"slots": "n1 slots=2\nn2 slots=2\n", "colons": "n1:2\nn2:2\n", "bare": "n1\nn2\n"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "mpirun").symlink_to(MUSTER)
    job = run("sh", "-c", "./mpirun " + re.sub(r"\bP\b", mpi(library), line), cwd=tmp_path, env={"MUSTER_AGENT": None, **env})
    assert sorted(re.findall(r"rank=(\d) size=3 host=(\w+)", job.ok().out)) == [("0", "n1"), ("1", "n1"), ("2", "n2")]
    assert job.err == ""


def test_version_is_truthful_and_help_opens_with_the_common_options():
    assert re.fullmatch(r"muster \d\S+ .*\naccepts Open MPI and MPICH options\n", muster("--version").ok().out)
    lines = muster("--help").ok().out.splitlines()
    assert {"-n", "-H", "--hostfile", "-x", "--timeout", "--doctor"} <= {line.split()[0] for line in lines[:24]}
    assert max(map(len, lines)) <= 80


def test_man_page_has_every_option_and_parameter():
    page = (ROOT / "docs/muster.1").read_text().replace("\\-", "-")
    tables = "".join((ROOT / "src/cli" / name).read_text().split("/* clang-format")[1]
                     for name in ("table.c", "compat.c", "parameters.c", "torchrun.c"))
    names = [name for row in re.findall(r'^    \{((?:"[^"]+"\s*)+),', tables, re.M) for name in row.replace('"', " ").split()]
    names = set(names) - {"--build", "--parent", "--remove-self", "--on-terminal"}  # muster's words to its own daemons
    assert len(names) > 150 and not [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", page)]


@pytest.mark.slow
def test_cmake_finds_and_uses_it(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mpiexec").symlink_to(MUSTER)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nfind_package(MPI REQUIRED)\nenable_testing()\n"
        f"add_executable(p {ROOT}/tests/programs/mpi_probe.c)\ntarget_link_libraries(p MPI::MPI_C)\n"
        "add_test(NAME t COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:p>)\n")
    out = run("sh", "-ec", f"PATH={tmp_path}/bin:$PATH; cmake .; make; ctest -V", cwd=tmp_path).ok().out
    assert f"{tmp_path}/bin/mpiexec" in out and out.count(" size=3 ") == 3


@pytest.mark.parametrize("seed", range(24))
def test_placements_agree_with_open_mpi_and_hydra(seed):
    """The lines avoid just the differences that docs/migrating.md lists."""
    rng = random.Random(seed)
    slots = {host: rng.randint(1, 3) for host in rng.sample(["n1", "n2", "n3", "n4"], rng.randint(1, 4))}
    hosts, total = ",".join(f"{host}:{count}" for host, count in slots.items()), sum(slots.values())
    show = ["sh", "-c", "echo ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} $(hostname)"]
    if seed % 2:
        peer = ["mpiexec.hydra", "-launcher", "rsh", "-launcher-exec", STATE / "bin/rsh"]
        line = ["-hosts", hosts, *rng.choice([[], ["-ppn", rng.randint(1, 3)]]), "-n", rng.randint(1, 2 * total), *show]
        line += rng.choice([[], [":", "-n", rng.randint(1, 3), *show]])
    else:
        peer = ["mpirun.openmpi", "--allow-run-as-root", "--mca", "plm_rsh_agent", "rsh", "--mca", "rtc", "^hwloc"]
        count = ["-n", rng.randint(1, total)]
        line = ["-H", hosts, "--bind-to", "none", *rng.choice([
            [], count, ["--map-by", "slot", *count], ["-pernode"], ["-N", min(slots.values())],
            ["--map-by", "node", "-n", rng.randint(1, len(slots) * min(slots.values()))],
            ["--map-by", "slot", "--rank-by", "node", *count]]), *show]
    assert muster(*line).ok().lines == run(*peer, *line).ok().lines, line


def test_binding_stays_within_the_granted_cpus(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    show = [PYTHON, "-c", "import os; print(os.environ['MUSTER_RANK'], *sorted(os.sched_getaffinity(0)))"]

    def bound(granted, *options):
        return run("taskset", "-c", ",".join(map(str, granted)), MUSTER, "-n", "2", *options, *show).ok().lines

    first, last = cpus[0], cpus[-1]
    assert bound(cpus) == [f"{rank} {' '.join(map(str, cpus))}" for rank in (0, 1)]
    assert bound(cpus, "--bind-to", "hwthread") == [f"0 {first}", f"1 {last}"]
    assert bound([last], "--bind-to", "core") == bound(cpus, "--cpu-set", last) == [f"0 {last}", f"1 {last}"]
    assert bound(cpus, "-bind-to", f"user:{last},{first}") == [f"0 {last}", f"1 {first}"]
    (tmp_path / "ranks").write_text(f"rank 0=head slot={len(cpus) - 1}\nrank 1=head slot=0\n")
    assert bound(cpus, "--use-hwthread-cpus", "-rf", tmp_path / "ranks") == [f"0 {last}", f"1 {first}"]
    assert muster("-n", "1", "--report-bindings", "--cpu-set", last, "true").said == [f"rank 0 on head is bound to CPU {last}"]
    muster("-n", "1", "--cpu-set", "8000", "true").fails(125, "none of the CPUs 8000 is among those granted")


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"])
def test_gpus_are_divided(variable):
    line = ["--gpus-per-rank", "2", "sh", "-c", f"echo $RANK ${variable}"]
    assert muster("-n", "2", *line, env={variable: "4,5,7,0"}).ok().lines == ["0 4,5", "1 7,0"]
    muster("-n", "3", *line, env={variable: "4,5,7,0"}).fails(125, f"too few GPUs: 3 ranks would need 2 each, and {variable} has 4")


@pytest.mark.parametrize("launcher", [
    f"{MUSTER} -H n1:2,n2:2", f"mpiexec.hydra -launcher rsh -launcher-exec {STATE}/bin/rsh -hosts n1:2,n2:2 -n 4",
    "mpirun.openmpi --allow-run-as-root --mca plm_rsh_agent rsh --mca rtc ^hwloc --bind-to none -H n1:2,n2:2"])
def test_rank_wrapper_gives_the_same_under_any_launcher(launcher):
    assert run(*launcher.split(), "env", "CUDA_VISIBLE_DEVICES=5,6", MUSTER, *WRAPPED).ok().lines == WRAPPED_SHOWS


def test_torchrun_names_never_override_the_users():
    show = ["-H", "n1,n2", "sh", "-c", "echo $RANK $MASTER_ADDR $MASTER_PORT"]
    assert muster("-x", "RANK=7", *show, env={"MASTER_ADDR": "mine", "MASTER_PORT": 1}).ok().lines == ["7 mine 1"] * 2


@pytest.mark.slow
def test_gloo_all_reduce_across_hosts():
    program = ("import torch, torch.distributed as d; d.init_process_group('gloo'); t = torch.tensor([d.get_rank() + 1]);"
               "d.all_reduce(t); print(t.item())")
    assert muster("-H", "n1:2,n2", PYTHON, "-c", program, patience=150).ok().lines == ["6"] * 3


@pytest.mark.parametrize("agent, variables", [
    ("pbs_tmrsh", {"PBS_NODEFILE": "nodes"}), ("blaunch", {"LSB_DJOB_HOSTFILE": "nodes"}),
    ("blaunch", {"LSB_MCPU_HOSTS": "n1 2 n2 1"})])
def test_pbs_and_lsf_with_stand_ins(agent, variables, tmp_path):
    (tmp_path / "nodes").write_text("n1\nn1\nn2\n")
    script(tmp_path / agent, f'echo $1 >>{tmp_path}/log; exec {STATE}/bin/rsh "$@"')
    job = muster(ACTOR, "hello", cwd=tmp_path, env={**variables, "PATH": tmp_path, "MUSTER_AGENT": None})
    assert job.ok().lines == ["0/3 n1", "1/3 n1", "2/3 n2"] and sorted((tmp_path / "log").read_text().split()) == ["n1", "n2"]


def test_gdb_reads_the_mpir_table_while_the_ranks_are_held():
    steps = ["starti", "set var MPIR_being_debugged = 1", "break MPIR_Breakpoint", "continue",
             "print MPIR_proctable_size", "print MPIR_proctable[1].host_name", "print MPIR_proctable[1].executable_name",
             'eval "shell grep State /proc/%d/status", MPIR_proctable[1].pid', "echo letting go\\n", "continue"]
    out = run("gdb", "-batch", "-nx", *(word for step in steps for word in ("-ex", step)), "--args",
              BUILD / "muster", "-H", "n1,n2", ACTOR, "hello").ok().out
    assert re.search(r'= 2\n.*"n2"\n.*actor"\n', out) and "T (stopped)" in out
    assert "1/2 n2" in out.split("letting go")[1] and "exited normally" in out
