"""muster names the odd rank of a hang, and the slow rank of a job that runs."""

import json
import os
import re
import shutil
import signal
import sysconfig
from pathlib import Path

import pytest

from cluster import CONDA, MUSTER, PYTHON, ROOT, Job, find, muster, run, start, wait_for
from mishap import mishap, place, verdict_becomes

THREE = ["-H", "n1:2,n2"]
BARRIER = f"MPI_Barrier at {place('MPI_Barrier')}"
RECEIVE = f"MPI_Recv at {place('/* main */')}"
OTHERS = f", and the other 2 wait in {BARRIER}"
VERDICTS = {
    "deadlock": rf"rank 1 on \S+ waits in {RECEIVE}{OTHERS}",
    "skip": rf"rank 1 on \S+ waits in MPI_Finalize at {place('MPI_Finalize')}{OTHERS}",
    "swap": rf"rank 0 on \S+ and rank 1 on \S+ wait in {RECEIVE}, and rank 2 on \S+ waits in {BARRIER}",
    "thread": rf"rank 1 on \S+ waits in MPI_Recv at {place('/* thread */')}{OTHERS}",
    "blocked": rf"rank 1 on \S+ is blocked in the kernel \(\w+\) at {place('CLONE_VFORK')}{OTHERS}",
}
TORCH = ROOT / "tests/programs/torch_mishap.py"
TORCH_PYTHONS = [pytest.param(PYTHON, id="Debian"), pytest.param(CONDA / "pytorch/bin/python3", id="conda-forge")]


@pytest.mark.parametrize("library, mode", [*(("openmpi", mode) for mode in VERDICTS), ("mpich", "deadlock"), ("mpich", "skip")])
def test_verdict_names_the_odd_rank(library, mode):
    job = start(*THREE, mishap(library), mode).expect("step 1", 3)
    out = verdict_becomes(VERDICTS[mode])
    job.signal(signal.SIGTERM).finish()
    assert out.count("  and in its ") == (mode == "thread"), out  # no idle thread is shown


def test_equal_stacks_are_shown_once_through_a_deep_tree():
    job = start("--fanout", 2, "-H", "n[1-4]", mishap("openmpi"), "deadlock").expect("step 1", 4)
    out = verdict_becomes(f"rank 1 on n2 waits in {RECEIVE}, and the other 3 wait in {BARRIER}")
    assert out.endswith(f"stack of 3 ranks: 0,2-3\n    MPI_Barrier\n    main at {place('MPI_Barrier')}\n")
    ranks = json.loads(muster("--status", "--stacks", "--json").out)["ranks"]
    assert [rank["place"] for rank in ranks] == [BARRIER, RECEIVE, BARRIER, BARRIER] and "\nmain\n" in ranks[0]["stack"]
    job.signal(signal.SIGTERM).finish()


def test_stopped_rank_is_named():
    job = start("-H", "n1,n2,n3", mishap("openmpi"), "loop", -1).expect("step 1", 3)
    os.kill(*find("mishap", "n2"), signal.SIGSTOP)
    verdict_becomes(f"rank 1 on n2 is stopped, and the other 2 wait in MPI_Allreduce at {place('MPI_Allreduce')}")
    job.signal(signal.SIGQUIT).finish()


def test_time_limit_ends_with_the_verdict_and_the_report_keeps_the_stacks(tmp_path):
    job = muster(*THREE, "--report", tmp_path / "report", "--idle-timeout", 2, "--startup-timeout", 60, mishap("openmpi"), "deadlock")
    job.fails(124, f"--idle-timeout of 2 s; {VERDICTS['deadlock']}; ended 3 ranks$")
    assert "stack of 2 ranks: 0,2\n    MPI_Barrier\n" in job.err
    report = json.loads((tmp_path / "report").read_text())
    [odd] = [stack for stack in report["attempts"][0]["stacks"] if stack["place"] == RECEIVE]
    assert odd["ranks"] == [{"world": 0, "rank": 1}] and report["cause"]["message"] == job.said[0]
    assert {"function": "main", "source": place("/* main */"), "python": False} in odd["threads"][0]["frames"]


RAISES = """from mpi4py import MPI
if MPI.COMM_WORLD.rank == 1:
    raise ValueError("bad batch")
MPI.COMM_WORLD.Barrier()
"""


def test_rank_that_raised_and_waits_in_finalize_is_named_unasked_and_nothing_is_ended():
    raised = "rank 1 on n1 waits in MPI_Finalize after an exception (ValueError: bad batch)"
    job = start(*THREE, PYTHON, "-c", RAISES).expect(f"muster: {raised}; ", stream="stderr")
    assert muster("--status").ok().out.startswith(raised + "\n")
    verdict_becomes(re.escape(raised) + ", and the other 2 wait in MPI_Barrier at <string>:4")
    assert job.signal(signal.SIGTERM).finish().said[1:] == ["interrupted by SIGTERM; ended 3 ranks"]


@pytest.fixture
def start_torch():
    return lambda python, *args: start("-H", "n1,n2", python, TORCH, *args)


@pytest.mark.slow
@pytest.mark.parametrize("python", TORCH_PYTHONS)
def test_stuck_dataloader_worker_is_named(python, start_torch):
    job = start_torch(python, "loader").expect("step 2", 2)
    stuck, reduce = place("# stuck", TORCH), place("# each batch", TORCH)
    out = verdict_becomes(f"rank 1 on n2 is at {stuck}, and rank 0 on n1 waits in all_reduce at {reduce}")
    job.signal(signal.SIGTERM).finish()
    assert re.search(rf"stack of 1 rank: 1, in its child \d+\n    \w*sleep\n    __getitem__ at {stuck}\n  and in its main thread:\n", out)
    assert f"stack of 1 rank: 0\n    all_reduce\n    train at {reduce}\n" in out and out.count("  and in its ") == 1, out


@pytest.mark.slow
def test_pytorch_rank_that_skips_a_collective_is_named(start_torch):
    job = start_torch(PYTHON, "skip").expect("step 3", 2)
    verdict_becomes(f"rank 1 on n2 waits in recv at {place('dist.recv', TORCH)}, and rank 0 on n1 waits in all_reduce at .*")
    job.signal(signal.SIGTERM).finish()


def profile(seconds=9.6, **how):
    """The ranks' steps take a second, and so dwarf any wait for a CPU."""
    return muster("--status", "--profile", seconds, **how).ok().out


def assert_slow(out, function):
    slow = r"rank 1 on \S+ is slow: the others wait for \d+% of the time, and it spends \d+% in "
    assert re.match(slow + re.escape(function) + "\n", out), out


def test_profile_names_the_slow_rank_of_an_mpi_job():
    job = start(*THREE, mishap("openmpi"), "loop", 1).expect("step 1", 3)
    as_json = start("--status", "--profile", 9.6, "--json")
    out, result = profile(), json.loads(as_json.finish().ok().out)
    job.signal(signal.SIGTERM).finish()
    assert_slow(out, "compute (mishap.c)")
    assert re.search(r"%  compute \(mishap.c\)\n.*%  MPI_Allreduce\n", out)
    assert result["profile"]["slow_ranks"] == [{"world": 0, "rank": 1, "host": "n1"}]
    assert all(sum(f["samples"] for f in rank["functions"]) == rank["samples"] > 0 for rank in result["ranks"])


def test_profile_says_that_an_even_mpi_job_is_balanced():
    job = start(*THREE, mishap("openmpi"), "loop", -1).expect("step 1", 3)
    assert profile(3).startswith("the job is balanced")
    job.signal(signal.SIGTERM).finish()


@pytest.mark.slow
@pytest.mark.parametrize("slow", [1, -1], ids=["slow", "balanced"])
def test_profile_of_pytorch(slow, start_torch):
    job = start_torch(CONDA / "pytorch/bin/python3", "loop", slow).expect("warm", 2)
    out = profile(9.6 if slow == 1 else 3)
    job.signal(signal.SIGTERM).finish()
    if slow == 1:
        assert_slow(out, "compute (torch_mishap.py)")
    else:
        assert out.startswith("the job is balanced")


@pytest.fixture
def bare_root(root, tmp_path):
    """bare_root(PROGRAM, FOLDER...) is the command that runs muster, as an ordinary user, in a root that holds
    only muster, the program, its libraries and those folders."""
    def make(program, *folders):
        top = tmp_path / "root"
        for path in [program, *re.findall(r"(/\S+) \(0x", run("ldd", program).ok().out)]:
            inside = top / os.path.relpath(path, "/")
            inside.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, inside)
        shutil.copy(MUSTER, top)
        (top / "tmp").mkdir(exist_ok=True)
        (top / "tmp").chmod(0o1777)
        mounts = "".join(f'mount --mkdir --rbind {folder} "$0{folder}"; ' for folder in ("/proc", "/dev", "/sys", *folders))
        return ["unshare", "--mount", "sh", "-ec", mounts + 'exec chroot --userspec=4716:4716 "$0" /muster "$@"', top]
    return make


@pytest.mark.slow
def test_hangs_and_slow_ranks_are_named_in_a_root_that_holds_only_the_program_and_muster(bare_root):
    program = mishap("mpich")
    enter = bare_root(program)
    for mode in ("skip", "swap", "blocked"):
        job = run(*enter, "-n", 3, "--idle-timeout", 1.5, "--startup-timeout", 60, program, mode)
        job.fails(124, VERDICTS[mode])
    job = Job(*enter, "-n", 3, program, "loop", 1).expect("step 1", 3)
    out = run(*enter, "--status", "--profile", 9.6).ok().out
    job.signal(signal.SIGTERM).finish()
    assert_slow(out, "compute (mishap.c)")


@pytest.mark.slow
def test_stuck_dataloader_worker_is_named_in_a_bare_root(bare_root):
    python = CONDA / "pytorch/bin/python3"
    enter = bare_root(python, CONDA / "pytorch", TORCH.parent, Path("/lib", sysconfig.get_config_var("MULTIARCH")))
    job = Job(*enter, "-n", 2, "-x", "USER=nobody", python, TORCH, "loader").expect("step 2", 2)
    stuck = re.compile(rf"rank 1 on \S+ is at {place('# stuck', TORCH)}, and rank 0 on \S+ waits in all_reduce")
    wait_for(lambda: stuck.search(run(*enter, "--status", "--stacks").ok().out), "the verdict")
    job.signal(signal.SIGTERM).finish()


@pytest.mark.slow
def test_rank_that_raised_is_named_in_a_bare_root(bare_root):
    enter = bare_root(PYTHON, "/usr/lib", "/usr/share/openmpi", "/etc/alternatives")
    job = Job(*enter, "-n", 3, PYTHON, "-c", RAISES)
    job.expect("waits in MPI_Finalize after an exception (ValueError: bad batch)", stream="stderr")
    assert re.match(r"rank 1 on \S+ waits in MPI_Finalize after", job.signal(signal.SIGTERM).finish().said[0])
