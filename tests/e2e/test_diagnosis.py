"""What the verdict and the report say of a death."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, MUSTER, PYTHON, find, muster, run, script, start, wait_for
from culprits import busy_host, wrong_blame


@pytest.fixture
def report(tmp_path):
    class Report:
        option = ["--report", tmp_path / "report"]
        whole = property(lambda self: json.loads((tmp_path / "report").read_text()))
        cause = property(lambda self: self.whole["cause"])
        ranks = property(lambda self: self.whole["attempts"][-1]["ranks"])
    return Report()


RAISE = f"[ $RANK = 1 ] || exec sleep 300; exec {PYTHON} -c 'raise ValueError(\"bad batch\")'"


def test_last_words_in_plain_view_are_reported_but_not_repeated(report):
    job = muster(*report.option, "-H", "n1,n2", "sh", "-c", RAISE).fails(1, "rank 1 on n2")
    assert job.err.count("ValueError: bad batch") == 1
    assert re.fullmatch(r"Traceback(?s:.*)\nValueError: bad batch\n", report.cause["last_words"])
    assert [rank.get("last_words") for rank in report.ranks] == [None, report.cause["last_words"]]


def test_last_words_that_went_to_a_file_come_before_the_verdict(tmp_path):
    job = muster("--output-dir", tmp_path, "-H", "n1,n2", "sh", "-c", RAISE).fails(1, "rank 1 on n2")
    assert re.fullmatch(r"  last words of rank 1 on n2:\n    Traceback(?s:.*)\n    ValueError: bad batch\nmuster: .*\n", job.err)


def test_buried_last_words_are_repeated_as_text(tmp_path):
    rank = (f"if [ $RANK = 0 ]; then trap 'seq 100 >&2; exit' TERM; touch {tmp_path}/up; sleep 300 & wait; fi;"
            f"until [ -e {tmp_path}/up ]; do sleep 0.01; done; printf 'no mesh\\a\\n' >&2; exit 3")
    job = muster("-H", "n1:2", "sh", "-c", rank).fails(3, "rank 1 on n1")
    assert "\n100\n  last words of rank 1 on n1:\n    no mesh\\x07\nmuster: " in job.err


def test_error_file_beats_stderr(report):
    text = json.dumps({"message": {"message": "KeyError: 7", "extraInfo": {"py_callstack": "Traceback\nKeyError: 7\n"}}})
    job = muster(*report.option, "-H", "n1", "sh", "-c", 'printf %s "$0" >$TORCHELASTIC_ERROR_FILE; echo noise >&2; exit 1', text)
    assert "    KeyError: 7\nmuster: " in job.fails(1, "rank 0").err and report.cause["last_words"] == "Traceback\nKeyError: 7\n"


SLOW_TO_EXIT = """
import atexit, datetime, time, torch, torch.distributed as dist
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=60))
dist.barrier()
if dist.get_rank() == 2:
    atexit.register(time.sleep, 300)
    atexit.register(dist.destroy_process_group)
    raise ValueError("bad batch")
dist.all_reduce(torch.ones(9))
"""
# The same with a bare socket: what Gloo's peers see is a closed connection.
SLOW_TO_EXIT_BARE = """
import atexit, os, socket, sys, time
s = socket.socket(socket.AF_UNIX)
if os.environ["RANK"] == "2":
    s.bind(sys.argv[1]), s.listen()
    peers = [s.accept()[0] for _ in range(2)]
    atexit.register(lambda: ([peer.close() for peer in peers], time.sleep(300)))
    raise ValueError("bad batch")
while s.connect_ex(sys.argv[1]):
    time.sleep(0.01)
s.recv(1)
raise RuntimeError("Connection closed by peer")
"""


@pytest.mark.parametrize("program", [SLOW_TO_EXIT_BARE, pytest.param(SLOW_TO_EXIT, marks=pytest.mark.slow)], ids=["bare", "gloo"])
def test_rank_that_raised_first_but_is_slow_to_exit_is_a_candidate(program, report, tmp_path):
    job = muster(*report.option, "-H", "n1:2,n2", PYTHON, "-c", program, tmp_path / "socket")
    job.fails(1, "rank [01] on n1 exited with status 1", hint="rank 2 on n2 may have failed first: .*ValueError: bad batch")
    assert re.search(r"heard first:\n(?s:.*)by peer(?s:.*)rank 2 on n2, which may have failed before it:\n", job.err)
    assert [(other["rank"], "bad batch" in other["last_words"]) for other in report.cause["candidates"]] == [(2, True)]


def test_rank_that_fails_amid_a_collective_is_named_on_a_busy_host(library):
    with busy_host():
        assert [wrong_blame(library, number) for number in range(6)] == [None] * 6


def test_last_words_hold_an_error_that_went_to_stdout(tmp_path):
    rank = "echo step 1; echo 'ERROR: Lost atoms'; echo 'Last command: run 9'; echo noise >&2; exit 1"
    job = muster("-n", 1, "--output-dir", tmp_path, "sh", "-c", rank).fails(1, "rank 0")
    assert ":\n    noise\n    ERROR: Lost atoms\n    Last command: run 9\nmuster: " in job.err


@pytest.mark.slow
def test_last_words_of_lammps_are_its_error_and_not_open_mpis_notice(tmp_path):
    job = muster("--output-dir", tmp_path, "-H", "n1,n2", "lmp", "-log", "none", "-in", "/no/such/input").fails(1, "rank 0 on n1")
    assert re.search(r"last words of rank 0 on n1:\n    ERROR.*Cannot open input script", job.err) and "MPI_ABORT" not in job.err


def test_last_words_of_a_deep_traceback_have_the_users_frame(tmp_path):
    (tmp_path / "train.py").write_text("import copy, threading\nx = threading.Lock()\nfor _ in range(30): x = [x]\ncopy.deepcopy(x)\n")
    words = muster("-n", 1, PYTHON, tmp_path / "train.py").fails(1, "rank 0").err.split("last words of rank 0 on head:")[1]
    assert re.search(r'train.py", line 4.*\n.*deepcopy.*\n +\.\.\. \d+ frames in libraries\n.*\n.*\n +TypeError: cannot pickle', words)


def test_crash_names_the_pid_and_the_core_file(report, tmp_path):
    crash = [MUSTER, *report.option, "-H", "n1", "--wdir", tmp_path, "sh", "-c", "echo $$; kill -SEGV $$"]
    job = run("prlimit", "--core=unlimited", *crash)
    job.fails(139, "SIGSEGV", hint=f"pid {int(job.out)}, and its core ")
    assert report.cause["pid"] == int(job.out)
    if Path("/proc/sys/kernel/core_pattern").read_text() == "core\n":
        assert Path(report.cause["core_file"]).read_bytes()[:4] == b"\x7fELF" and report.cause["core_file"] in job.err
        run("prlimit", "--core=0", MUSTER, "-n", "1", *crash[-5:]).fails(139, "SIGSEGV", hint="no core file; `ulimit -c")


def test_sigkill_comes_with_the_peak_memory(report):
    hog = "import os; x = b'x' * 60_000_000; os.kill(os.getpid(), 9)"

    def kills():
        return re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.M)[1]

    before = kills()
    muster(*report.option, "-H", "n1", PYTHON, "-c", hog).fails(137, "SIGKILL", hint=r"out-of-memory.*peak memory was [6-9]\d\.\d MB")
    assert report.cause["oom_killed"] == "no" or kills() != before  # unless the kernel really killed something meanwhile


@pytest.mark.parametrize("wrapper", ["exec {}", "{}; true", "{} >/dev/null 2>&1; true"])
def test_rank_that_is_killed_at_the_end_of_the_grace_is_named(wrapper, report, tmp_path):
    rank = script(tmp_path / "rank", f"[ $RANK = 1 ] && trap '' TERM; touch {tmp_path}/up$RANK; exec sleep 300")
    job = start(*report.option, "-H", "n1:2", "--grace", "0.5", "sh", "-c", wrapper.format(rank))
    wait_for(lambda: len(list(tmp_path.glob("up?"))) == 2, "the ranks")
    job.signal(signal.SIGTERM).finish().fails(143, "ended 2 ranks; rank 1 on n1 got SIGKILL at the end of --grace")
    assert [rank["killed_after_grace"] for rank in report.ranks] == [False, True]


def test_time_and_memory_include_the_program_behind_a_wrapper(report):
    hog = "import time; x = b'x' * 100_000_000\nwhile time.process_time() < 0.3: pass\nprint('ready'); time.sleep(300)"
    job = start(*report.option, "-H", "n1", "sh", "-c", f'{PYTHON} -c "$0"; true', hog).expect("ready")
    job.signal(signal.SIGTERM).finish().fails(143, "ended 1 rank$")
    assert report.ranks[0]["peak_memory_bytes"] > 100_000_000 and report.ranks[0]["cpu_seconds"] > 0.25


def test_status_and_report_show_each_attempts_hosts_and_the_spares(report):
    job = start(*report.option, "-H", "n[1-4]", "--spares", "2", "--restarts", "1", ACTOR, "wait")
    job.ready(2)
    assert muster("--status").ok().out.endswith("hosts: n1, n2\nspares: n3, n4\n")
    os.kill(*find("musterd", "n2"), signal.SIGKILL)
    job.ready(4)
    assert re.search("\nhosts: n1, n3\nspares: (n2, )?n4\nan earlier attempt, on n1, n2: lost n2", muster("--status").ok().out)
    status = json.loads(muster("--status", "--json").ok().out)
    assert (status["hosts"], status["spares"][-1], status["earlier_attempts"][0]["hosts"]) == (["n1", "n3"], "n4", ["n1", "n2"])
    job.signal(signal.SIGTERM).finish()
    first, second = report.whole["attempts"]
    assert (first["hosts"], first["spares"], second["hosts"], second["deaths"]) == (["n1", "n2"], ["n3", "n4"], ["n1", "n3"], [])
    assert first["deaths"] == [{"world": 0, "rank": 1, "host": "n2", "kind": "host-lost"}]


def test_status_and_report_show_the_deaths_that_a_job_survives(report):
    job = start(*report.option, "-H", "n[1-3]", "--survive", ACTOR, "wait")
    job.ready(3)
    os.kill(*find("actor", "n3"), signal.SIGKILL)
    wait_for(lambda: "1 rank died:\n  rank 2 on n3 was killed by SIGKILL" in muster("--status").out, "the first death")
    os.kill(*find("musterd", "n2"), signal.SIGKILL)
    wait_for(lambda: "\n  rank 1 on n2 was lost with its host\n" in muster("--status").out, "the second death")
    deaths = json.loads(muster("--status", "--json").ok().out)["deaths"]
    job.signal(signal.SIGTERM).finish()
    [attempt] = report.whole["attempts"]
    assert [(death["rank"], death["kind"]) for death in deaths] == [(2, "signal"), (1, "host-lost")]
    assert (attempt["dead"], attempt["deaths"]) == (2, deaths)
