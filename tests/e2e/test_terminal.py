"""An interactive shell on a real pseudo-terminal."""

import os

from cluster import ACTOR, MUSTER, find, processes, script, wait_for


def test_ctrl_c_is_gentle_and_a_second_one_kills(terminal, tmp_path):
    rank = script(tmp_path / "rank", "trap 'echo heard' TERM; echo ready; while :; do sleep 1 & wait; done")
    terminal.type(f"{MUSTER} -H head,n1 --grace 300 {rank}\n").expect("ready").expect("ready")
    terminal.type("\x03").expect("heard").expect("heard")
    assert len(find("musterd")) == 2
    terminal.type("\x03").expect("interrupted by SIGINT; ended 2 ranks").status(130)


def test_ctrl_z_stops_the_ranks_and_fg_resumes_them(terminal):
    def states():
        return [state for name, state in processes().values() if name == "actor"]

    terminal.type(f"{MUSTER} -H head,n1 {ACTOR} wait\n").expect("ready").expect("ready")
    terminal.type("\x1a").expect("Stopped").expect("PROMPT>")
    wait_for(lambda: states() == ["T", "T"], "the ranks to stop")
    terminal.type("fg\n")
    wait_for(lambda: states() == ["S", "S"], "the ranks to go on")
    terminal.type("\x03").status(130)


def test_launcher_in_the_background_leaves_the_terminal_alone(terminal):
    terminal.type(f"{MUSTER} -H n1 sh -c 'echo ready; read line; echo got $line' &\n").expect("ready")
    terminal.type("sleep 0.3\njobs\n").expect("Running").expect("PROMPT>")
    terminal.type("fg\n").expect("read line").type("typed\n").expect("got typed").status(0)


def test_prompt_with_no_newline_and_a_progress_bar_are_shown(terminal, tmp_path):
    rank = script(tmp_path / "rank", r"[ $RANK = 1 ] && exit; printf 'Name? '; read x; printf '\r10%%\r20%%'; read x")
    terminal.type(f"{MUSTER} -H n1,n2 {rank}\n").expect("Name? ").type("a\n").expect("20%").type("b\n").status(0)


def test_ranks_write_to_a_terminal_only_if_the_launcher_does(terminal):
    # One write for each answer: cat and muster's stderr share the screen, and could interleave within a line.
    ask = f"{MUSTER} -H n1 sh -c '[ -t 1 ]; echo test gave $?'"
    terminal.type(f"{ask}; {ask} | cat\n").expect("test gave 0\r\n").expect("test gave 1\r\n")


def test_slow_launch_shows_whom_it_waits_for(terminal, tmp_path):
    agent = script(tmp_path / "agent", f'[ $1 = n2 ] && read x <{tmp_path}/gate; exec rsh "$@"')
    os.mkfifo(tmp_path / "gate")
    terminal.type(f"{MUSTER} --agent {agent} -H n[1-3] echo up\n").expect("muster: waiting for 1 of 3 hosts: n2")
    (tmp_path / "gate").write_text("\n")
    assert "\r\033[K" in terminal.expect("up\r\n").before
    terminal.status(0)


def test_shipping_shows_progress(terminal, tmp_path):
    (tmp_path / "big").write_bytes(b"")
    os.truncate(tmp_path / "big", 2_000_000_000)
    terminal.type(f"{MUSTER} -H n1 --ship-file {tmp_path}/big true\n")
    daemon = wait_for(lambda: os.listdir(f"/proc/{find('sleep', 'n1')[0]}/root/tmp") and find("musterd", "n1"), "it")
    os.kill(*daemon, 19)
    terminal.expect("waiting for the shipped files (").expect("% of 2000.0 MB sent)")
    os.kill(*daemon, 18)
    terminal.type("\x03").status(130)
