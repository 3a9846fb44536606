"""--restarts."""

import json
import re
import signal

from cluster import ACTOR, address, mpi, muster, run, start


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
