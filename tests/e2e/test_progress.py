"""--progress and --startup-timeout: what keeps a job alive, and what does not."""

import pytest

from cluster import muster, start

IDLE = ["-H", "n1,n2", "--idle-timeout", "2", "--startup-timeout", "60"]


def steps(command):
    """Runs the command for twice as long as the job may be idle."""
    return f"for i in $(seq 40); do {command}; sleep 0.1; done"


RETRY = "while :; do echo retrying step 1; touch $MUSTER_HEARTBEAT; sleep 0.1; done"


def test_only_matching_lines_count():
    job = muster(*IDLE, "--progress", "line:^step [0-9]+", "sh", "-c", steps("printf 'ste'; printf 'p %s\\r' $i") + f"; {RETRY}")
    assert job.status == 124 and job.out.count("step 40") == 2
    assert "no rank wrote a line that matches '^step [0-9]+' for the --idle-timeout of 2 s" in job.said[-1]


def test_a_pattern_can_use_character_classes():
    """The Makefile replaces the library functions behind these classes."""
    pattern = "line:^[[:upper:]][[:lower:]]+[[:punct:]] [^[:alpha:]]+ [[:alnum:]]+ [^[:alpha:]]+$"
    job = muster(*IDLE, "--progress", pattern, "sh", "-c", steps("echo Step: $i a1 µ") + "; while sleep 0.1; do echo STEP: 1 a1 µ; done")
    assert job.status == 124 and job.out.count("Step: 40") == 2


def test_only_the_named_file_counts(tmp_path):
    job = muster(*IDLE, "--wdir", tmp_path, "--progress", "file:md.log", "sh", "-c", steps("echo $i >md.log") + f"; {RETRY}")
    assert job.status == 124 and (tmp_path / "md.log").read_text() == "40\n"
    assert "md.log did not change for the --idle-timeout of 2 s" in job.said[-1]


def test_rank_whose_heartbeat_stopped_first_is_named(tmp_path):
    """Rank 0 never beats, rank 1 finishes, and rank 2 beats for ever. Rank 4 stops a while after rank 3."""
    beat = "touch $MUSTER_HEARTBEAT"
    rank = (f"case $RANK in 1) {beat}; exit;; 2) {RETRY};; 3) {steps(beat)}; touch $0/3;; "
            f"4) until [ -e $0/3 ]; do {beat}; sleep 0.1; done; sleep 1; {beat};; esac; exec sleep 300")
    job = muster("-H", "n1:4,n2", *IDLE[2:], "--progress", "heartbeat", "sh", "-c", rank, tmp_path)
    assert job.status == 124 and "rank 3 on n1 was the first to stop touching $MUSTER_HEARTBEAT" in job.said[-1]


def test_startup_timeout_stands_in_until_the_first_progress():
    job = muster("-n", "1", "--idle-timeout", "0.3", "--startup-timeout", "60", "sh", "-c", "sleep 1.5; echo up; exec sleep 300")
    assert (job.status, job.out) == (124, "up\n") and "--idle-timeout of 0.3 s" in job.said[-1]
    job = muster("--startup-timeout", "0.3", "sleep", "300")
    assert job.status == 124 and "for the --startup-timeout of 0.3 s" in job.said[-1]
    muster("--startup-timeout", "2", "sh", "-c", "echo up; sleep 3").ok()


def test_file_of_an_earlier_run_is_no_progress(tmp_path):
    (tmp_path / "log").touch()
    job = muster("--idle-timeout", "1", "--startup-timeout", "0.5", "--progress", f"file:{tmp_path}/log", "sleep", "300")
    assert job.status == 124 and "--startup-timeout" in job.said[-1]


def test_slow_reader_stalls_no_heartbeat(tmp_path):
    """Rank 0 blocks in a write, and rank 1 waits for it, until a job that idles for longer has failed."""
    rank = "touch $MUSTER_HEARTBEAT; [ $RANK = 1 ] || { seq 3000000; touch $0/done; }; until [ -e $0/done ]; do sleep 0.1; done"
    job = start(*IDLE, "--progress", "heartbeat", "sh", "-c", rank, tmp_path)
    assert muster("--idle-timeout", "4", "sleep", "300").status == 124
    job.finish().ok()


@pytest.mark.parametrize("value, cause", [("lines:x", "is not any, heartbeat"), ("file:", "is not any"), ("line:(", "not an extended")])
def test_bad_rule_is_refused(value, cause):
    muster("--idle-timeout", "1", "--progress", value, "true").fails(125, cause)
