"""A program's handler runs once and finishes, whatever wraps the program."""

import re
import signal

import pytest

from cluster import PYTHON, ROOT, find, muster, processes, run, script, signal_each, start, wait_for

SAVER = f"{PYTHON} {ROOT}/tests/programs/saver.py"
FORWARD = "trap 'kill -TERM $pid' TERM; trap 'kill -USR1 $pid' USR1; {} & pid=$!; wait $pid; wait $pid"
WRAPPERS = {
    "exec": "exec {}",
    "plain": "{}; echo next",
    "exit trap": "trap 'echo tidied' EXIT; {}; echo next",
    "forwarding": FORWARD,
    "forwarding, with an exit trap": "trap 'echo tidied' EXIT; " + FORWARD,
    "trap that does not forward": "trap 'echo tidied; exit' TERM USR1; {}",
    "pipeline": "{} | cat; echo next",
    "nested": "sh -c '{}; :'; echo next",
    "time": "/usr/bin/time -o /dev/null {}; echo next",
    "timeout": "timeout 300 {}; echo next",
}


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM], ids=["passed on", "ending"])
@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_program_behind_a_wrapper_hears_a_signal_once(wrapper, shell, number, tmp_path):
    job = start("-H", "n1,n2", "--grace", "300", script(tmp_path / "run", wrapper.format(SAVER), f"/bin/{shell}"))
    job.ready(2)
    job.signal(number).finish()
    ending = number == signal.SIGTERM
    assert job.status == (143 if ending else 0), job.err
    assert [line for line in job.lines if "saved" in line] == [f"saved {number.name}"] * 2, job.err
    assert job.lines.count("next") == (2 if "next" in wrapper and not ending else 0)
    if "tidied" in wrapper and (shell == "bash" or not ending or "EXIT" not in wrapper):  # dash dies without its EXIT trap
        assert job.lines.count("tidied") == 2 and job.out.index("saved") < job.out.index("tidied")


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_wrapper_whose_trap_tells_a_program_that_catches_nothing(number, tmp_path):
    program = f"sh -c 'echo ready $$; until [ -e {tmp_path}/stop ]; do sleep 0.01; done; echo saved'"
    job = start("-n", "1", "bash", "-c", f"trap 'touch {tmp_path}/stop' USR1 TERM; {program} & wait; wait")
    job.ready(1)
    assert "saved" in job.signal(number).finish().lines


def test_signal_that_nothing_catches_fails_the_rank():
    job = start("-n", "1", "bash", "-c", "sh -c 'echo ready $$; exec sleep 300'; echo next")
    job.ready(1)
    assert "next" not in job.signal(signal.SIGUSR1).finish().fails(138, "killed by SIGUSR1").out


def test_warning_by_sigterm_is_not_repeated_at_the_end():
    job = start("-n", "2", "--timeout", "300", "--warn-signal", "TERM@299", "--grace", "300", *SAVER.split(), 0, 1)
    job.expect("saved").signal(signal.SIGINT).finish()
    assert job.lines[2:] == ["saved SIGTERM"] * 2


@pytest.mark.parametrize("options", [[], ["--timeout", "600", "--warn-signal", "USR1@300"]])
def test_warned_job_saves_on_every_rank_and_is_not_restarted(options):
    job = start("-H", "n1,n2", "--restarts", "3", *options, *SAVER.split(), 3, 1)
    job.ready(2)
    job.signal(signal.SIGUSR1).finish()
    assert (job.status, job.lines[2:]) == (3, ["saved SIGUSR1"] * 2) and "not restarting" in job.err


def test_signal_other_than_the_named_warning_leaves_restarts_alone():
    rank = f"[ $MUSTER_RESTART = 1 ] || exec {SAVER} 3"
    job = start("-n", "1", "--restarts", "1", "--timeout", "600", "--warn-signal", "USR2@60", "sh", "-c", rank)
    job.ready(1)
    assert "restart 1 of 1" in job.signal(signal.SIGUSR1).finish().ok().err


def test_warning_between_attempts_starts_no_other():
    job = start("-n", "1", "--restarts", "99", "false").expect("attempts in a row", stream="stderr")
    job.signal(signal.SIGUSR1).finish()
    assert (job.status, job.said[-1]) == (124, "started no more ranks after the warning signal SIGUSR1")


@pytest.mark.parametrize("wrapper", ["exec {}", "{}; echo next"])
def test_ctrl_c_raises_keyboard_interrupt_as_under_torchrun(wrapper, tmp_path):
    (tmp_path / "t.py").write_text("import os, time\ntry:\n print('ready', os.getpid(), flush=True); time.sleep(300)\n"
                                   "except KeyboardInterrupt:\n time.sleep(0.3); print('saved')\n")
    job = start("--as=torchrun", "--nproc-per-node", "2", "--no-python", "bash", "-c", wrapper.format(f"{PYTHON} {tmp_path}/t.py"))
    job.ready(2)
    assert job.signal(signal.SIGINT).finish().lines[2:] == ["saved"] * 2 and job.status == 130


def test_thawed_host_that_was_replaced_writes_no_checkpoint(tmp_path):
    rank = f"trap 'touch {tmp_path}/saved-$MUSTER_RESTART-$(hostname); exit' TERM; echo ready $$; sleep 300 & wait"
    job = start("-H", "n[1-3]", "--spares", "1", "--restarts", "1", "--host-timeout", "2", "bash", "-c", rank)
    job.ready(2)
    frozen = [pid for name in ("muster-guard", "musterd", "bash") for pid in find(name, "n2")]
    signal_each(frozen, signal.SIGSTOP)
    job.ready(4)
    signal_each(frozen[::-1], signal.SIGCONT)
    wait_for(lambda: not set(frozen) & set(processes()), "the thawed host to end its rank")
    assert [path.name for path in tmp_path.iterdir()] == ["saved-0-n1"]
    job.signal(signal.SIGTERM).finish()


def test_what_a_successful_rank_left_running_is_named():
    rank = "setsid sleep 300 >/dev/null 2>&1 & until [ $(cat /proc/$!/comm) = sleep ]; do :; done; echo $!"
    job = muster("-H", "n1", "sh", "-c", rank).ok()
    assert job.said == [f"killed 1 process that the ranks left running on n1: sleep (pid {job.out.strip()})"]


def test_what_a_failed_rank_left_running_needs_no_remark():
    muster("sh", "-c", "sleep 300 >/dev/null 2>&1 & exit 3").fails(3, "exited with status 3")


LOADER = """
import os, signal, sys, torch
batches = iter(torch.utils.data.DataLoader(range(10 ** 6), num_workers=2))
next(batches)
def save(*_):
    print("saved", len([next(batches) for _ in range(200)]), flush=True)
    sys.exit()
signal.signal(signal.SIGTERM, save)
print("ready", os.getpid(), flush=True)
while True:
    signal.pause()
"""


@pytest.mark.slow
def test_data_loader_workers_outlive_the_save_handler(tmp_path):
    (tmp_path / "t.py").write_text(LOADER)
    job = start("-n", "1", "--grace", "300", "bash", "-c", f"{PYTHON} {tmp_path}/t.py; echo next", env={"TMPDIR": tmp_path})
    job.ready(1)
    assert job.signal(signal.SIGTERM).finish().lines[1:] == ["saved 200"], job.err


def write_argon(directory):
    """A box of 1,000 argon atoms for GROMACS, with more steps than any test has time for."""
    atoms = [f"{n + 1:5}AR      AR{n + 1:5}{n % 10 * .4:8.3f}{n // 10 % 10 * .4:8.3f}{n // 100 * .4:8.3f}" for n in range(1000)]
    (directory / "conf.gro").write_text("\n".join(["argon", "1000", *atoms, "4 4 4\n"]))
    (directory / "topol.top").write_text("[defaults]\n1 2\n[atomtypes]\nAR 39.9 0 A 0.34 0.99\n[moleculetype]\nAR 1\n"
                                         "[atoms]\n1 AR 1 AR AR 1 0\n[system]\nargon\n[molecules]\nAR 1000\n")
    (directory / "grompp.mdp").write_text("nsteps = 1000000000\ndt = 0.002\ngen-vel = yes\ngen-temp = 90\nnstlog = 100\n")
    run("gmx", "grompp", cwd=directory).ok()


@pytest.mark.slow
@pytest.mark.parametrize("wrapper, warning, number", [
    ("trap 'echo tidied' EXIT; {}; echo next", "TERM@585", None),
    ("trap 'kill -TERM $pid' USR1; {} & pid=$!; wait $pid; wait $pid", "USR1@60", signal.SIGUSR1),
    (FORWARD, "USR1@60", signal.SIGTERM),
], ids=["warned by the clock", "warning translated", "ended"])
def test_gromacs_behind_a_wrapper_saves_and_resumes(wrapper, warning, number, tmp_path):
    """GROMACS writes its checkpoint on one SIGTERM, and none on two."""
    write_argon(tmp_path)
    mdrun = script(tmp_path / "run", wrapper.format('gmx_mpi mdrun -ntomp 1 -cpi state.cpt "$@"'), "/bin/bash")
    job = start("-H", "n1,n2", "--restarts", "2", "--timeout", "600", "--warn-signal", warning, "--grace", "60", mdrun, cwd=tmp_path)
    log = tmp_path / "md.log"
    wait_for(lambda: log.exists() and log.read_text().count("Energies") > 1, "GROMACS to take steps")
    (job.signal(number) if number else job).finish()
    step, = re.findall(r"Writing checkpoint, step (\d+)", log.read_text())
    assert "second" not in job.err and "restart 1" not in job.err
    assert f"continuing from step {step}," in muster("-H", "n1,n2", mdrun, "-nsteps", "10", cwd=tmp_path).ok().err
