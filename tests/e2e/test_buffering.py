"""What a rank prints reaches a pipe as promptly as under its own launcher."""

import random
import subprocess

import pytest

from cluster import ACTOR, PYTHON, muster, script, start
from mishap import mishap

IS_TERMINAL = ["sh", "-c", "[ -t 1 ] && echo 1 || echo 0"]


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_line_before_a_crash_is_shown(library):
    job = muster("-H", "n1", mishap(library), "crash")
    assert (job.status, job.out) == (134, "step 1\n")


def test_line_before_a_crash_is_shown_from_an_open_mpi_program_that_muster_cannot_see(tmp_path):
    hidden = script(tmp_path / "run", f'dir={mishap("openmpi").parent}; name=mishap; exec "$dir/$name" "$@"')
    assert muster("-H", "n1", hidden, "isatty").ok().out == "0\n"
    job = muster("-H", "n1", hidden, "crash")
    assert (job.status, job.out) == (134, "step 1\n")


def test_python_has_no_buffer_unless_the_user_wants_one():
    crash = ["-H", "n1", PYTHON, "-c", "import os; print('step 1'); os.abort()"]
    assert muster(*crash).out == "step 1\n"
    assert muster(*crash, env={"PYTHONUNBUFFERED": ""}).out == ""


def test_open_mpi_gets_a_terminal_behind_any_usual_wrapper(tmp_path):
    program = mishap("openmpi")
    (tmp_path / "beside").symlink_to(program)
    inner = script(tmp_path / "inner", '"$(dirname "$0")/beside" "$@"')
    wrappers = [[program], [script(tmp_path / "a", 'exec "$@"'), program], ["sh", "-c", f"{program} $0"], [inner],
                [script(tmp_path / "b", f"{inner} $1")], [script(tmp_path / "c", "${APP}/mishap $1")],
                [script(tmp_path / "d", "exec mishap $1")], ["env", "A=1", "nice", "mishap"]]
    for wrapper in wrappers:
        job = muster("-n", "1", "-x", f"APP={program.parent}", "-x", f"PATH=/usr/bin:{program.parent}", *wrapper, "isatty")
        assert job.ok().out == "1\n", wrapper


def test_other_programs_keep_their_pipes_and_an_option_forces_either():
    ours, other = mishap("openmpi"), mishap("mpich")
    job = muster("--tag-output", "-n", "1", other, "isatty", ":", "-n", "1", ours, "isatty", ":", "-n", "1", *IS_TERMINAL)
    assert job.ok().lines == ["[0] 0", "[1] 1", "[2] 0"]
    assert muster("-n", "1", "ls", "-d", ours, "/tmp").ok().lines == [str(ours), "/tmp"]
    assert muster("-n", "1", "--pty", "never", ours, "isatty").ok().out == "0\n"
    assert muster("-n", "1", "--pty", "always", *IS_TERMINAL).ok().out == "1\n"


def test_terminal_passes_every_byte_to_the_end():
    data = random.Random(2).randbytes(10_000_000)
    assert muster("-H", "n1", "--pty", "always", "cat", data=data).ok().raw == data
    assert muster("-H", "n1:8", "--pty", "always", ACTOR, "lines", "500", "999").ok().lines == [
        letter * 998 for letter in "abcdefgh" for _ in range(500)]


def test_hosts_with_few_terminals_or_none_still_work(mount):
    mount("n1", "-t devpts -o newinstance,max=2,ptmxmode=666 devpts", "/dev/pts")
    mount("n2", "-t tmpfs none", "/dev/pts")
    assert muster("-H", "n1:3,n2", "--pty", "always", "--tag-output", *IS_TERMINAL).ok().lines == [
        "[0] 1", "[1] 1", "[2] 0", "[3] 0"]
    assert muster("-H", "n2", mishap("openmpi"), "crash").out == "step 1\n"


@pytest.mark.parametrize("first, second", [(r"\r10%%", r"\r20%%"), (r"go\n10%%\r", r"20%%\r")])
def test_progress_bar_through_a_pipe_is_not_one_update_late(first, second):
    bar = f"[ $RANK = 1 ] && exit; printf '{first}'; read x; printf '{second}'; read x"
    job = start("-H", "n1,n2", "sh", "-c", bar, stdin=subprocess.PIPE).expect("10%")
    job.process.stdin.write(b"\n")
    job.expect("20%").finish(b"\n").ok()
