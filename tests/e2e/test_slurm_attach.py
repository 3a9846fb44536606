"""Reaching a job from a login node by Slurm's job id. These run under tests/cluster/with-slurm, with no sshd."""

import signal

import pytest

from cluster import MUSTER, muster, run, start, wait_for
from running_jobs import WAITS, finish_ranks
from slurm_jobs import SLURM

pytestmark = pytest.mark.slurm


def test_batch_job_that_fills_its_nodes_is_reached_by_its_id(tmp_path, terminal, uninstalled):
    (tmp_path / "own").write_bytes(open(MUSTER, "rb").read())
    (tmp_path / "own").chmod(0o755)
    uninstalled("n1 n2 n3")
    job = run("sbatch", "--parsable", "--array=4", "-N3", "--ntasks-per-node=1", "-c4", "--mem=0", "-o", "out", "--wrap",
              f"./own sh -c 'echo ready; {WAITS}; exit 6'", env=SLURM, cwd=tmp_path).ok().out.strip()
    wait_for(lambda: (tmp_path / "out").exists() and (tmp_path / "out").read_text().count("ready") == 3, "the ranks")
    assert '"phase": "run"' in muster("--status", "--json", "--job", job, env=SLURM).ok().out
    entered = muster("--exec", 2, "--job", f"{job}_4", "sh", "-c", "hostname; cat; exit 3", data=b"typed\n", env=SLURM)
    assert (entered.out, entered.status) == ("n3\ntyped\n", 3)
    variables = " ".join(f"{name}={value}" for name, value in SLURM.items() if value)
    terminal.type(f"{variables} {MUSTER} --exec 1 --job {job} tty\n").expect("/dev/pts/").status(0)
    muster("--attach", "--job", int(job) + 1000, env=SLURM).fails(125, "no job of yours")
    left = start("--attach", "--job", job, env=SLURM).expect("ready", 3)
    viewer = start("--attach", "--job", job, env=SLURM).expect("ready", 3)
    assert left.signal(signal.SIGINT).finish().status != 0
    finish_ranks(tmp_path)
    viewer.finish().fails(6, "exited with status 6")
    wait_for(lambda: not run("squeue", "--noheader", env=SLURM).ok().out, "the batch job's end")
