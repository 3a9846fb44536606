"""Clean-up removes what is the job's, names what it cannot remove, and touches nothing else."""

import os
import re
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, CONDA, MUSTER, PYTHON, Job, file_on, find, mpi, muster, on, run, start, wait_for


def test_mount_below_a_temporary_directory_is_not_crossed():
    on("n1", "mkdir /tmp/data; echo precious >/tmp/data/file")
    job = muster("-H", "n1", "sh", "-c", "mkdir $UCX_POSIX_DIR/d; mount --bind /tmp/data $UCX_POSIX_DIR/d").ok()
    place = re.fullmatch(r"on n1, cannot remove (\S+): something is mounted there", job.said[0])[1]
    assert on("n1", f"umount {place}; cat /tmp/data/file; rm -r /tmp/data /dev/shm/muster.*") == "precious\n"


def test_tree_deeper_than_the_limit_on_open_files_is_removed():
    dig = "import os\nos.chdir(os.environ['UCX_POSIX_DIR'])\nfor _ in range(3000): os.mkdir('dir'); os.chdir('dir')"
    assert not run("prlimit", "--nofile=64:64", MUSTER, "-n", "1", PYTHON, "-c", dig).ok().said


@pytest.mark.parametrize("killed", [False, True])
def test_results_among_the_shipped_files_are_kept(killed, alter):
    alter("head", "mkdir -p /tmp/d/sub; cd /tmp/d; echo a >same; echo b >edited; echo c >sub/same", "rm -r /tmp/d")
    job = start("-H", "n1", "--ship-file", "same", "--ship-file", "edited", "--ship-file", "sub", "sh", "-c",
                f"echo B >edited; gzip -k same; echo 42 >sub/result; {f'exec {ACTOR} wait' if killed else ''}", cwd="/tmp/d")
    if killed:
        job.ready(1)
        os.kill(find("musterd", "n1")[0], signal.SIGKILL)
        assert job.finish().status == 125
        wait_for(lambda: not find("muster-guard", "n1"), "the guard to clean up")
    else:
        assert re.fullmatch(r"kept what the ranks wrote on n1 in /tmp/muster\.\w+/ship", job.finish().ok().said[0])
    assert on("n1", "cd /tmp/muster.*; find . -type f | sort; rm -r /tmp/muster.*").split() == [
        "./ship/edited", "./ship/same.gz", "./ship/sub/result"]


@pytest.mark.parametrize("name", ["Intel_MPI_Benchmarks.log", "Intel_MPI_abcdef", "mpich_shar_tmpabcdef", "ucx_shm_posix_1234abcd"])
def test_another_programs_file_in_shared_memory_stays(name):
    job = start("-H", "n1:2", mpi("mpich4"), "hang")
    job.ready(2)
    theirs = file_on("n1", f"/dev/shm/{name}")
    theirs.write_text("theirs")
    job.signal(signal.SIGTERM).finish()
    assert theirs.read_text() == "theirs"
    theirs.unlink()


def test_segment_that_a_rank_holds_is_removed():
    segment = Path("/dev/shm/mpich_shar_tmpOURS12")
    job = start("-n", "1", "sh", "-c", f"exec {ACTOR} wait 9>{segment}")
    job.ready(1)
    job.signal(signal.SIGTERM).finish()
    assert not segment.exists()


@pytest.mark.slow
def test_openmp_markers_go_with_a_killed_rank_and_with_its_ended_peers_but_not_with_strangers():
    def markers():
        return {int(path.name.split("_")[-2]) for path in Path("/dev/shm").glob("__KMP_REGISTERED_LIB_*")}

    program = ["import ctypes, os, signal", f"ctypes.CDLL('{CONDA}/pytorch/lib/libomp.so').omp_get_max_threads()",
               "os.write(1, b'ready %d\\n' % os.getpid())", "signal.pause()"]
    waiter = [PYTHON, "-c", "; ".join(program)]
    stranger = Job(*waiter).expect("ready")
    job = start("-n", 1, *waiter, ":", "-n", 1, "sh", "-c", '"$@"; true', "wrapper", *waiter)
    pids = job.ready(2)
    assert markers() >= {stranger.pid, *pids}
    os.kill(next(pid for pid in pids if os.getpgid(pid) == pid), signal.SIGKILL)
    job.finish().fails(137, "SIGKILL")
    assert markers() & {stranger.pid, *pids} == {stranger.pid}
    stranger.signal(signal.SIGINT).finish()


def test_no_segment_stays_when_a_rank_dies_as_it_would_remove_one(library):
    """strace kills rank 0 while a segment has a name. The fixture nothing_left then looks in /dev/shm.
    Open MPI 5 never unlinks its segments, so its rank is killed as it sizes one that it has just created."""
    call = "ftruncate" if library == "openmpi5" else "unlink"
    wrapper = (f"[ $MUSTER_RANK = 0 ] && exec strace -D -qq -o /dev/null -e inject={call}:signal=KILL {mpi(library)}; "
               f"exec {mpi(library)}")
    muster("-H", "n1:2", "sh", "-c", wrapper).fails(137, "rank 0 on n1 was killed by SIGKILL")


@pytest.mark.parametrize("pool", [[], ["--pool", MUSTER, "-n", "1"]], ids=["job", "pool"])
def test_directory_that_is_ready_only_after_its_ranks_have_ended_is_removed(pool, tmp_path):
    """The rank is killed while a slow mkdir keeps its MPI_Init waiting."""
    (tmp_path / "place").mkdir()
    slowly = "strace -f -qq -o /dev/null --seccomp-bpf -e trace=mkdir,mkdirat -e inject=mkdir,mkdirat:delay_exit=1500000"
    rank = f"{mpi('openmpi4')} & until ls place/muster.*; do sleep 0.01; done 2>&-; kill -9 $!; exit 3"
    job = muster("-H", "n1", "--daemon-wrapper", slowly, *pool, "--tmpdir", "place", "sh", "-c", rank, cwd=tmp_path)
    assert (job.status, os.listdir(tmp_path / "place")) == (3, []), job.err
