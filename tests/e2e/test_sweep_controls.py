"""--max-failures, --dry-run with --resume, what a log's records outweigh, and shared GPUs."""

import collections
import json
import re
from pathlib import Path

import pytest

from cluster import MUSTER, muster, start
from sweeps import in_own_directory, log, tasks, until  # noqa: F401

GPUS = {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}


def test_max_failures_starts_nothing_new_and_lets_running_tasks_finish():
    slow = "until test $(wc -l <log) -ge 3; do sleep 0.01; done; echo finished\n"
    job = tasks(slow + "exit 5\nexit 6\nexit 7\n" + "echo too late\n" * 100, "-H", "n1:2", "--max-failures", 3, "--task-log", "log")
    assert job.status == 5 and job.lines == ["finished"] and len(log()) == 4
    assert job.said[-1] == "started no more tasks, since --max-failures is 3; 1 task had succeeded, and 3 failed"
    assert tasks("true\nfalse\n", "-H", "n1", "--max-failures", 1).said[-1] == "1 of 2 tasks failed"
    muster("--max-failures", 1, "true").fails(125, "is for --tasks")


def test_a_dry_run_lists_what_resume_would_do():
    resume = ["--task-log", "log", "--resume", "--dry-run"]
    assert tasks("true\n", *resume).ok().out.endswith("\nrun  1: true\n1 task would run, and 0 would be skipped\n")
    assert not Path("log").exists()
    tasks("echo a\nfalse\n", "--task-log", "log")
    before = Path("log").read_text()
    job = tasks("# new\n-n 2 touch ran\nfalse\necho a\n", *resume).ok()
    assert job.out.endswith("\nrun  2: -n 2 touch ran\nrun  3: false\nskip 4: echo a\n2 tasks would run, and 1 would be skipped\n")
    assert json.loads(tasks("echo a\n", *resume, "--json").ok().out)["tasks"] == [{"line": 1, "text": "echo a", "skip": True}]
    assert Path("log").read_text() == before and not Path("ran").exists()


@pytest.mark.parametrize("above", [["", "", "", ""], ["", "\n", "\n\n", "\n"], ["", "\n", "", "\n"]],
                         ids=["in place", "moved", "moved back"])
def test_the_newest_record_of_a_task_decides(above):
    def runs(blank_lines, *options):
        return tasks(f"{blank_lines}echo ran; test ! -e broken\n", "--task-log", "log", *options).lines == ["ran"]

    assert runs(above[0])
    Path("broken").touch()
    assert runs(above[1])
    Path("broken").unlink()
    assert runs(above[2], "--resume") and not runs(above[3], "--resume")


def test_a_file_with_no_tasks_says_so():
    assert tasks("# nothing\n\n").ok().said == ["tasks has no tasks"]


def test_ranks_share_gpus():
    def given(ranks, share):
        return muster("-H", "head:9", "-n", ranks, "--gpus-per-rank", share, "sh", "-c", "echo $RANK $CUDA_VISIBLE_DEVICES", env=GPUS)

    assert "".join(line[-1] for line in given(8, 0.25).ok().lines) == "aaaabbbb"
    assert "".join(line[-1] for line in given(4, 0.25).ok().lines) == "aabb"
    given(9, 0.25).fails(125, "9 ranks would need 1/4 each, and CUDA_VISIBLE_DEVICES has 2")
    for share in ("1.5", "0.001", "0.5x"):
        given(1, share).fails(125, "neither a whole number nor a fraction")


def test_tasks_share_gpus_and_a_whole_gpu_is_never_shared():
    quarter = f"--gpus-per-rank 0.25 touch held.$MUSTER_TASK; echo $CUDA_VISIBLE_DEVICES; {until('go')}; rm held.$MUSTER_TASK\n"
    Path("tasks").write_text(quarter * 9 + "--gpus-per-rank 1 ! ls held.* 2>/dev/null\n")
    job = start("--tasks", "tasks", "-H", "head:16", env=GPUS).expect("\n", 8)
    assert collections.Counter(job.seen["stdout"].split()) == {b"GPU-a": 4, b"GPU-b": 4}
    assert "8 jobs running, 2 queued" in muster("--status", job.pid).out
    Path("go").touch()
    assert len(job.finish().ok().lines) == 9


@pytest.mark.slow
def test_a_long_wait_for_slots_is_mentioned_without_a_terminal():
    busy = f"{MUSTER} sh -c 'touch began; {until('go')}'"
    job = start("--pool", "-H", "n1", "sh", "-c", f"{busy} & {until('began')}; {MUSTER} -n 1 true; wait")
    job.expect("muster: waiting for 1 free slot in the pool", stream="stderr")
    Path("go").touch()
    job.finish().ok()


@pytest.mark.slow
def test_the_manuals_line_for_ctest_makes_no_test_wait():
    """Each test fails if the pool has a queue, or if its own ranks are not all that runs."""
    line = re.search(r"^muster --pool (sh -c 'ctest .*')", (Path(__file__).parents[2] / "docs/pools.md").read_text(), re.M)[1]
    Path("probe").write_text(f"sleep 0.2; {MUSTER} --status $POOL | grep '1 job running, 0 queued'")
    Path("CTestTestfile.cmake").write_text(
        "".join(f"add_test(t{i} {MUSTER} -n 3 sh probe)\nset_tests_properties(t{i} PROPERTIES PROCESSORS 3)\n" for i in range(4)))
    job = muster("--pool", "-H", "n1:2,n2:2", "sh", "-c", f"export POOL=$PPID; {line}").ok()
    assert "100% tests passed" in job.out
