"""--ship, --restarts, --status and --report."""

import json
import os
import re
import shutil
import signal

import pytest

from cluster import (ACTOR, MUSTER, address, find, mpi, muster, private_bytes, run, script, start, wait_for)
from odd_agents import ENTER


@pytest.fixture
def bare_agent(tmp_path):
    """Lands in a root that has busybox, and what the kernel provides."""
    jail = tmp_path / "jail"
    for name in ("bin", "tmp", "proc", "sys", "dev", "etc"):
        (jail / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", jail / "bin")
    shutil.copy("/etc/hosts", jail / "etc")
    run("chroot", jail, "/bin/busybox", "--install", "-s", "/bin").ok()
    mounts = f"for d in tmp proc sys dev; do mount --rbind /$d {jail}/$d; done"
    return script(tmp_path / "agent", f'h=$1; shift; exec {ENTER} unshare -m sh -c '
                  f'\'{mounts}; exec env -i PATH=/bin /usr/sbin/chroot {jail} "$@"\' sh "$@"')


def test_ship_runs_a_dynamic_program_on_busybox_hosts(bare_agent):
    line = ["--agent", bare_agent, "-H", "n[1-3]"]
    muster(*line, "--wdir", "/", "/usr/bin/openssl").fails(127, "cannot run")
    assert muster(*line, "--ship", "openssl", "version").ok().out == run("openssl", "version").out * 3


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
    (tmp_path / "loop").symlink_to(".")
    muster("--ship-file", tmp_path, "true").fails(125, "the limits are 32 levels")
    muster("--ship-file", "/dev/null", "true").fails(125, "neither a file nor a directory")
    muster("--ship", "./missing").fails(127, "cannot ship ./missing")


def test_checkpointing_program_outlives_a_rank_and_a_daemon(tmp_path):
    mischief = "case $MUSTER_RESTART in 0) kill -SEGV $PPID;; 1) kill -KILL $(ps -o ppid= -p $PPID); sleep 300;; esac"
    job = muster("-H", "n1:2,n2", "--restarts", "3", "--report", tmp_path / "report", mpi("openmpi4"),
                 "checkpoint", tmp_path / "state", mischief).ok()
    assert job.out == "sum=820\n" and len(job.said) == 2
    assert re.match("rank 2 on n2 was killed by SIGSEGV.*; restart 1 of 3", job.said[0])
    assert re.match("lost n2: .*; restart 2 of 3", job.said[1])
    attempts = json.loads((tmp_path / "report").read_text())["attempts"]
    assert [attempt["cause"] and attempt["cause"]["kind"] for attempt in attempts] == ["signal", "host-lost", None]


def test_attempts_share_nothing_and_the_last_gives_the_status(tmp_path):
    (tmp_path / "in").write_text("input\n")
    rank = ("echo $MUSTER_RESTART $TORCHELASTIC_RESTART_COUNT $(cat) $(pgrep -cx tail) $PMIX_NAMESPACE;"
            "setsid tail -f /dev/null >/dev/null 2>&1 & exit $((MUSTER_RESTART + 5))")
    with open(tmp_path / "in") as file:
        job = muster("-H", "n1", "--restarts", "2", "sh", "-c", rank, stdin=file)
    assert job.status == 7 and [line.split()[:4] for line in job.lines] == [[n, n, "input", "0"] for n in "012"]
    assert len({line.split()[4] for line in job.lines}) == 3


def test_restart_waits_for_a_cut_off_host_to_clean_up(firewall):
    rank = f"[ $MUSTER_RESTART = 1 ] && exec pgrep -cx actor; exec {ACTOR} wait"
    job = start("-H", "n1", "--restarts", "1", "--host-timeout", "2", "--grace", "0", "sh", "-c", rank)
    job.ready(1)
    port = run("sh", "-c", f"ss -Htn dst {address('n1')}").out.split()[3].split(":")[-1]
    firewall("head", f"tcp dport {port} drop")
    firewall("n1", f"tcp sport {port} drop")
    assert job.finish().out.endswith("\n0\n") and "were cut off to clean up" in job.said[1]


def test_what_never_restarts():
    muster("--restarts", "5", "/no/such").fails(127, "cannot run")
    muster("--restarts", "5", "-H", "nowhere", "true").fails(125, "cannot start on nowhere")
    assert "restart" not in muster("--restarts", "5", "--timeout", "0.2", "sleep", "300").err
    job = start("--restarts", "5", "-n", "1", ACTOR, "wait")
    job.ready(1)
    job.signal(signal.SIGINT).finish().fails(130, "interrupted")


def diagnosis_becomes(expected, *args):
    return wait_for(lambda: (out := muster("--status", *args).out).startswith(expected + "\n") and out, expected)


def test_status_finds_the_stuck_rank():
    job = start("-H", "n1:2,n2:2", "sh", "-c", f"[ $MUSTER_RANK = 2 ] && exec sleep 300; exec {mpi('openmpi4')}")
    line = "waiting for rank 2 on n2 to call MPI_Init; 3 ranks are in the fence"
    out = diagnosis_becomes(line)
    assert re.search(rf"1 running.*: 2\n +rank 2 on n2: pid {max(find('sleep', 'n2'))}, .* s of CPU, .* MB\n", out)
    assert "3 in the fence: 0-1,3" in out
    result = json.loads(muster("--status", "--json", job.pid).ok().out)
    assert result["diagnosis"] == line and [rank["state"] for rank in result["ranks"]].count("fence") == 3
    stacks = muster("--status", "--stacks").ok().out
    assert re.search(r"stack of 1 rank: 2\n.*sleep.*\n(?s:.*)stack of \d ranks?: (?s:.*)MPI_Init", stacks), stacks
    job.signal(signal.SIGTERM).finish()


def test_timeout_prints_the_same_diagnosis():
    job = muster("-H", "n1:2,n2", "--timeout", "2", "sh", "-c", f"[ $MUSTER_RANK = 2 ] && exec sleep 300; {ACTOR} pmi 8 1")
    assert job.status == 124 and job.said[0] == "waiting for rank 2 on n2 to call MPI_Init; 2 ranks are in the fence"


def test_status_answers_while_a_host_is_frozen_or_output_is_blocked():
    muster("--status").fails(125, "you have no job")
    frozen, blocked = start("-H", "n1,n2", ACTOR, "wait"), start("-H", "n3", "yes")
    frozen.ready(2)
    [daemon] = find("musterd", "n2")
    os.kill(daemon, signal.SIGSTOP)
    diagnosis_becomes("n2 does not answer", frozen.pid)
    os.kill(daemon, signal.SIGCONT)
    diagnosis_becomes("waiting for the reader of muster's output", blocked.pid)
    assert {job["pid"] for job in json.loads(muster("--status", "--json").ok().out)["jobs"]} == {frozen.pid, blocked.pid}
    for job in (frozen, blocked):
        job.signal(signal.SIGTERM).finish()


def test_status_is_for_the_jobs_own_user(root):
    job = start("-n", "1", ACTOR, "wait")
    job.ready(1)
    peek = ("import socket; s = socket.socket(socket.AF_UNIX); "
            f"s.connect(b'\\0muster/0/{job.pid}'); print(s.recv(99))")
    assert run("setpriv", "--reuid=4715", "/usr/bin/python3", "-c", peek).ok().out == "b''\n"
    job.signal(signal.SIGTERM).finish()


def test_four_thousand_ranks_fit_one_screen_under_a_low_soft_limit():
    rank = f"[ $RANK = 777 ] && exec sleep 300; exec {ACTOR} pmi 8 1"
    job = start("-H", "n[1-64]:64", "sh", "-c", rank)
    out = diagnosis_becomes("waiting for rank 777 on n13 to call MPI_Init; 4095 ranks are in the fence")
    assert len(out.splitlines()) < 24 and private_bytes([job.pid]) < 16_000_000
    job.signal(signal.SIGTERM).finish()
    run("prlimit", "--nofile=1024:", MUSTER, "-H", "n[1-8]:512", ACTOR, "pmi", "8", "1").ok()


@pytest.mark.parametrize("args, status, kind", [
    (["true"], 0, None), (["sh", "-c", "exit $((RANK * 3))"], 3, "exit"), (["/no/such"], 127, "start"),
    (["--timeout", "0.2", "sleep", "9"], 124, "timeout"), (["-H", "nowhere", "true"], 125, "host-unreached"),
    (["--bogus"], 125, "start")])
def test_report_is_written_on_every_ending(args, status, kind, tmp_path):
    job = muster("--report", tmp_path / "r", "-H", "n1,n2", *args)
    report = json.loads((tmp_path / "r").read_text())
    assert (job.status, report["status"], report["cause"] and report["cause"]["kind"]) == (status, status, kind)
    assert report["version"] == 1 and os.listdir(tmp_path) == ["r"]


def test_report_has_each_rank_and_any_bytes_but_no_secret(key, tmp_path):
    hog = "import os; x = b'x' * (80_000_000 * int(os.environ['RANK']))"
    muster("--report", tmp_path / "r", "-H", "n1,n2", "-x", "TOKEN=hunter2", "/usr/bin/python3", "-c", hog,
           b'\xff"\n\x1b\xed\xa0\x80', env={"MUSTER_SECRET": key.read_text()}).ok()
    text = (tmp_path / "r").read_text()
    [attempt] = json.loads(text)["attempts"]
    assert json.loads(text)["programs"][0][-1] == '\ufffd"\n\x1b\ufffd\ufffd\ufffd'
    assert "hunter2" not in text and key.read_text().strip() not in text
    assert [(rank["host"], rank["status"], rank["peak_memory_bytes"] > 50_000_000, rank["cpu_seconds"] > 0)
            for rank in attempt["ranks"]] == [("n1", 0, False, True), ("n2", 0, True, True)]
    assert set(attempt["phase_seconds"]) == {"join", "launch", "ship", "run", "end"}
    muster("--report", "/no/such/r", "true").fails(125, "cannot write the report")
