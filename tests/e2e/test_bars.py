"""Progress bars on a terminal, drawn by the real tqdm and read back from a terminal emulator."""

import re
import subprocess

import pytest

from cluster import MUSTER, muster, script
from screens import Screen

PYTHON = "/usr/bin/python3"
PRELUDE = """import os, sys, time
from tqdm import tqdm
rank = int(os.environ["RANK"])
def await_gate():
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.02)
"""


def python(tmp_path, text):
    return script(tmp_path / "rank", PRELUDE + text, PYTHON), tmp_path / "gate"


def matches(*patterns):
    return lambda lines: len(lines) == len(patterns) and all(map(re.fullmatch, patterns, lines))


def test_each_rank_has_one_tagged_line_below_the_other_output(tmp_path):
    rank, gate = python(tmp_path, """
with tqdm(total=20, disable=None, mininterval=0) as bar:
    for step in range(20):
        if step == 5:
            tqdm.write("note")
        if step == 10 + rank:
            await_gate()
        bar.update()
""")
    screen = Screen(MUSTER, "--tag-output", "-H", "n1:2,n2:2", rank, gate)
    notes = [r"\[\d\] note"] * 4
    screen.until(matches(*notes, *(rf"\[{n}\] +\d+%\|.*\| 1{n}/20 \[.*it/s\]" for n in range(4))))
    gate.touch()
    lines = screen.finish()
    assert matches(*notes)(lines[:4]) and matches(*(rf"\[{n}\] 100%\|.*\| 20/20 \[.*\]" for n in range(4)))(sorted(lines[4:]))


def test_nested_bars_do_not_write_over_other_lines(tmp_path):
    rank, gate = python(tmp_path, """
for epoch in tqdm(range(3), desc="outer", mininterval=0):
    for step in tqdm(range(5), desc="inner", mininterval=0, leave=False):
        if (epoch, step) == (1, 3):
            print("kept")
            await_gate()
""")
    screen = Screen(MUSTER, "--tag-output", "-n", "2", rank, gate)
    bars = [rf"\[{n}\] {bar} .*" for n in range(2) for bar in ("outer: .* 1/3", "inner: .* 3/5")]
    screen.until(lambda lines: matches(*bars)(lines[-4:]))
    gate.touch()
    lines = screen.finish()
    assert sorted(line for line in lines if "kept" in line) == ["[0] kept", "[1] kept"]
    assert len(lines) == 6 and sum("3/3" in line for line in lines) == 2, lines  # and each outer bar's first frame


def test_bars_that_do_not_fit_are_counted_and_all_appear_at_the_end(tmp_path):
    rank = script(tmp_path / "rank", f"printf '\\r%0100d\\rbar %s' 0 $RANK; until [ -e {tmp_path}/gate ]; do sleep 0.05; done")
    screen = Screen(MUSTER, "-n", "9", rank, rows=8, columns=40)
    screen.until(matches(*(f"bar {n}" for n in range(5)), r"\.\.\. and 4 more"))
    (tmp_path / "gate").touch()
    assert screen.finish() == [f"bar {n}" for n in range(9)]


def test_last_frame_of_a_rank_that_dies_stays_above_the_verdict(tmp_path):
    rank = script(tmp_path / "rank", r"[ $RANK = 0 ] && exec sleep 300; printf 'a\r\n\r1\r\033[32m2\033[m\r' >&2; exit 3")
    screen = Screen(MUSTER, "--tag-output", "-H", "n1,n2", rank)
    lines = screen.finish(3)
    assert lines[:2] == ["[1] a", "[1] 2"] and lines[-1].startswith("muster: rank 1 on n2"), lines
    assert screen.emulator.buffer[1][4].fg == "green"


def test_lines_that_another_process_writes_to_the_terminal_are_never_erased(tmp_path):
    rank = script(tmp_path / "rank", r"for i in $(seq 20); do printf '\r%s\r' $i >&2; echo line $RANK $i; sleep 0.01; done")
    lines = Screen("sh", "-c", f"{MUSTER} -n 3 {rank} | cat").finish()
    assert len(set(re.findall(r"line \d \d+", "\n".join(lines)))) == 60, lines


def test_files_get_every_frame_while_the_terminal_gets_the_last(tmp_path):
    screen = Screen(MUSTER, "--tee", "--output-dir", tmp_path, "--fold", "-n", "2", "printf", r"\r1\r2\r3\n")
    assert screen.finish() in (["[0-1] 3"], ["[0] 3", "[1] 3"], ["[1] 3", "[0] 3"])
    assert (tmp_path / "1.stdout").read_bytes() == b"\r1\r2\r3\n"


@pytest.mark.parametrize("options, answer", [((), 0), (("--pty", "never"), 1), (("--output-dir", "logs"), 1)])
def test_stderr_is_a_terminal_only_if_it_is_shown_on_one(options, answer, tmp_path):
    ask = ("-H", "n1", "sh", "-c", f"[ -t 2 ]; echo $? >{tmp_path}/answer")
    Screen(MUSTER, *options, *ask, stdout=subprocess.DEVNULL, cwd=tmp_path).finish()
    assert (tmp_path / "answer").read_text() == f"{answer}\n"
    muster("--pty", "always", *ask).ok()
    assert (tmp_path / "answer").read_text() == "1\n"
