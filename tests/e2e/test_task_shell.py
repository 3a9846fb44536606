"""How a task's line is run: by bash, by sh where there is none, or with no shell."""

import os
from pathlib import Path

import pytest

from cluster import MUSTER, on, run, script
from sweeps import in_own_directory, log, tasks  # noqa: F401


def test_lines_are_bashs():
    Path("env").write_text("GREETING=hello\n")
    job = tasks("(echo out; echo err >&2) &> both; cat both\nsource ./env; [[ $GREETING ]] && echo $GREETING {1..2}\n", "-H", "n1").ok()
    assert job.out == "out\nerr\nhello 1 2\n"


def test_exported_functions_reach_other_hosts_and_hide_programs():
    Path("tasks").write_text("module load x; echo $LOADED $(uname -n)\nhostname -s\n")
    job = run("bash", "-c", "module() {\n LOADED=$2\n}; hostname() { echo function $1; }; export -f module hostname; "
              f"{MUSTER} --tasks tasks -H n2").ok()
    assert job.out == "x n2\nfunction -s\n"


def test_bash_env_is_read_and_bashrc_is_not():
    Path("setup").write_text("hostname() { echo function; }\n")
    Path(".bashrc").write_text("echo bashrc\n")
    assert tasks("hostname\n", "-H", "n1", env={"BASH_ENV": Path("setup").resolve()}).ok().out == "function\n"
    assert tasks("echo $SSH_CLIENT\n", "-H", "n1", "-x", "SSH_CLIENT=a", "-x", f"HOME={Path.cwd()}").ok().out == "a\n"


def test_a_plain_line_acts_as_it_would_under_bash():
    script(Path("named"), "echo $0 $#")
    Path("bare").write_text("echo {a,b}\n")
    os.chmod("bare", 0o755)
    os.symlink("/bin/true", "here")
    lines = ["./named a  b", "./bare", "nonesuch", "here", "./tasks", "echo --version", "true --version", "false", "A=1 printenv A",
             "type -t cd", "basename a/b.c .c", "exit 7"]
    job = tasks("\n".join(lines), "-H", "n1", "--task-log", "log")
    direct = [run("/bin/bash", "-c", line) for line in lines]
    assert (job.out, [record["status"] for record in log()]) == ("".join(each.out for each in direct), [each.status for each in direct])
    assert "nonesuch: command not found" in job.err


def test_a_plain_line_starts_no_shell():
    assert tasks("printenv SHLVL\nprintenv 'SHLVL'\n", "-H", "n1", "--tag-output").out.startswith("[2:0] ")


BACKGROUND = [
    ("(sleep 0.2; echo a > a) > /dev/null 2>&1 & true & # waited for", 0),
    ("for i in b c; do (sleep 0.2; echo $i > $i) > /dev/null 2>&1 & done", 0),
    ("(exit 3) & (true) & sleep 0.1; (true) &", 3),
    ("false & wait; true &", 0),
    ("echo \"$(echo \"x & y\")\" $((3 & 1)) 'p & q' r\\&s > d &", 0),
]


@pytest.mark.parametrize("has_bash", [True, False])
def test_a_line_that_ends_in_the_background_is_waited_for(has_bash):
    if not has_bash:
        on("n1", "mount --bind /dev/null /bin/bash")
    try:
        job = tasks("\n".join(line for line, _ in BACKGROUND) + "\necho ${BASH_VERSION:+bash}", "-H", "n1:6", "--task-log", "log")
    finally:
        if not has_bash:
            on("n1", "umount /bin/bash")
    assert [record["status"] for record in log()][:-1] == [status for _, status in BACKGROUND]
    assert [Path(name).read_text() for name in "abcd"] == ["a\n", "b\n", "c\n", "x & y 1 p & q r&s\n"]
    assert job.out == ("bash\n" if has_bash else "\n")


def test_a_hosts_notice_names_the_task():
    job = tasks("true\n--report-bindings true\n", "-H", "n1").ok()
    assert len(job.said) == 1 and job.said[0].startswith("tasks:2: rank 0 on n1 ")
