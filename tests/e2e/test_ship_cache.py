"""--ship-cache."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, PYTHON, file_on, find, muster, on, run, signal_each, start, wait_for
from strange_hosts import read_files, write_files

CACHE = "/tmp/cache"
BIG = 300_000


@pytest.fixture
def project(tmp_path, alter):
    alter("n1 n2", "true", f"rm -rf {CACHE}")
    top = write_files(tmp_path / "p", {"main": "one", "d/big": "x" * BIG, "d/e/small": "small", "link": "-> main"})
    os.link(top / "d/big", top / "twin")
    return top


def launch(project, *options, hosts="n1,n2"):
    return start("-v", "-H", hosts, "--ship-dir", project, "--ship-cache", CACHE, *options, ACTOR, "wait")


def has_copies(job, project, count):
    return all(read_files(Path(f"/proc/{pid}/cwd")) == read_files(project) for pid in job.ready(count))


def end(job):
    """Returns the bytes that it sent."""
    return int(re.search(r"sent (\d+) bytes", job.signal(signal.SIGTERM).finish().err)[1])


def sent(project, *options, hosts="n1,n2"):
    """Checks that the ranks see the project as it is."""
    job = launch(project, *options, hosts=hosts)
    right = has_copies(job, project, len(hosts.split(",")))
    count = end(job)
    assert right
    return count


def trees(host="n1"):
    return sorted(file_on(host, CACHE).iterdir())


def test_a_second_launch_sends_only_what_changed(project):
    assert BIG < sent(project, hosts="n1") < 2 * BIG
    assert sent(project) > BIG  # n2 has nothing yet
    assert sent(project) < 1000
    before = (project / "main").stat()
    (project / "main").write_text("two")
    os.utime(project / "main", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sent(project) < 1000
    shutil.rmtree(project / "d/e")
    (project / "link").unlink()
    write_files(project, {"d/e": "now a file", "link": "-> d", "new/file": ""})
    assert sent(project) < 1000
    (project / "new/file").unlink()
    (project / "twin").write_text("y" * BIG)
    assert BIG < sent(project) < 2 * BIG and len(trees()) == 1


def test_what_was_changed_in_the_cache_is_not_reused(project, tmp_path):
    sent(project)
    [tree] = trees()
    wait_for(lambda: (tmp_path / "clock").touch() or (tmp_path / "clock").stat().st_ctime_ns > tree.stat().st_ctime_ns, "a later date")
    before = (tree / "main").stat()
    (tree / "main").write_text("bad")
    os.utime(tree / "main", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tree / "d/stray").touch()
    assert sent(project) < 1000
    [tree] = trees()
    shutil.rmtree(tree / "d/e")
    (tree / "d/e").symlink_to(write_files(tmp_path / "elsewhere", {"small": "other"}))
    assert sent(project) < 1000 and read_files(tmp_path / "elsewhere") == {"small": "other"}


def test_results_are_kept_or_fetched_and_never_reach_the_next_job(project):
    line = ["-H", "n1", "--ship-dir", project, "--ship-cache", CACHE]
    job = muster(*line, "sh", "-c", "printf new >main; printf result >d/e/result; mkdir d/__pycache__; touch d/__pycache__/x.pyc").ok()
    kept = file_on("n1", re.fullmatch("kept what the ranks wrote on n1 in (.*)", job.said[0])[1])
    assert sent(project, hosts="n1") < 1000 and read_files(kept) == {"main": "new", "d/e/result": "result"}
    shutil.rmtree(kept.parent)
    assert muster(*line, "--fetch", "out", "sh", "-c", "mkdir out; touch out/x").ok().said == []
    assert (project / "out/x").exists() and len(trees()) == 1


def test_a_change_that_a_rank_hides_does_not_reach_the_next_job(project):
    hide = ("import os; old = os.stat('main'); shipped = os.stat('../list.keep').st_mtime_ns\n"
            "while os.stat('main').st_ctime_ns <= shipped:\n"
            "    open('main', 'w').write('bad'); os.utime('main', ns=(0, old.st_mtime_ns))")
    muster("-H", "n1", "--ship-dir", project, "--ship-cache", CACHE, PYTHON, "-c", hide).ok()
    assert sent(project, hosts="n1") < 1000


def test_in_an_environment_a_new_file_is_kept_and_a_rewritten_one_is_sent_again(project, tmp_path):
    run(PYTHON, "-m", "venv", "--without-pip", tmp_path / "venv").ok()
    write_files(next(tmp_path.glob("venv/lib/*/site-packages")), {"a/__init__.py": "print('one')", "b/deep/data": ""})
    line = ["-H", "n1", "--ship-dir", project, "--ship-env", "--ship-cache", CACHE, tmp_path / "venv/bin/python", "-B", "-c"]
    meddle = ("import a, os; old = os.stat(a.__file__); shipped = os.stat('../list.keep').st_mtime_ns\n"
              "while os.stat(a.__file__).st_ctime_ns <= shipped:\n"
              "    open(a.__file__, 'w').write(\"print('bad')\"); os.utime(a.__file__, ns=(0, old.st_mtime_ns))\n"
              "open(a.__path__[0] + '/../b/deep/new', 'w').write('result')")
    assert muster(*line, "import a").ok().said == []
    kept = file_on("n1", re.fullmatch("kept what the ranks wrote on n1 in (.*)", muster(*line, meddle).ok().said[0])[1])
    assert [(Path(name).name, text) for name, text in read_files(kept).items()] == [("new", "result")]
    assert muster(*line, "import a").ok().lines == ["one"]


def test_two_jobs_at_once_share_no_file(project):
    sent(project)
    first = launch(project)
    pids = first.ready(2)
    Path(f"/proc/{pids[0]}/cwd/d/big").unlink()
    (project / "main").write_text("two")
    assert sent(project) > BIG and [Path(f"/proc/{pid}/cwd/main").read_text() for pid in pids] == ["one"] * 2
    assert end(first) < 1000
    sent(project)


def test_the_oldest_trees_make_room(project, tmp_path):
    others = [shutil.copytree(project / "d", tmp_path / name) for name in "ab"]
    bound = ["--ship-cache-size", "800K"]
    write_files(file_on("n1", CACHE), {"mine": "not muster's"})
    for each in (project, others[0], project, others[1]):
        sent(each, *bound)
    assert len(trees("n2")) == 2 and int(on("n2", f"du -sk {CACHE}").split()[0]) <= 800
    assert sent(project, *bound) < 1000 and sent(others[0], *bound) > BIG and (file_on("n1", CACHE) / "mine").exists()
    job = muster("-H", "n1", "--ship-dir", project, "--ship-cache", CACHE, "--ship-cache-size", "100K", "true").ok()
    assert job.said[0].endswith("they are larger than --ship-cache-size")
    muster("--ship-cache-size", "20", "true").fails(125, "'20' is not a size such as")


def test_the_age_of_a_tree_is_read_as_hexadecimal(project):
    older, newer = (file_on("n1", f"{CACHE}/muster-cache.{date:016x}{date:016x}{0:016x}{400_000:016x}{0:016x}")
                    for date in (0x1a44b << 44, 0x1a4d0 << 44))
    for tree in (older, newer):
        tree.mkdir(parents=True)
    sent(project, "--ship-cache-size", "500K", hosts="n1")
    assert newer.exists() and not older.exists()


@pytest.mark.parametrize("victims", [["musterd"], ["musterd", "muster-guard"]])
def test_the_cache_survives_a_kill(victims, project):
    job = launch(project, hosts="n1")
    job.ready(1)
    signal_each([pid for name in victims for pid in find(name, "n1")], signal.SIGSTOP, signal.SIGKILL)
    job.finish()
    wait_for(lambda: not find("muster-guard", "n1") and not find("musterd", "n1"), "the clean-up")
    assert (sent(project, hosts="n1") < 1000) == (victims == ["musterd"])
    assert len(trees()) == 1
    on("n1", "rm -rf /tmp/muster.* /dev/shm/muster.*")  # the world's own, which only a guard would remove


def test_a_cache_that_cannot_be_used_is_named(project):
    job = muster("-H", "n1", "--ship-dir", project, "--ship-cache", "/proc/none", "cat", "main").ok()
    assert job.out == "one" and "--ship-cache /proc/none is missing, full" in job.said[0]
