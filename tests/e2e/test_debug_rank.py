"""--debug-rank, with the real gdb."""

import termios

from cluster import ACTOR, MUSTER, mpi, muster


def test_one_rank_runs_under_gdb_and_the_job_completes():
    job = muster("-H", "n1:2,n2", "--debug-rank", 2, "gdb -q -nx", mpi("openmpi4"), "hello", data=b"show args\nrun\nquit\n").ok()
    assert job.out.count(" size=3 ") == 3 and job.out.count("exited normally") == 1 and '"hello"' in job.out


def test_ctrl_c_reaches_the_debugger_and_the_terminal_is_restored(terminal):
    before = termios.tcgetattr(terminal.fd)
    terminal.type(f"{MUSTER} -H n1 --debug-rank 0 'gdb -q -nx' {ACTOR} wait\n").expect("(gdb) ")
    terminal.type("run\n").expect("ready").type("\x03").expect("received signal SIGINT").expect("(gdb) ")
    terminal.type("kill\n").expect("(y or n)").type("y\n").expect("(gdb) ").type("quit 3\n").status(3)
    assert termios.tcgetattr(terminal.fd) == before


def test_ctrl_backslash_ends_the_job(terminal):
    before = termios.tcgetattr(terminal.fd)
    terminal.type(f"{MUSTER} -H n1 --debug-rank 0 'gdb -q -nx' {ACTOR} wait\n").expect("(gdb) ").type("\x1c").status(131)
    assert termios.tcgetattr(terminal.fd) == before


def test_refusals():
    muster("-n", 2, "--debug-rank", 2, "gdb", "true").fails(125, "--debug-rank names rank 2, and there are 2")
    job = muster("-n", 1, "--debug-rank", 0, "no-such-debugger", "true")
    assert job.status == 127 and "cannot run the debugger no-such-debugger" in job.out
