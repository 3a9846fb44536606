"""--ship-dir and --ship-env, and what a bare --ship adds to a program."""

import os
import re
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, CONDA, ENV, MUSTER, PYTHON, ROOT, find, mpi, muster, run, script, start
from strange_hosts import jailed_agent, read_files, write_files

LIST = ["sh", "-c", "find . ! -type d | cut -c3-"]


def shipped(project, *options):
    return muster("-H", "n1", "--ship-dir", project, *options, *LIST).ok().lines


def test_ranks_start_in_the_copy_even_where_the_original_is_shared(tmp_path):
    write_files(tmp_path, {"sub/input": "text\n"})
    script(tmp_path / "run", 'echo "${PWD#$MUSTER_SHIP_DIR}" "${0#$MUSTER_SHIP_DIR}"')
    assert muster("-H", "head,n1", "--ship-dir", ".", "./run", cwd=tmp_path).ok().lines == [" /run"] * 2
    assert muster("-H", "n1", "--ship-dir", tmp_path, "--wdir", "sub", tmp_path / "run").ok().lines == ["/sub /run"]
    muster("--ship-dir", tmp_path / "run", "true").fails(125, "it is not a directory", hint="--ship-file")
    muster("--ship-dir", tmp_path / "missing", "true").fails(125, "cannot ship .*missing: No such file")
    muster("--ship-dir", tmp_path, "--ship-file", tmp_path / "sub/input", "--ship-file", tmp_path / "run", "cat", "input").ok()
    write_files(tmp_path, {"input": "another"})
    muster("--ship-dir", tmp_path, "--ship-file", tmp_path / "sub/input", "true").fails(125, "they have the same name")


def test_a_muster_within_a_shipped_job_ships_nothing_unasked(tmp_path):
    assert muster("-n", "1", "--ship-dir", tmp_path, "--wdir", "/", MUSTER, "-n", "1", "pwd").ok().lines == ["/"]


def test_links_stay_links_and_hard_links_stay_one_file(tmp_path):
    write_files(tmp_path, {"outside/file": "far"})
    project = write_files(tmp_path / "p", {
        "d/file": "near", "relative": "-> d/file", "d/loop": "-> ..", "dangling": "-> nowhere", "d/absolute": f"-> {tmp_path}/p/d/file",
        "out-and-back": "-> ../p/d", "far-file": "-> ../outside/file", "far-directory": "-> ../outside", "null": "-> /dev/null"})
    os.link(project / "d/file", project / "twin")
    os.link(project / "d/file", tmp_path / "third")
    os.mkfifo(project / "pipe")
    os.utime(project / "d/file", (0, 1234567890))
    job = start("-H", "n1", "--ship-dir", project, ACTOR, "wait")
    copy = Path(f"/proc/{job.ready(1)[0]}/cwd")
    assert read_files(copy) == {
        "d/file": "near", "twin": "near", "relative": "-> d/file", "d/loop": "-> ..", "dangling": "-> nowhere",
        "d/absolute": "-> ../d/file", "out-and-back": "-> d", "far-file": "far",
        "far-directory": f"-> {tmp_path}/outside", "null": "-> /dev/null"}
    assert (copy / "twin").samefile(copy / "d/file") and int((copy / "twin").stat().st_mtime) == 1234567890
    job.signal(signal.SIGTERM).finish()


RULES = ["# data", "", "*.log", "!keep.log", "/top", "build/", "docs/*.pdf", "**/cache/x", "a/**/z", "deep/**", "file[0-3]", "q?",
         "\\#hash", "\\!bang", "emacs#*", "with space", "closed/", "!closed/open"]
FILES = ["a.log", "keep.log", "d/b.log", "d/keep.log", "top", "d/top", "build/x", "d/build/x", "e/build", "docs/a.pdf", "docs/d/a.pdf",
         "d/docs/a.pdf", "cache/x", "d/e/cache/x", "cache/y", "a/z", "a/b/c/z", "a/b/zz", "deep/x/y", "file2", "file4", "q1", "q12",
         "#hash", "!bang", "emacs#1", "emacs", "with space", "closed/open", "n/mine", "n/sub/mine", "n/again.log", "mine", ".gitattributes"]


@pytest.mark.parametrize("saved", ["clean", "on Windows", "untidy"])
def test_musterignore_leaves_behind_what_git_would(saved, tmp_path):
    write_files(tmp_path, dict.fromkeys(FILES, "") | {".musterignore": "\n".join(RULES), "n/.musterignore": "/mine\n!again.log\n"})
    run("git", "init", "-q", tmp_path).ok()
    expected = run("git", "-C", tmp_path, "ls-files", "--others", "--exclude-per-directory=.musterignore").ok().lines
    (tmp_path / ".musterignore").write_bytes({
        "clean": "\n".join(RULES), "on Windows": "\ufeff" + "\r\n".join(RULES[2:]) + "\r\n",
        "untidy": "\n\n".join(f"  {rule.replace('/top', './top')} \t# why" for rule in RULES)}[saved].encode())
    assert 10 < len(expected) < len(FILES) and shipped(tmp_path) == expected


def test_a_musterignore_in_utf16_is_refused(tmp_path):
    (tmp_path / ".musterignore").write_text("data/\n", encoding="utf-16")
    muster("--ship-dir", tmp_path, "true").fails(125, r"\.musterignore:1: .*save the file as UTF-8")


def test_a_log_that_grows_within_the_project_is_no_error(tmp_path):
    with open(tmp_path / "log", "w") as log:
        muster("-v", "-H", "n1,n2", "--ship-dir", tmp_path, "test", "-s", "log", stderr=log).ok()


@pytest.mark.slow
def test_memory_is_flat_at_200000_files(tmp_path):
    """As in a conda environment, every file has a second name that is not shipped."""
    count, project = 200_000, tmp_path / "p"
    project.mkdir()
    for i in range(count):
        os.mknod(f"{project}/a-file-with-a-usual-name-{i}.py")
        os.link(f"{project}/a-file-with-a-usual-name-{i}.py", f"{tmp_path}/{i}")
    job = start("-H", "n1", "--ship-dir", project, ACTOR, "wait")
    arrived = len(os.listdir(f"/proc/{job.ready(1)[0]}/cwd"))
    peaks = [int(re.search(r"VmHWM:\s+(\d+)", open(f"/proc/{pid}/status").read())[1]) for pid in [job.pid, *find("musterd", "n1")]]
    job.signal(signal.SIGTERM).finish()
    run("find", tmp_path, "-mindepth", "1", "-delete").ok()
    assert arrived == count and max(peaks) < 6000  # kB; the names alone would take 7000


@pytest.mark.parametrize("library", ["openmpi4", pytest.param("openmpi5", marks=pytest.mark.slow)])
def test_open_mpi_runs_with_a_bare_ship(library, tmp_path):
    job = muster("--agent", jailed_agent(tmp_path), "-H", "n1:2,n2", "--ship", mpi(library))
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n1", "n2"] and job.err == ""


def test_ship_sends_a_script_and_its_interpreter(tmp_path):
    line = ["--agent", jailed_agent(tmp_path), "-H", "n1", "--ship"]
    script(tmp_path / "job.sh", 'echo "${BASH_VERSION:+bash} $1"; false; echo went on', "/usr/bin/env -S bash -e")
    assert muster(*line, "./job.sh", "word", cwd=tmp_path).fails(1, "exited").out == "bash word\n"
    script(tmp_path / "train.py", "import ctypes, json, sqlite3, ssl, sys; print(json.dumps(sys.argv[1:]))", PYTHON)
    for command in (["./train.py"], ["python3", "-u", "train.py"]):
        assert muster(*line, *command, "a", cwd=tmp_path).ok().out == '["a"]\n'


def test_a_shipped_python_still_finds_what_the_host_has(tmp_path):
    write_files(tmp_path, {"main.py": "import beside, pytest", "beside.py": "print('found')"})
    assert muster("-H", "n1", "--ship", PYTHON, "-B", "main.py", cwd=tmp_path).ok().out == "found\n"


CHECKS = """
import ctypes, os, sqlite3, ssl, subprocess, sys
import editable, installed
assert all(os.path.realpath(path).startswith(os.environ["MUSTER_SHIP_DIR"]) for path in (os.__file__, editable.__file__))
assert os.environ["VIRTUAL_ENV"] == sys.prefix
subprocess.run([sys.executable, "-c", "import ssl, installed"], check=True)
for tool in ("tool", "long-tool", "venv/bin/tool"):
    subprocess.run([tool], check=True)
"""


@pytest.mark.parametrize("how", ["--symlinks", "--copies"])
def test_a_virtual_environment_runs_on_hosts_that_have_no_python(how, tmp_path):
    project = write_files(tmp_path / "p", {"main.py": CHECKS, "src/editable.py": ""})
    venv = project / "venv"
    run(PYTHON, "-m", "venv", "--without-pip", how, venv).ok()
    write_files(next(venv.glob("lib/*/site-packages")), {"installed.py": "", "__editable__.p.pth": f"{project}/src\n"})
    script(venv / "bin/tool", "import installed; print('tool')", venv / "bin/python")
    # pip's distlib writes this where the path of the interpreter is too long for a #! line.
    script(venv / "bin/long-tool", f"'''exec' {venv}/bin/python3 \"$0\" \"$@\"\n' '''\nimport installed; print('tool')")
    line = ["--agent", jailed_agent(tmp_path, c_library=True), "-H", "n1", "--ship-dir", ".", "--ship-env"]
    activated = {"PATH": f"{venv}/bin:{ENV['PATH']}", "VIRTUAL_ENV": venv}
    job = muster(*line, "python", "main.py", cwd=project, env=activated).ok()
    assert job.lines == ["tool"] * 3 and job.said == []
    if how == "--symlinks":
        assert muster(*line, "venv/bin/long-tool", cwd=project).ok().lines == ["tool"]
        assert muster(*line, "sh", "-c", "tool", cwd=project, env=activated).ok().lines == ["tool"]
        muster(*line, "python3", "main.py", cwd=project).fails(125, "python3 is in no conda or virtual environment")


@pytest.mark.slow
def test_the_manuals_line_trains_a_model_on_hosts_with_no_python_and_fetches_the_checkpoint(tmp_path):
    line = "muster --ship-dir . --ship-env --fetch 'out/*' -H n1,n2 python train.py"
    assert line in (ROOT / "docs/shipping.md").read_text()
    project = write_files(tmp_path / "project", {"train.py": (ROOT / "tests/programs/fit.py").read_text()})
    env = {"PATH": f"{CONDA}/pytorch/bin:{ROOT}/build:{ENV['PATH']}", "MUSTER_AGENT": jailed_agent(tmp_path, c_library=True)}
    job = run("sh", "-c", line, cwd=project, env=env, patience=170).ok()
    assert job.said == [] and job.lines == ["rank 0 of 2 on n1", "rank 1 of 2 on n2"]
    weights = run("python", "-c", "import torch; print(*torch.load('out/model.pt')['weight'][0].round().int().tolist())",
                  cwd=project, env=env)
    assert weights.ok().out == "3 -2\n"
