"""Whatever the request, each host's ranks get what the job holds there. These run under tests/cluster/with-slurm."""

import functools
import random
import re

import pytest

from cluster import ACTOR, MUSTER, greetings, run, script, wait_for
from test_slurm import SLURM

pytestmark = pytest.mark.slurm

# Slurm tells a step its CPUs and GPUs in variables, and here confines it to neither.
SHOW = ("echo rank=$MUSTER_RANK host=$(hostname) cpus=$SLURM_CPUS_ON_NODE gpus=$CUDA_VISIBLE_DEVICES "
        "slurm=$SLURM_PROCID/$SLURM_NTASKS,$SLURM_LOCALID,$SLURM_NODEID,$SLURM_GTIDS "
        "ours=$MUSTER_RANK/$MUSTER_SIZE,$MUSTER_LOCAL_RANK,$MUSTER_NODE_RANK,")

REQUESTS = [
    "-N2 -n2 --gpus=8",
    "-N2 --ntasks-per-node=4 --gpus-per-task=1",
    "-N3 -n7 --gpus-per-task=1",
    "-N3 -n3 --gpus=model:7",
    "-N2 -n4 -c2 --mem-per-cpu=300",
    "-N2 -n2 --gres=gpu:1 --exclusive",
    "-N2 -n4 --ntasks-per-gpu=2",
    "-N2 --gpus-per-node=2 --cpus-per-gpu=2 --mem-per-gpu=200",
    "-N1 -n1 -w n1 : -N2 -n4 -w n2,n3 --gpus-per-task=1",
]


def random_request(seed):
    choose = random.Random(seed).choice
    nodes, cpus = choose([2, 3]), choose([1, 1, 2])
    tasks = choose(range(nodes, nodes * 4 // cpus + 1))
    gpus = choose([f"--gpus={choose(range(nodes, 4 * nodes + 1))}", "--gpus-per-task=1", f"--gpus-per-node={choose([1, 3])}",
                   f"--gres=gpu:model:{choose([2, 4])}", ""])
    return f"-N{nodes} -n{tasks} -c{cpus} {gpus} {choose(['', '--mem=500', '--mem-per-cpu=250'])}".strip()


def allocate(how, request, commands, tmp_path):
    """The output of a job script. `sbatch --wait` would add seconds."""
    job = script(tmp_path / "job", f"exec >{tmp_path}/out 2>&1\n{commands}\ntouch {tmp_path}/done")
    options = ["-o", "/dev/null"] if how == "sbatch" else []
    run(how, "-Q", *options, *request.split(), job, env=SLURM).ok()
    wait_for((tmp_path / "done").exists, "the job")
    return (tmp_path / "out").read_text()


def numbers(ranges):
    spans = [[int(end) for end in part.split("-")] for part in ranges.split(",") if part]
    return [number for span in spans for number in range(span[0], span[-1] + 1)]


@functools.cache
def host_names(pattern):
    return run("scontrol", "show", "hostnames", pattern, env=SLURM).ok().out.split()


def held(text):
    """The count of CPUs and the list of GPUs on each host, from `scontrol show job -d`."""
    return {host: (len(numbers(cpus)), numbers("".join(re.findall(r"IDX:([-\d,]+)", gres))))
            for pattern, cpus, gres in re.findall(r" Nodes=(\S+) CPU_IDs=(\S+) Mem=\d+ GRES=(\S*)", text)
            for host in host_names(pattern)}


@pytest.mark.parametrize("how, asked", [
    *((how, asked) for asked in REQUESTS for how in ("sbatch", "salloc")),
    *((("sbatch", "salloc")[seed % 2], random_request(seed)) for seed in range(24))])
def test_ranks_get_what_the_job_holds(how, asked, tmp_path):
    out = allocate(how, asked, f"""export SRUN_CPUS_PER_TASK=${{SLURM_CPUS_PER_TASK:-1}}
        scontrol show job -d $SLURM_JOB_ID >{tmp_path}/held
        {MUSTER} sh -c '{SHOW}'""", tmp_path)
    assert all(line.startswith("rank=") for line in out.splitlines()), out
    ranks = [dict(word.split("=") for word in line.split()) for line in out.splitlines()]
    expected = held((tmp_path / "held").read_text())
    assert {rank["host"] for rank in ranks} == set(expected)
    for rank in ranks:
        assert (int(rank["cpus"]), numbers(rank["gpus"])) == expected[rank["host"]], out
        assert rank["slurm"] == rank["ours"]
    if " -n" in asked:
        assert len(ranks) == sum(map(int, re.findall(r" -n(\d+)", asked)))


def test_step_gets_all_of_the_memory(tmp_path):
    out = allocate("salloc", "-N2 -n4 --mem-per-cpu=300", f"{MUSTER} -n 1 --ppn 1 scontrol show step", tmp_path)
    assert "mem=1200M" in out or "TRES=(null)" in out, out  # the second is an external launcher, which has no limit of its own


@pytest.mark.parametrize("step, hosts", [
    ("-N1 -n1 -w n2", ["n2"]),
    ("-N2 -n3 -w n2,n3 -m cyclic", ["n2", "n2", "n3"]),
    ("-N1 -n1 -w n1 --preserve-env", ["n1", "n1", "n2", "n2", "n3", "n3"]),
])
def test_hosts_inside_a_step(step, hosts, tmp_path):
    out = allocate("sbatch", "-N3 -n6 --ntasks-per-node=2 --gpus-per-task=1",
                   f"srun -Q {step} sh -c '[ $SLURM_PROCID != 0 ] || exec {MUSTER} {ACTOR} hello'", tmp_path)
    assert sorted(line for line in out.splitlines() if not line.startswith("srun: ")) == greetings(hosts), out


def test_cpu_job_asks_the_controller_nothing_more(tmp_path):
    out = allocate("sbatch", "-N3 -n7", f"{MUSTER} -v true", tmp_path)
    assert out.count("running srun") == 1 and "scontrol" not in out
