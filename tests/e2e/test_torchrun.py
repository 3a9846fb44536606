"""muster under the name torchrun. The slow tests compare it with Debian's PyTorch 1.13 and with conda-forge's 2.14."""

import os
import re
import signal
from pathlib import Path

import pytest

from cluster import CONDA, MUSTER, PYTHON, ROOT, Job, muster, on, run, script

OLDEST, NEWEST = Path("/usr/bin"), CONDA / "pytorch/bin"
TRAIN = ROOT / "tests/programs/train.py"
OURS = [MUSTER, "--as=torchrun"]
C10D = ["--rdzv_backend=c10d", "--rdzv_endpoint=n1:29400"]


def torchrun(*args, env=None, **how):
    return Job(*OURS, *args, env={"PYTHON_EXEC": PYTHON, **(env or {})}, **how)


def shell(text):
    return ["--no-python", "sh", "-c", text]


def pod(number, key, **more):
    """What Kubeflow's training operator gives a Pod of a PyTorchJob."""
    return {"RANK": number, "WORLD_SIZE": 2, "MASTER_ADDR": "n1", "MASTER_PORT": 23456, "PET_MASTER_ADDR": "n1",
            "PET_MASTER_PORT": 23456, "PET_NNODES": 2, "PET_NODE_RANK": number, "PET_NPROC_PER_NODE": 2, "MUSTER_KEY": key, **more}


def test_the_name_runs_a_script_or_module_with_the_python_beside_it(tmp_path):
    (tmp_path / "torchrun").symlink_to(MUSTER)
    script(tmp_path / "python3", f'PICKED=1 exec {PYTHON} "$@"')
    (tmp_path / "job.py").write_text("import os, sys; print(os.environ['PICKED'], os.environ['RANK'], *sys.argv[1:])")
    for what in (["job.py"], ["-m", "job"]):
        job = run(tmp_path / "torchrun", "--nproc_per_node=2", *what, "--nnodes", "${local_rank}", cwd=tmp_path)
        assert job.ok().lines == ["1 0 --nnodes 0", "1 1 --nnodes 1"] and job.err == ""
    assert max(map(len, run(tmp_path / "torchrun", "--help").ok().out.splitlines())) <= 80


def test_in_a_batch_job_it_stays_on_this_host_and_keeps_sruns_numbers():
    slurm = {"SLURM_JOB_ID": 1, "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_PROCID": 5, "RANK": 0, "WORLD_SIZE": 1}
    job = torchrun("--nproc-per-node", "2", *shell("echo $(hostname) $RANK/$WORLD_SIZE $SLURM_PROCID"), env=slurm, host="n3")
    assert job.finish().ok().lines == ["n3 0/2 5", "n3 1/2 5"]


def test_ranks_are_counted_from_cpus_and_gpus():
    assert run("taskset", "-c", min(os.sched_getaffinity(0)), *OURS, "--nproc-per-node=auto", *shell("echo")).ok().out == "\n"
    job = torchrun("--nproc-per-node=gpu", *shell("echo $LOCAL_RANK $CUDA_VISIBLE_DEVICES"), env={"CUDA_VISIBLE_DEVICES": "4,6,7"})
    assert job.finish().ok().lines == ["0 4,6,7", "1 4,6,7", "2 4,6,7"]
    job = torchrun("--nproc-per-node=gpu", "--virtual-local-rank", *shell("echo $LOCAL_RANK $CUDA_VISIBLE_DEVICES"),
                   env={"CUDA_VISIBLE_DEVICES": "4,6"})
    assert job.finish().ok().lines == ["0 4", "0 6"]
    torchrun("--nproc-per-node=gpu", "a.py", env={"CUDA_VISIBLE_DEVICES": ""}).finish().fails(125, "no GPU")


def test_pods_meet_by_their_variables_and_can_leave_rank_0_its_port(key):
    listen = f"[ $RANK != 0 ] || {PYTHON} -c 'import socket; socket.create_server((\"\", 23456))'"
    show = shell(f"{listen} && echo $RANK/$WORLD_SIZE $GROUP_RANK $MASTER_ADDR:$MASTER_PORT")
    jobs = [torchrun(*show, env=pod(number, key, TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1), host=host)
            for number, host in enumerate(["n1", "n2"])]
    assert [job.finish().ok().lines for job in jobs] == [["0/4 0 n1:23456", "1/4 0 n1:23456"], ["2/4 1 n1:23456", "3/4 1 n1:23456"]]


def test_c10d_makes_the_endpoint_node_0_whatever_else_numbers_it(key):
    show = shell("echo $GROUP_RANK $TORCHELASTIC_RUN_ID; [ $MASTER_PORT != 29400 ]")
    jobs = [torchrun("--nnodes=2", *C10D, "--rdzv_id=77", *show, host=host,
                     env={"MUSTER_KEY": key, "SLURM_NODEID": number, "MASTER_PORT": 29400}) for number, host in enumerate(["n2", "n1"])]
    assert [job.finish().ok().out for job in jobs] == ["1 77\n", "0 77\n"]


def test_pods_that_would_not_meet_do_not_run(key):
    torchrun("a.py", env=pod(0, None)).finish().fails(125, "must share a key", hint="torchrun --keygen")
    muster("true", env=pod(0, key)).fails(125, "PET_NNODES=2", hint="--as=torchrun")


def test_an_inner_torchrun_finds_the_key_of_the_outer_mpirun(key, tmp_path):
    (tmp_path / "mpirun").symlink_to(MUSTER)
    inner = [*OURS, "--nnodes=2", *C10D, *shell("echo $RANK/$WORLD_SIZE $(hostname)")]
    job = run(tmp_path / "mpirun", "-H", "n1,n2", "--wdir", "/", *inner, env={"MUSTER_KEY": key.name}, cwd=key.parent)
    assert job.ok().lines == ["0/2 n1", "1/2 n2"]


def test_a_range_of_hosts_waits_for_the_last_call(key):
    def node(host, *options):
        return torchrun("--nnodes=1:2", *C10D, *options, *shell("echo $WORLD_SIZE"), host=host, env={"MUSTER_KEY": key})

    assert node("n1", "--rdzv-conf=last_call_timeout=0").finish().ok().out == "1\n"
    first = node("n1").expect("any further hosts", 2, stream="stderr")  # the second comes after 3 s, when plain muster would start
    assert [job.finish().ok().out for job in (node("n2"), first)] == ["2\n"] * 2


def test_mpi_in_one_rank_is_a_world_of_one():
    mpi4py = f"{PYTHON} -c 'from mpi4py import MPI; print(MPI.COMM_WORLD.size)'"
    job = torchrun("--nproc-per-node=2", *shell(f"env | grep -E '^(PMI|OMPI_COMM|MPI_LOCAL|PALS)'; [ $RANK = 1 ] || {mpi4py}"))
    assert job.finish().ok().out == "1\n" and job.err == ""


def test_the_store_of_one_host_is_on_loopback_and_needs_a_free_port():
    job = torchrun("--master-port=5000", *shell("echo ready $$; exec sleep 300"), host="n1")
    job.ready(1)
    assert on("n1", "ss -Hltn sport = 5000").split()[3] == "127.0.0.1:5000"
    second = torchrun("--master-port=5000", *shell("echo started"), host="n1").finish()
    assert second.fails(125, "cannot open PyTorch's store on n1, port 5000: Address in use", hint="--master-port").out == ""
    job.signal(signal.SIGTERM).finish()
    assert muster("-n", "1", "sh", "-c", "ss -Hltn sport = $MASTER_PORT", env={"TORCHELASTIC_USE_AGENT_STORE": "True"}).ok().out == ""


def test_the_store_bounds_its_connections():
    rank = ("import os, socket; calls = [socket.create_connection(('127.0.0.1', int(os.environ['MASTER_PORT']))) for _ in range(257)];"
            "calls[255].send(b'\\6'); print(len(calls[256].recv(8)), len(calls[255].recv(8)))")
    job = torchrun("--no-python", PYTHON, "-c", rank).finish().ok()
    assert job.out == "0 8\n" and "limit of 256 connections" in job.err


def logs_in(directory):
    return {re.sub(r"^id_\w+/", "", str(path.relative_to(directory))): path.read_text() for path in directory.glob("**/*.log")}


def test_each_host_writes_its_own_log_files_for_each_attempt(key, tmp_path):
    options = ["--nnodes=2", *C10D, "--rdzv-id=id", "--max-restarts=1", "--nproc-per-node=2", "-r", "1:1", "-t", "0:1", "--role=w"]
    rank = shell(f"cd {tmp_path}; echo $RANK; [ $MUSTER_RESTART = 1 ] && exit; touch done$RANK; [ $RANK = 0 ] || exec sleep 300;"
                 "until [ -e done1 -a -e done2 -a -e done3 ]; do sleep 0.01; done; exit 1")
    jobs = {host: torchrun(*options, "--log-dir", tmp_path / host, *rank, host=host, env={"MUSTER_KEY": key}) for host in ("n1", "n2")}
    for first, (host, job) in zip((0, 2), jobs.items()):
        assert job.finish().ok().lines == [f"[w0]:{first}"] * 2
        assert logs_in(tmp_path / host) == {f"attempt_{n}/{i}/stdout.log": f"{first + i}\n" for n in (0, 1) for i in (0, 1)}


def test_last_words_that_went_to_a_file_are_shown(tmp_path):
    job = torchrun("-r3", "--log-dir", tmp_path, *shell("echo Error: no data >&2; exit 3")).finish()
    assert "    Error: no data\n" in job.fails(3, "rank 0").err


def side_by_side(tools, hosts, *args, env):
    """The jobs of real torchrun, and then muster's."""
    for launcher in ([tools / "torchrun"], OURS):
        jobs = [Job(*launcher, *args, host=host, env=env(number)) for number, host in enumerate(hosts)]
        yield [job.finish(patience=150).ok() for job in jobs]


# On Python 3.11, torchrun 1.13 fails on the streams 0 and 3, and 0 is its default.
STREAMS = ["-r", "0:1,1:1,2:2", "-t", "0:2,1:1", "--monitor_interval=0.1"]
# Where the releases differ, muster follows the newest: PyTorch 2.2 renamed this variable.
DIFFERENT = {OLDEST: {"NCCL_ASYNC_ERROR_HANDLING"}, NEWEST: set()}


@pytest.mark.slow
@pytest.mark.parametrize("tools, options, chosen", [(OLDEST, [], set()), (NEWEST, [*C10D, "--rdzv_id=a"], {"MASTER_ADDR", "MASTER_PORT"})],
                         ids=["1.13-static", "2.14-c10d"])
def test_ranks_have_real_torchruns_variables(tools, options, chosen, key, tmp_path):
    dump = script(tmp_path / "dump", f"env -0 >{tmp_path}/env$RANK")
    seen = []
    for _ in side_by_side(tools, ["n1", "n2"], *options, "--role=r", "--max_restarts=2", "--no_python", *STREAMS, "--log_dir", tmp_path,
                          dump, env=lambda number: pod(number, key, LANG="C.UTF-8", MUSTER_AGENT=None, MUSTER_V=None)):
        seen.append([dict(entry.split("=", 1) for entry in (tmp_path / f"env{rank}").read_text().split("\0")[:-1]) for rank in range(4)])
    for theirs, ours in zip(*seen):
        assert all(ours[name] for name in chosen | {"TORCHELASTIC_ERROR_FILE"})
        same = set(theirs) - DIFFERENT[tools] - chosen - {"TORCHELASTIC_ERROR_FILE"}
        assert {"ROLE_NAME", "OMP_NUM_THREADS"} < same
        assert {name: ours.get(name) for name in same} == {name: theirs[name] for name in same}


@pytest.mark.slow
@pytest.mark.parametrize("tools, tag", [(OLDEST, []), (NEWEST, ["--log_line_prefix_template=${hostname}:$rank:$other "])],
                         ids=["1.13", "2.14"])
def test_output_and_log_files_are_real_torchruns(tools, tag, tmp_path):
    seen = []
    for [job] in side_by_side(tools, ["n1"], "--nproc_per_node=3", "--rdzv_id=id", "--master_port=5000", *STREAMS, *tag,
                              "--log_dir", tmp_path / "logs", "--no_python", "sh", "-c",
                              "echo out ${local_rank} '$$'; echo err $RANK >&2", env=lambda _: {}):
        seen.append((job.lines, sorted(re.findall(r"^.*err \d$", job.err, re.M)), logs_in(tmp_path / "logs")))
        (tmp_path / "logs").rename(tmp_path / f"logs{len(seen)}")
    assert seen[0] == seen[1] and len(seen[1][2]) == 4


@pytest.mark.slow
@pytest.mark.parametrize("tools", [OLDEST, NEWEST], ids=["1.13", "2.14"])
def test_the_store_outlives_rank_0_and_answers_as_real_torchruns(tools, key, tmp_path):
    theirs, ours = [jobs[1].out for jobs in side_by_side(
        tools, ["n1", "n2"], *STREAMS[-1:], "-r", "1:1", "-t", "1:1", "--log_dir", tmp_path,
        ROOT / "tests/programs/torch_store.py", tmp_path,
        env=lambda number: pod(number, key, PET_NPROC_PER_NODE=1, PYTHON_EXEC=tools / "python3"))]
    assert ours == theirs and ours.endswith("get b'1099511627772'\n") and ("barrier None" in ours) == (tools == NEWEST)


@pytest.mark.slow
def test_gloo_across_pods_restarts_on_the_same_port(key):
    jobs = [torchrun("--max-restarts=1", TRAIN, 1, 2, env=pod(number, key, PET_NPROC_PER_NODE=1), host=host)
            for number, host in enumerate(["n1", "n2"])]
    jobs[0].ready(1)
    os.kill(*jobs[1].ready(1), signal.SIGKILL)
    for job in jobs:
        assert re.findall("restart=.*", job.finish().ok().out) == ["restart=0 size=2 sum=3", "restart=1 size=2 sum=3"]


@pytest.mark.slow
def test_gloo_shrinks_and_grows(key):
    def node(host):
        return torchrun("--nnodes=2:3", *C10D, "--max-restarts=3", TRAIN, 1, 3, host=host, env={"MUSTER_KEY": key})

    first, second, third = [job.expect("restart=0 size=3 sum=6") for job in list(map(node, ["n1", "n2", "n3"]))]
    third.signal(signal.SIGKILL).finish()
    for job in (first, second):
        job.expect("restart=1 size=2 sum=3")
    for job in (node("n4"), first, second):
        assert job.finish().ok().out.endswith("restart=1 size=3 sum=6\n")
