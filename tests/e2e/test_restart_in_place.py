"""Restarts in place, spares, idle jobs and the warning before the end."""

import json
import os
import signal
import time

import pytest

from attempts import CHECKPOINT, PLACE, attempt
from cluster import ACTOR, after_all_have_started, find, kill_host, muster, script, start, wait_for


def test_a_restart_logs_in_nowhere_and_ships_nothing(tmp_path):
    agent = script(tmp_path / "agent", f'echo $1 >>{tmp_path}/logins; exec rsh "$@"')
    (tmp_path / "data").write_text("x")
    attempt = tmp_path / "$MUSTER_RESTART"
    job = muster("--restarts", "2", "--agent", agent, "-H", "n1,n2", "--ship-file", tmp_path / "data", "sh", "-c",
                 "cd $MUSTER_SHIP_DIR; echo $MUSTER_RANK $PPID $(stat -c %i.%z data); exec 3>&-; "
                 f"mkdir -p {attempt}; {after_all_have_started(attempt)}; [ $MUSTER_RESTART = 2 ]")
    assert sorted((tmp_path / "logins").read_text().split()) == ["n1", "n2"]
    assert len(job.ok().lines) == 6 and len(set(job.lines)) == 2


@pytest.mark.parametrize("fanout", [1, 32])
def test_a_spare_takes_the_place_of_a_lost_host(fanout, tmp_path):
    job = start("--restarts", "1", "--spares", "1", "-H", "n[1-4]", "--fanout", fanout, "--report", tmp_path / "r", "sh", "-c", PLACE, "1")
    job.ready(3)
    kill_host("n2")
    assert attempt(job.finish().ok(), 0) == ["0/3 n1", "1/3 n2", "2/3 n3"]
    assert attempt(job, 1) == ["0/3 n1", "1/3 n4", "2/3 n3"] and "n4 takes the place of n2" in job.said
    attempts = json.loads((tmp_path / "r").read_text())["attempts"]
    assert [(each["hosts"], each["spares"]) for each in attempts] == [(["n1", "n2", "n3"], ["n4"]), (["n1", "n3", "n4"], [])]


@pytest.mark.parametrize("options, first, second", [
    ("-H n1,n2,n3 --rankfile {file}", "n2 n1 n2", "n3 n1 n3"),
    ("-H n1,n2,n1,n3 --map-by seq", "n1 n2 n1", "n1 n3 n1"),
    ("-H n1,n2,n1,n3 --dialect hydra", "n1 n2 n1", "n1 n3 n1")])
def test_a_spare_gets_the_ranks_that_were_placed_by_name(options, first, second, tmp_path):
    (tmp_path / "ranks").write_text("rank 0=n2 slot=0\nrank 1=n1 slot=0\nrank 2=n2 slot=0\n")
    job = start("--restarts", "1", "--spares", "1", *options.format(file=tmp_path / "ranks").split(), "sh", "-c", PLACE, "1")
    job.ready(3)
    kill_host("n2")
    job.finish().ok()
    assert [" ".join(line.split()[1] for line in attempt(job, number)) for number in (0, 1)] == [first, second]


def test_a_host_that_is_blamed_again_and_again_is_set_aside():
    job = muster("--restarts", "9", "--spares", "1", "-H", "n[1-3]", "sh", "-c", "echo $MUSTER_RESTART; [ $MUSTER_HOSTNAME != n2 ]")
    assert max(job.ok().lines) == "3" and any("n2 is set aside" in line and "n3 takes its place" in line for line in job.said)


def test_a_list_of_hosts_shrinks_and_grows_again(tmp_path):
    agent = script(tmp_path / "agent", f'[ -e {tmp_path}/down.$1 ] && exit 255; exec rsh "$@"')
    job = start("--restarts", "1", "--nodes", "2:3", "--agent", agent, "-H", "n[1-3]", "sh", "-c", PLACE, "9")
    job.ready(3)
    (tmp_path / "down.n2").touch()
    kill_host("n2")
    job.ready(5)
    (tmp_path / "down.n2").unlink()
    job.ready(8)
    assert attempt(job.signal(signal.SIGTERM).finish(), 1) == ["0/2 n1", "0/3 n1", "1/2 n3", "1/3 n3", "2/3 n2"]
    assert job.status == 143 and "going on without n2" in job.said


def test_too_few_hosts_for_the_range(tmp_path):
    job = muster("--nodes", "2:3", "--agent", script(tmp_path / "agent", '[ $1 = n1 ] || exit 255; exec rsh "$@"'), "-H", "n[1-3]", "true")
    assert job.status == 125 and "cannot start on n" in job.said[-1]


def test_quick_failures_back_off():
    job = muster("--restarts", "4", "false")
    assert job.status == 1 and job.seconds > 0.125 + 0.25 + 0.5


def test_final_statuses_end_the_restarts():
    job = muster("--restarts", "9", "--final-status", "3,4", "-n", "1", "sh", "-c", "echo $MUSTER_RESTART; exit $((MUSTER_RESTART + 2))")
    assert (job.status, job.lines) == (3, ["0", "1"])


def test_an_idle_attempt_is_diagnosed_and_restarted():
    job = muster("--idle-timeout", "1", "--restarts", "1", "-H", "n1,n2", "sh", "-c", "[ $MUSTER_RESTART = 1 ] || exec sleep 99").ok()
    assert "--idle-timeout of 1 s" in job.said[-1]
    assert muster("--idle-timeout", "0.2", "sleep", "99").status == 124


@pytest.mark.parametrize("sign", ["touch $MUSTER_HEARTBEAT", "echo"])
def test_one_rank_with_a_sign_of_life_keeps_the_job(sign, tmp_path):
    job = start("--idle-timeout", "2", "-H", "n1,n2", "sh", "-c",
                f"until [ -e {tmp_path}/stop ]; do [ $MUSTER_RANK = 1 ] && {sign}; sleep 0.05; done")
    wait_for(lambda: time.monotonic() > job.began + 4, "twice the limit to pass")
    (tmp_path / "stop").touch()
    assert not job.finish().ok().said


@pytest.mark.parametrize("limit, env", [(["--timeout", "1:02"], {}), ([], {"SLURM_JOB_END_TIME": 63})])
def test_warning_before_the_time_is_up(limit, env):
    env = {name: int(time.time()) + left for name, left in env.items()}
    assert muster(*limit, "--warn-signal", "USR1@1m", "-H", "n1,n2", "sh", "-c", CHECKPOINT, "USR1", env=env).ok().lines.count("saved") == 2


@pytest.mark.parametrize("name", ["ALRM", "URG", "XCPU"])
def test_signals_that_are_passed_on(name):
    job = start("-H", "n1,n2", "sh", "-c", CHECKPOINT, name)
    job.ready(2)
    assert job.signal(getattr(signal, "SIG" + name)).finish().ok().lines.count("saved") == 2


def test_status_shows_spares_and_deaths():
    job = start("--survive", "--spares", "1", "-H", "n[1-4]", ACTOR, "wait")
    job.ready(3)
    os.kill(find("actor", "n1")[0], signal.SIGKILL)
    kill_host("n3")
    job.expect("lost n3", stream="stderr").expect("rank 0 on n1", stream="stderr")
    status = json.loads(muster("--status", "--json", job.pid).ok().out)
    assert status["spares"] == ["n4"] and {(d["host"], d["kind"]) for d in status["deaths"]} == {("n1", "signal"), ("n3", "host-lost")}
    assert "spares: n4" in muster("--status", job.pid).ok().out
    assert job.signal(signal.SIGTERM).finish().status == 143
