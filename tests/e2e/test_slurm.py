"""These run under tests/cluster/with-slurm, on three nodes."""

import functools
import os
import random
import re
import shutil

import pytest

from cluster import ACTOR, CONDA, MUSTER, ROOT, find, greetings, mpi, run, script, wait_for
from slurm_jobs import SLURM
from wrapped import WRAPPED, WRAPPED_SHOWS

pytestmark = pytest.mark.slurm


def batch(tmp_path, request, command, **env):
    run("sbatch", "--wait", "-o", tmp_path / "out", *request.split(), "--wrap", command, env={**SLURM, **env}).ok()
    return (tmp_path / "out").read_text()


def test_hosts_and_uneven_counts_come_from_the_allocation_in_one_step(tmp_path):
    out = batch(tmp_path, "-N3 -n7", f"echo $SLURM_TASKS_PER_NODE; {MUSTER} -v {ACTOR} hello")
    assert out.startswith("4,2,1\n") and out.count("running srun") == 1 and "running ssh" not in out
    assert sorted(line for line in out.splitlines() if "/7 " in line) == greetings(["n1"] * 4 + ["n2"] * 2 + ["n3"])


@pytest.mark.parametrize("library", ["mpich5", "openmpi4", "openmpi5"])
def test_mpi_from_salloc_on_hosts_without_muster(library, uninstalled):
    uninstalled("n1 n2 n3")
    job = run("salloc", "-Q", "-N3", "--ntasks-per-node=2", MUSTER, mpi(library), env=SLURM)
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n1", "n2", "n2", "n3", "n3"]


def test_scancel_leaves_nothing(tmp_path):
    number = run("sbatch", "--parsable", "-N3", "-n5", "-o", tmp_path / "out", "--wrap",
                 f"{MUSTER} sh -c \"trap '' TERM; setsid sleep 300 & {mpi('openmpi4')} hang\"", env=SLURM).ok().out.strip()
    wait_for(lambda: (tmp_path / "out").exists() and (tmp_path / "out").read_text().count("ready") == 5, "the ranks")
    run("scancel", number, env=SLURM).ok()
    wait_for(lambda: not find("musterd"), "the daemons to end")


def test_rank_wrapper_under_srun():
    srun = ["srun", "-N2", "-w", "n1,n2", "--ntasks-per-node=2", "env", "CUDA_VISIBLE_DEVICES=5,6", MUSTER]
    assert run(*srun, *WRAPPED, env=SLURM).ok().lines == WRAPPED_SHOWS
    assert set(run(*srun, "--as=rank", "sh", "-c", "echo $MASTER_ADDR", env=SLURM).ok().lines) == {"n1"}


def test_apptainer_example(tmp_path, key, mount):
    """Apptainer runs here only for an ordinary user, so a stand-in on PATH becomes one first."""
    shared = ROOT.parent / "apptainer"
    for name in ("image/bin", "image/etc", "image/tmp", "image/proc", "image/dev", "bin", "home", "conda"):
        (shared / name).mkdir(parents=True)
    for program in (MUSTER, ACTOR, "/bin/busybox"):
        shutil.copy(program, shared / "image/bin")
    (shared / "image/bin/sh").symlink_to("busybox")
    for file in (shared / "image/job.key", shared / "image/etc/hosts"):
        file.touch()
    shutil.copy(key, shared / "key")
    os.chown(shared / "key", 65534, 65534)
    os.chown(shared / "home", 65534, 65534)
    mount("n1 n2 n3", f"--bind {CONDA}/apptainer", f"{shared}/conda")
    (shared / "bin/apptainer").write_text(
        f"#!/bin/sh\nexec setpriv --reuid 65534 --regid 65534 --clear-groups env HOME={shared}/home "
        f'PATH={shared}/conda/bin:$PATH {shared}/conda/bin/apptainer -s "$@"\n')
    (shared / "bin/apptainer").chmod(0o755)
    out = batch(tmp_path, "-N3", f"PATH={shared}/bin:$PATH {ROOT}/docs/examples/apptainer.sh {shared}/image "
                f"{shared}/key --wdir / actor hello")
    assert sorted(line for line in out.splitlines() if "/6 " in line) == greetings(["n1", "n1", "n2", "n2", "n3", "n3"]), out


# Whatever the request, each host's ranks get what the job holds there.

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


@pytest.mark.parametrize("how, asked, options", [
    *((how, asked, "") for asked in REQUESTS for how in ("sbatch", "salloc")),
    *(("sbatch", asked, "--restarts 1") for asked in REQUESTS),  # which rules out --external-launcher
    *((("sbatch", "salloc")[seed % 2], random_request(seed), "--restarts 1" * (seed % 3 == 0)) for seed in range(24))])
def test_ranks_get_what_the_job_holds(how, asked, options, tmp_path):
    out = allocate(how, asked, f"""export SRUN_CPUS_PER_TASK=${{SLURM_CPUS_PER_TASK:-1}}
        scontrol show job -d $SLURM_JOB_ID >{tmp_path}/held
        {MUSTER} {options} sh -c '{SHOW}'""", tmp_path)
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


def test_a_pool_has_the_whole_allocation(tmp_path):
    out = batch(tmp_path, "-N3 -n5", f"{MUSTER} --pool sh -c '{MUSTER} {ACTOR} hello; {MUSTER} -H n3 {ACTOR} hello'")
    assert sorted(out.splitlines()) == sorted(greetings(["n1"] * 3 + ["n2", "n3"]) + ["0/1 n3"])


def test_every_rank_is_in_a_step_that_lists_the_worlds_hosts(tmp_path):
    show = "sh -c 'echo $(hostname) $SLURM_STEP_NODELIST $SLURM_STEP_NUM_NODES ${SLURM_STEP_ID:+step}'"
    out = allocate("sbatch", "-N3 -n7 --gpus-per-task=1", f"{MUSTER} --ppn 1 {show}; {MUSTER} -H n3,n1 {show}", tmp_path)
    assert sorted(out.splitlines()) == ["n1 n3,n1 2 step", "n1 n[1-3] 3 step", "n2 n[1-3] 3 step",
                                        "n3 n3,n1 2 step", "n3 n[1-3] 3 step"]


@pytest.mark.parametrize("options, scratch", [("", ["/scratch/n1", "/scratch/n2"]), ("-x SITE_SCRATCH=/mine", ["/mine"] * 2)])
def test_task_prologs_value_stays_on_its_host(options, scratch, tmp_path):
    out = allocate("sbatch", "-N2 -w n1,n2", f"f=kept {MUSTER} {options} --ppn 1 sh -c 'echo $SITE_SCRATCH $f'", tmp_path)
    assert sorted(out.splitlines()) == [f"{path} kept" for path in scratch]


def test_first_host_keeps_the_gpus_and_cpus_that_the_script_chose(tmp_path):
    cpu = max(os.sched_getaffinity(0))
    out = allocate("sbatch", "-N1 -n1 --gpus=4", f"CUDA_VISIBLE_DEVICES=2 taskset -c {cpu} {MUSTER} "
                   "sh -c 'echo $CUDA_VISIBLE_DEVICES $(grep Cpus_allowed_list /proc/self/status)'", tmp_path)
    assert out == f"2 Cpus_allowed_list: {cpu}\n"
