"""--ship and --ship-file."""

import os
import re
import shutil
import signal

import pytest

from cluster import ACTOR, MUSTER, PYTHON, find, mpi, muster, on, run, start
from strange_hosts import jailed_agent


@pytest.fixture
def bare_agent(tmp_path):
    return jailed_agent(tmp_path)


def test_ship_runs_a_dynamic_program_on_busybox_hosts(bare_agent):
    line = ["--agent", bare_agent, "-H", "n[1-3]"]
    muster(*line, "--wdir", "/", "/usr/bin/openssl").fails(127, "cannot run")
    assert muster(*line, "--ship", "openssl", "version").ok().out == run("openssl", "version").out * 3


@pytest.mark.parametrize("line", ["--wdir there ./solver", "--path there solver", "--wdir there there/solver"])
def test_ship_finds_the_program_that_would_run_without_it(line, tmp_path):
    (tmp_path / "there").mkdir()
    shutil.copy(ACTOR, tmp_path / "there/solver")
    for ship in ([], ["--ship"]):
        assert muster("-H", "n1", *ship, *line.split(), "hello", cwd=tmp_path).ok().lines == ["0/1 n1"]


def test_ship_runs_mpich_on_busybox_hosts(bare_agent):
    job = muster("--agent", bare_agent, "-H", "n1:2,n2", "--ship", mpi("mpich4"))
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n1", "n2"]


def test_ship_runs_open_mpi_with_its_plugins(bare_agent):
    [plugins] = run("sh", "-c", "ls -d /usr/lib/*/openmpi/lib/openmpi3").ok().lines
    job = muster("--agent", bare_agent, "-H", "n1:2,n2", "--ship", "--ship-file", plugins,
                 "--mca", "mca_base_component_path", "{ship}/openmpi3", "--mca", "ess", "pmi", mpi("openmpi4"))
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n1", "n2"]


def test_shipped_files_keep_contents_and_modes_down_a_tree(tmp_path):
    (tmp_path / "d/sub dir").mkdir(parents=True)
    for name, size, mode in [("d/.big", 5_000_001, 0o640), ("d/sub dir/empty", 0, 0o755), ("one", 1, 0o400)]:
        (tmp_path / name).write_bytes(os.urandom(size))
        (tmp_path / name).chmod(mode)
    (tmp_path / "d/sub dir").chmod(0o555)
    (tmp_path / "d/link").symlink_to("../one")
    survey = "find -L d one -printf '%p %m\\n' -type f -exec sha256sum {} +"
    job = muster("-H", "head,n[1-4]", "--fanout", "2", "--ship-file", "d/", "--ship-file", "one", "sh", "-c",
                 f"cd $MUSTER_SHIP_DIR; {survey}", cwd=tmp_path)
    assert job.ok().lines == sorted(run("sh", "-c", survey, cwd=tmp_path).lines * 5)


def test_ranks_start_among_the_files_where_the_launchers_directory_is_missing(alter):
    alter("head", "mkdir /tmp/d; echo text >/tmp/d/input", "rm -r /tmp/d")
    assert muster("-H", "head,n1", "--ship-file", "input", "cat", "input", cwd="/tmp/d").ok().lines == ["text"] * 2


def test_shipping_is_bounded_in_memory_and_names_a_full_disk(mount, tmp_path):
    (tmp_path / "big").write_bytes(b"")
    os.truncate(tmp_path / "big", 200_000_000)
    job = start("-H", "n1,n2", "--fanout", "1", "--ship-file", tmp_path / "big", ACTOR, "wait")
    job.ready(2)
    peaks = [int(re.search(r"VmHWM:\s+(\d+)", open(f"/proc/{pid}/status").read())[1]) for pid in [job.pid, *find("musterd")]]
    job.signal(signal.SIGTERM).finish()
    assert max(peaks) < 8000
    for place in ("/tmp", "/var/tmp", "/dev/shm", "/run/testbed/home"):
        mount("n2", "-t tmpfs -o size=1m x", place)
    muster("-H", "n1,n2", "--ship-file", tmp_path / "big", "true").fails(125, "to n2: they need 200000000 bytes")


def test_what_cannot_be_shipped(tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/up").symlink_to("..")
    tmp_path.joinpath(*"x" * 33).mkdir(parents=True)
    muster("--ship-file", tmp_path / "d", "true").fails(125, "the limits are 32 levels")
    muster("--ship-file", "/dev/null", "true").fails(125, "neither a file nor a directory")
    muster("--ship", "./missing").fails(127, "cannot ship ./missing")


def test_every_job_of_a_pool_gets_its_own_tmpdir(tmp_path):
    (tmp_path / "data").touch()
    job = f"mkdir $i; {MUSTER} -n 1 --tmpdir $i --ship-file data printenv MUSTER_SHIP_DIR"
    places = muster("-H", "n1", "--pool", "sh", "-ec", f"for i in $(seq 20); do {job}; done", cwd=tmp_path).ok().out.split()
    assert [place.split("/muster.")[0] for place in places] == [f"{tmp_path}/{i}" for i in range(1, 21)]


def test_a_tmpdir_that_cannot_be_used_is_named(tmp_path):
    line = ["-H", "n1", "--ship", ACTOR, "hello"]
    assert muster("--tmpdir", tmp_path, *line).ok().said == []
    assert re.match(r"on n1, the shipped files are in /tmp/.*--tmpdir /missing is", muster("--tmpdir", "/missing", *line).ok().said[0])


def test_a_result_beside_a_shipped_input_is_kept_and_pythons_cache_is_not(tmp_path):
    (tmp_path / "d/package").mkdir(parents=True)
    (tmp_path / "d/package/module.py").touch()
    (tmp_path / "d/main.py").write_text("import package.module, sys\nfor name in sys.argv[1:]: open(name, 'w').write('42')\n")
    line = ["-H", "n1", "--ship-file", tmp_path / "d", PYTHON, "{ship}/d/main.py"]
    assert muster(*line).ok().said == []
    assert muster(*line, "{ship}/d/result").ok().said[0].startswith("kept what the ranks wrote on n1")
    assert on("n1", "cd /tmp/muster.*; find . -type f; rm -r /tmp/muster.*") == "./ship/d/result\n"
