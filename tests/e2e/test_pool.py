"""--pool. Most tests hold a pool open, and submit to it as its command would."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cluster import (ACTOR, MUSTER, ROOT, Job, after_all_have_started, another_build, belongings, find, greetings, leftovers, mpi,
                     muster, private_bytes, processes, run, script, start, wait_for)


def end(*jobs):
    for job in jobs:
        job.signal(signal.SIGTERM).finish().fails(143, "interrupted by SIGTERM")


def test_the_pool_ends_with_its_commands_status():
    job = muster("--pool", "-H", "n1,n2", "sh", "-c", f"hostname; cat; {MUSTER} {ACTOR} hello; exit 7", data=b"typed\n")
    assert (job.status, job.said, job.lines) == (7, [], [*greetings(["n1", "n2"]), "head", "typed"])
    muster("--pool", "nonesuch").fails(127, "cannot run nonesuch")
    muster("--pool", "sh", "-c", "kill -SEGV $$").fails(139, "sh was killed by SIGSEGV")
    muster("--pool", "-H", "n1,nonesuch", "echo", "ran").fails(125, "cannot start on nonesuch")
    assert muster("--pool", "-n", 4, "true").ok().said == ["ignoring -n: with --pool, each job has its own options"]


def test_options_for_a_changing_set_of_hosts_are_named():
    job = muster("--pool", "--nodes", "1:2", "--spares", 1, "-H", "n[1-3]", MUSTER, ACTOR, "hello").ok()
    assert job.lines == greetings(["n1", "n2", "n3"])
    assert [line.split(":")[0] for line in job.said] == ["ignoring --spares", "ignoring --nodes"]


def test_a_submitter_is_a_launcher_of_its_own(pool, tmp_path):
    p = pool("-H", "n1:2,n2:2", "--fanout", 1)
    job = p.start("-n", 3, "--tag-output", "--report", "report", "sh", "-c", "echo $A $PWD $MUSTER_POOL; cat", env={"A": "mine"},
                  cwd=tmp_path, stdin=subprocess.PIPE).finish(b"typed\n").ok()
    assert job.lines == [f"[0] mine {tmp_path}", "[0] typed", f"[1] mine {tmp_path}", f"[2] mine {tmp_path}"]
    assert [rank["host"] for rank in json.loads((tmp_path / "report").read_text())["attempts"][0]["ranks"]] == ["n1", "n1", "n2"]
    (tmp_path / "started").mkdir()
    rank = f"{after_all_have_started(tmp_path / 'started')}; exec {ACTOR} exit 9"
    p.run("-n", 4, "sh", "-c", rank).fails(9, "rank 3 on n2 exited with status 9; ended the other 3 ranks")
    p.run("-n", 1, "nonesuch").fails(127, "cannot run nonesuch on n1")
    assert p.run("-n", 1, "--timeout", 0.1, "sleep", 60).status == 124
    assert p.run("-n", 2, "--restarts", 2, "sh", "-c", "test $MUSTER_RESTART = 2").ok().err.count("; restart") == 2
    job = p.start("-n", 1, "sh", "-c", "trap 'exit 0' USR1; echo ready; while :; do sleep 0.05; done").expect("ready")
    job.signal(signal.SIGUSR1).finish().ok()


def test_placement_options_choose_among_the_pools_hosts(pool, tmp_path):
    p = pool("-H", "n[1-3]:2", env={"MUSTER_PPN": 2})
    (tmp_path / "hosts").write_text("n3\nn2\n")
    for options, hosts in [("-n 2", "n1 n1"), ("-n 2 --map-by node", "n1 n2"), ("--ppn 1", "n1 n2 n3"), ("-H n3:2,n1", "n3 n3 n1"),
                           (f"--hostfile {tmp_path}/hosts -n 3", "n2 n2 n3"), ("-n 7 --oversubscribe", "n1 n1 n2 n2 n3 n3 n1")]:
        assert p.run(*options.split(), ACTOR, "hello").ok().lines == greetings(hosts.split()), options
    assert len(p.run(ACTOR, "hello", env={"MUSTER_H": "n7", "MUSTER_PPN": 1}).ok().lines) == 6


def test_a_job_that_can_never_fit_is_refused_at_once(pool):
    p = pool("-H", "n1:2,n2:2")
    busy = p.start(ACTOR, "wait").expect("ready", 4)
    p.run("-n", 5, "true").fails(125, "needs 5 ranks, and the pool has room for 4: it has 4 slots on 2 hosts", "--oversubscribe")
    p.run("-n", 1, "--gpus-per-rank", 99, "true").fails(125, "1 rank with 99 GPUs each, and the pool has room for 0")
    p.run("-H", "n1:3", "true").fails(125, "puts 3 ranks on n1, where the pool has room for 2")
    p.run("-H", "n3", "true").fails(125, "n3 is not one of the pool's hosts")
    end(busy)


def test_jobs_wait_for_slots_and_the_status_shows_them(pool):
    p = pool("-H", "n1:2,n2:2")
    first = p.start("-n", 3, ACTOR, "wait").expect("ready", 3)
    second = p.start("-n", 2, "--timeout", 30, ACTOR, "hello")
    p.until(1, 1)
    text = muster("--status", p.job.pid).ok().out
    assert re.fullmatch(rf"a pool: 1 job running, 1 queued, 1 of 4 slots idle\nrunning:\n  3 ranks on n1:2,n2:1  pid {first.pid}: .* wait\n"
                        rf"queued:\n  2 ranks  pid {second.pid}: .* hello\nidle: n2:1\n", text), text
    assert muster("--status", first.pid).ok().out.startswith("3 ranks")
    assert p.run("-n", 1, ACTOR, "hello").ok().lines == ["0/1 n2"]
    impatient = p.start("-n", 4, "true")
    p.until(1, 2)
    end(impatient, first)
    assert len(second.finish().ok().lines) == 2


def test_jobs_at_once_share_no_cpu_gpu_or_port(pool):
    cpus = len(os.sched_getaffinity(0))
    p = pool("-H", f"head:{cpus + 2}", env={"CUDA_VISIBLE_DEVICES": "4,5"})
    show = ["sh", "-c", "echo $(grep Cpus_allowed_list /proc/self/status | cut -f2) $CUDA_VISIBLE_DEVICES $MASTER_PORT; exec sleep 60"]
    jobs = [p.start("-n", 1, "--bind-to", "hwthread", "--gpus-per-rank", 1, *show).expect("\n") for _ in range(2)]
    shares = [job.seen["stdout"].split() for job in jobs]
    assert all(a != b for a, b in zip(*shares, strict=True)), shares
    third = p.start("-n", 1, "--bind-to", "hwthread", "--gpus-per-rank", 1, *show)
    p.until(2, 1)
    end(jobs[0])
    assert third.expect("\n").seen["stdout"].split()[:2] == shares[0][:2]
    end(jobs[1], third)


def test_a_killed_submitter_leaves_nothing_and_harms_no_other(pool):
    p = pool("-H", "n1:2,n2:2")
    other = p.start("--ppn", 1, "sh", "-c", f"(setsid {ACTOR} wait &); exec {ACTOR} wait")
    others = other.ready(4)
    before = belongings()
    job = p.start("-n", 2, "sh", "-c", f"touch $UCX_POSIX_DIR/file; (setsid {ACTOR} wait >/dev/null 2>&1 &); exec {ACTOR} wait")
    job.ready(2)
    job.signal(signal.SIGKILL).finish()
    assert p.run("-n", 2, ACTOR, "hello").ok().lines == greetings(["n1", "n2"])
    assert not leftovers(before) and set(others) <= set(processes())
    end(other)


@pytest.mark.parametrize("status", [0, 3])
def test_a_job_on_one_host_ends_without_its_submitter(pool, tmp_path, status):
    """The host's word that it is clean then comes before the submitter has asked for it."""
    p = pool("-H", "n1:2")
    other = p.start("-n", 1, ACTOR, "wait")
    other.ready(1)
    os.mkfifo(tmp_path / "go")
    job = p.start("-n", 1, "sh", "-c", f"(setsid {ACTOR} wait | head -n 1 &) 2>&-; cat {tmp_path}/go; echo last; exit {status}")
    stray, = job.ready(1)
    job.signal(signal.SIGSTOP)
    (tmp_path / "go").write_text("")
    wait_for(lambda: stray not in processes(), "the stray to be ended")
    assert job.signal(signal.SIGCONT).finish().status == status and job.out.endswith("\nlast\n")
    assert p.run("-n", 1, "echo", "next").ok().out == "next\n"
    end(other)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_host_fails_only_its_jobs(pool, how):
    p = pool("-H", "n1:2,n2,n3", "--host-timeout", 2)
    doomed = p.start("-H", "n1", "--grace", 0, ACTOR, "wait").expect("ready")
    spared = p.start("-H", "n2", ACTOR, "wait").expect("ready")
    hopeless = p.start("-n", 4, "true")
    p.until(2, 1)
    os.kill(max(find("musterd", "n1")), how)
    doomed.finish().fails(125, "lost n1")
    hopeless.finish().fails(125, "needs 4 ranks, and the pool has room for 2")
    assert p.run("-n", 1, ACTOR, "hello").ok().lines == ["0/1 n3"]
    end(spared)
    assert re.fullmatch("lost n1.*; the pool goes on with 2 slots", *p.close().said)


def test_a_host_that_is_lost_after_it_has_finished_fails_no_job(pool, tmp_path):
    p = pool("-H", "n1,n2:2")
    before = belongings()
    job = p.start("-H", "n1,n2", "sh", "-c", f"echo ready; [ $MUSTER_RANK = 1 ] || until [ -e {tmp_path}/go ]; do sleep 0.01; done &")
    job.expect("ready", 2)
    wait_for(lambda: "the job is ending" in muster("--status", job.pid).out, "the ranks to exit")
    wait_for(lambda: not any(item.startswith("n2:") for item in belongings() - before), "n2 to clean up")
    p.run("-H", "n2", "true").ok()
    os.kill(max(find("musterd", "n2")), signal.SIGKILL)
    p.job.expect("lost n2", stream="stderr")
    (tmp_path / "go").touch()
    job.finish().ok()


def test_a_pool_that_has_lost_all_its_hosts_says_so(pool):
    p = pool("-H", "n1")
    p.run("sh", "-c", "kill -KILL $PPID; sleep 9").fails(125, "lost n1")
    p.run("true").fails(125, "^the pool has lost all its hosts$")


def test_a_restart_moves_off_a_lost_host(pool):
    p = pool("-H", "n1,n2,n3")
    job = p.start("-n", 2, "--restarts", 1, "sh", "-c", f"test $MUSTER_RESTART = 1 && exec {ACTOR} hello; exec {ACTOR} wait")
    job.ready(2)
    os.kill(max(find("musterd", "n1")), signal.SIGKILL)
    assert job.finish().ok().lines[:2] == greetings(["n2", "n3"])


def test_survivors_go_on_after_a_lost_host(pool, tmp_path):
    p = pool("-H", "n[1-3]")
    job = p.start("-H", "n3,n2", "--survive", "sh", "-c", f"echo ready; until test -e {tmp_path}/go; do sleep 0.01; done; hostname")
    job.expect("ready", 2)
    os.kill(max(find("musterd", "n2")), signal.SIGKILL)
    job.expect("n2", stream="stderr")
    (tmp_path / "go").touch()
    assert "n3" in job.finish().ok().lines


def test_a_pool_opens_with_fewer_hosts_than_the_most(key):
    jobs = [Job(MUSTER, "--pool", "--join", "n1:7000", "--nodes", "2:3", "--ppn", 1, "--key", key, MUSTER, ACTOR, "hello", host=host)
            for host in ("n1", "n2")]
    assert [job.finish().status for job in jobs] == [0, 0] and jobs[0].lines == greetings(["n1", "n2"])


@pytest.mark.parametrize("stopped", [False, True])
def test_a_slow_reader_slows_only_its_own_job(pool, stopped):
    p = pool("-H", "n1:3")
    slow = p.start("-n", 2, ACTOR, "lines", 400000, 100).expect("\n")
    if stopped:
        slow.signal(signal.SIGSTOP)
    assert len(p.run("-n", 1, ACTOR, "lines", 400000, 100).ok().raw) == 40000000
    assert len(find("actor")) == 2 and private_bytes([p.job.pid, slow.pid]) < 20 << 20
    assert len(slow.signal(signal.SIGCONT).finish().ok().raw) == 80000000


def test_files_are_shipped(pool, tmp_path):
    (tmp_path / "data").write_bytes(os.urandom(1 << 20) * 8)
    job = pool("-H", "n1,n2").run("--ship-file", tmp_path / "data", "cmp", "{ship}/data", tmp_path / "data").ok()
    assert not job.said


@pytest.mark.parametrize("how", ["exit", "SIGTERM", "SIGKILL"])
def test_jobs_end_with_their_pool(pool, how):
    p = pool("-H", "n1,n2")
    running, waiting = p.start(ACTOR, "wait").expect("ready", 2), p.start("true")
    p.until(1, 1)
    if how != "exit":
        p.job.signal(getattr(signal, how)).process.wait()
    status, said = {"exit": (125, "the pool has closed, since its command exited"), "SIGTERM": (143, "interrupted by SIGTERM"),
                    "SIGKILL": (125, "lost the pool")}[how]
    assert p.job.finish(b"").status == {"exit": 0, "SIGTERM": 143, "SIGKILL": -9}[how]
    assert how != "exit" or p.job.said[0].startswith(f"ending 2 jobs that the pool's command did not wait for (pid {running.pid}: ")
    running.finish().fails(status, said)
    waiting.finish().fails(status, said)
    p.run("true").fails(125, "cannot reach the pool that MUSTER_POOL names: it has ended", "unset MUSTER_POOL")


def test_timeout_of_the_whole_pool():
    muster("--pool", "--timeout", 0.2, "sleep", 60).fails(124, "the pool reached its --timeout of 0.2 s")


def test_only_the_pools_own_user_and_build_can_submit(pool, root, tmp_path):
    p = pool("-H", "n1")
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with open(MUSTER) as program:
        run(*as_nobody, f"/proc/self/fd/{program.fileno()}", "true", env={"MUSTER_POOL": p.name}, cwd="/",
            pass_fds=[program.fileno()]).fails(125, "it is another user's")
    call = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('\\0muster-pool/{p.name}'); assert s.recv(1) == b''"
    run(*as_nobody, "/usr/bin/python3", "-c", call, cwd="/").ok()
    run(another_build(tmp_path), "true", env={"MUSTER_POOL": p.name}).fails(125, "the pool's muster is build", "one file")


def test_over_ssh_and_standing_daemons(stand, key, root):
    line = ["-H", "n1,n2", "sh", "-c", f"{MUSTER} -n 2 {ACTOR} hello; {MUSTER} -n 1 {ACTOR} hello"]
    expected = sorted(greetings(["n1", "n2"]) + ["0/1 n1"])
    assert muster("--pool", "--agent", "ssh", *line).ok().lines == expected
    stand("n1", "--key", key)
    stand("n2", "--key", key)
    assert muster("--pool", *line, env={"MUSTER_CONNECT": 7000, "MUSTER_KEY": key}).ok().lines == expected


def test_hosts_that_join_run_the_submitters_command(key):
    jobs = [Job(MUSTER, "--pool", "--join", "n1:7000", "--nodes", 2, "--ppn", 1, "--key", key, "sh", "-c",
                f"A=submitted {MUSTER} sh -c 'echo $A $(hostname)'; exit 3", host=host, env={"A": host}) for host in ("n1", "n2")]
    assert [job.finish().status for job in jobs] == [3, 3] and jobs[0].lines == ["submitted n1", "submitted n2"]


@pytest.mark.parametrize("driver", ["xargs", "make", "parallel", pytest.param("ctest", marks=pytest.mark.slow)])
def test_under_the_usual_drivers(driver, tmp_path):
    (tmp_path / "mpirun").symlink_to(MUSTER)
    jobs = [f"{tmp_path}/mpirun -n {size} {mpi(library)}" for size in (2, 3) for library in ("mpich4", "openmpi4")]
    (tmp_path / "Makefile").write_text("all: 0 1 2 3\n" + "".join(f"{i}:\n\t@{job}\n" for i, job in enumerate(jobs)))
    (tmp_path / "CTestTestfile.cmake").write_text("".join(f"add_test(t{i} {job})\n" for i, job in enumerate(jobs)))
    command = {"xargs": "xargs -P4 -L1 env", "make": "make -j4", "parallel": f"parallel -j4 --tmpdir {tmp_path}", "ctest": "ctest -j4 -V"}
    job = muster("--pool", "-H", "n1:2,n2:3", *command[driver].split(), data="\n".join(jobs).encode(), cwd=tmp_path).ok()
    assert sorted(re.findall(r"size=(\d) host=n[12]", job.out)) == ["2"] * 4 + ["3"] * 6


def test_spawn_stays_on_the_jobs_own_hosts(pool):
    p = pool("-H", "n1,n2,n3")
    other = p.start("-n", 1, ACTOR, "wait").expect("ready")
    job = p.run("-n", 2, mpi("openmpi4"), "spawn", mpi("openmpi4")).ok()
    assert set(re.findall(r"host=(\w+)", job.out)) == {"n2", "n3"}
    end(other)


def test_two_jobs_connect_by_a_published_name(pool, tmp_path):
    program = tmp_path / "meet"
    run("mpicc.openmpi", "-o", program, ROOT / "tests/programs/meet.c").ok()
    p = pool("-H", "n[1-4],n5:2", "--fanout", 2)
    for serving, calling in [("n1,n4", "n2,n3"), ("n5,n1", "n5,n3")]:
        server = p.start("-H", serving, program, "serve").expect("published")
        assert p.run("-H", calling, program, "call").ok().lines == ["met 4"] * 2
        assert server.finish().ok().lines == ["met 4", "met 4", "published"]
    p.until(0)


def test_a_name_is_seen_by_other_jobs_while_its_publisher_runs(pool, tmp_path):
    p = pool("-H", "n1,n2")
    ask = script(tmp_path / "ask", 'for line in "init pmi_version=1 pmi_subversion=1" "$1" finalize; do\n'
                 'echo "cmd=$line" >&3; read -r answer <&3; echo "$answer"; done; exec $2')
    publisher = p.start("-n", 1, ask, "publish_name service=s port=here", f"{ACTOR} wait").expect("ready")
    assert "port=here" in p.run("-n", 1, ask, "lookup_name service=s").ok().out
    end(publisher)
    p.until(0)
    assert "port=here" not in p.run("-n", 1, ask, "lookup_name service=s").ok().out


def test_on_a_terminal(terminal, tmp_path):
    command = script(tmp_path / "command", f"read word; echo $word-ed; {MUSTER} {ACTOR} wait | {{ head -n1; {MUSTER} -n 1 true; }}")
    terminal.type(f"{MUSTER} --pool -H n1 {command}\ntyp\n").expect("typ-ed").expect("waiting for 1 free slot in the pool")
    rank, = find("actor")
    terminal.type("\x1a").expect("Stopped").expect("PROMPT>")
    wait_for(lambda: processes()[rank][1] == "T", "the rank to stop")
    terminal.type("fg\n")
    wait_for(lambda: all(state != "T" for _, state in processes().values()), "all to continue")
    terminal.type("\x03").status(130)
    assert not Path(f"/proc/{rank}").exists()


@pytest.mark.parametrize("limit", ["--idle-timeout", "--timeout"])
def test_a_stopped_pool_runs_no_job_out_of_time(pool, tmp_path, limit):
    """The job counts to well past its limit while the pool is stopped."""
    p = pool("-H", "n1")
    job = p.start(limit, 2, "-n", 1, "sh", "-c", "echo ready; for i in $(seq 30); do sleep 0.1; echo; done; touch done", cwd=tmp_path)
    job.expect("ready")
    p.job.signal(signal.SIGSTOP)
    wait_for((tmp_path / "done").exists, "the job's end")
    p.job.signal(signal.SIGCONT)
    assert not job.finish().ok().said
    assert p.run(limit, 0.1, "-n", 1, "sleep", 600).status == 124


@pytest.mark.parametrize("sender", ["batch system", "the pool", "the job"])
def test_no_job_starts_after_the_warning(sender):
    warn = "--warn-signal USR1@60"
    saves = "trap 'echo saved; exit 3' USR1; echo ready; while :; do sleep 0.02; done"
    job = start("--pool", "-H", "n1", *(warn.split() if sender == "the pool" else []), "sh", "-c",
                f'{MUSTER} --restarts 3 {warn if sender == "the job" else ""} sh -c "{saves}"; echo $?; {MUSTER} echo more; echo $?',
                env={"SLURM_JOB_END_TIME": int(time.time()) + 64}).expect("ready")
    if sender == "batch system":
        job.signal(signal.SIGUSR1)
    assert (job.finish().status, job.out) == (124, "ready\nsaved\n3\n124\n")
    assert job.said[-1] == "nothing starts after the warning signal SIGUSR1, so 1 job did not run"
