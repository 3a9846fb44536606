import os
import re
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, MUSTER, Job, address, after_all_have_started, find, mpi, muster, processes, run, script, start, wait_for

FOUR = ["-H", "n1:2,n2:2"]
# Each of these outlives a plain kill of the rank, or of its process group.
STUBBORN = "trap '' TERM; setsid sleep 300 & (setsid env -i sleep 301 >/dev/null 2>&1 &); echo ready $$; wait"


def last_rank(command):
    return ["sh", "-c", f"[ $MUSTER_RANK = 3 ] || exec sleep 300; {command}"]


def test_failed_rank_gives_its_status_and_ends_the_others(tmp_path):
    rank = f"{after_all_have_started(tmp_path)}; exec {ACTOR} exit 3"
    muster(*FOUR, "sh", "-c", rank).fails(3, "^rank 3 on n2 exited with status 3; ended the other 3 ranks$")


def test_crashed_rank():
    muster(*FOUR, *last_rank("kill -SEGV $$")).fails(139, r"^rank 3 on n2 was killed by SIGSEGV \(Segmentation fault\)")


def test_killed_rank_mentions_the_oom_killer():
    muster(*FOUR, *last_rank("kill -KILL $$")).fails(137, "rank 3 on n2 was killed by SIGKILL", hint="out-of-memory")


def test_abort_gives_its_code():
    muster(*FOUR, mpi("mpich4"), "abort", -1).fails(255, "rank 3 on n2 called MPI_Abort with code -1")


def test_skipping_finalize_is_desertion():
    muster(*FOUR, mpi("mpich4"), "exit", "0").fails(1, "rank 3 on n2 exited with status 0 without calling MPI_Finalize")


@pytest.mark.parametrize("code, status, pattern", [(0, 1, "without calling MPI_Init"), (4, 4, "exited with status 4")])
def test_wrapper_that_gives_up_before_init(library, code, status, pattern):
    wrapper = f"[ $MUSTER_RANK = 3 ] && exit {code}; exec {mpi(library)}"
    muster(*FOUR, "sh", "-c", wrapper).fails(status, f"rank 3 on n2 .*{pattern}")


def test_rank_that_leaves_before_a_later_fence():
    again = f"{ACTOR} pmi 8 1; [ $MUSTER_RANK = 3 ] || {ACTOR} pmi 8 1"
    muster(*FOUR, "sh", "-c", again).fails(1, "rank 3 on n2 exited with status 0 while other ranks wait")


def test_program_or_directory_that_one_host_lacks(alter, tmp_path):
    alter("n1", f"mkdir /tmp/d; cp {ACTOR} /tmp/d", "rm -r /tmp/d")
    muster(*FOUR, "/tmp/d/actor", "wait").fails(127, "cannot run /tmp/d/actor on n2: No such file", hint="--ship")
    muster(*FOUR, "--wdir", "/tmp/d", ACTOR, "wait").fails(125, "cannot enter /tmp/d on n2: No such", hint="--wdir")
    muster("-H", "n1", "/etc/passwd").fails(126, "cannot run /etc/passwd on n1: Permission denied")
    muster("-H", "n1", script(tmp_path / "x", "", "/no/shell")).fails(127, "on n1", hint="interpreter")


def test_each_of_many_ranks_that_start_together_gets_its_own_verdict(tmp_path):
    plain = tmp_path / "plain"
    plain.write_text("echo $MUSTER_RANK\n")  # exec refuses it, and sh takes it
    plain.chmod(0o755)
    job = muster("-n", "21", "printenv", "MUSTER_RANK", ":", "-n", "5", plain, ":", "-n", "22", "printenv", "MUSTER_RANK")
    assert sorted(map(int, job.ok().lines)) == list(range(48))
    odd = script(tmp_path / "odd", "", "/no/shell")
    job = muster("-n", "3", plain, ":", "-n", "1", odd, ":", "-n", "28", "sleep", "300")
    job.fails(127, f"cannot run {odd} on head: No such file", hint="interpreter")


def test_sh_gets_a_script_with_no_first_line_but_not_another_machines_program(tmp_path):
    (tmp_path / "plain").write_text('printf "[%s]" "$0" "$@"\n')
    (tmp_path / "foreign").write_bytes(b"\x7fELF\necho ran\n")
    for name in ("plain", "foreign"):
        (tmp_path / name).chmod(0o755)
    for how in (["-n", "1"], ["--pool"]):
        assert muster(*how, tmp_path / "plain", "a b", "").ok().out == f"[{tmp_path}/plain][a b][]"
        assert muster(*how, tmp_path / "foreign").fails(126, "Exec format error").out == ""


@pytest.mark.parametrize("fanout", ["1", "8"])
def test_host_that_does_not_exist(fanout):
    job = muster("-H", "n1,nowhere,n2", "--fanout", fanout, "hostname")
    job.fails(125, "cannot start on nowhere: rsh exited with status 255: rsh: could not resolve", hint="rsh nowhere true")
    assert job.out == ""


def test_timeout_ends_the_job_and_names_the_limit():
    job = muster(*FOUR, "--timeout", "0.5", "sleep", "300")
    assert job.status == 124 and re.fullmatch("the job reached its --timeout of 0.5 s; (.*; )?ended 4 ranks", job.said[-1])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_signal_to_the_launcher_leaves_nothing(number):
    job = start("-H", "head,n[1-3]", "--fanout", "1", "--grace", "0.3", "sh", "-c", STUBBORN)
    job.ready(4)
    job.signal(number).finish()
    if number != signal.SIGKILL:
        job.fails(128 + number, f"interrupted by {number.name}; ended 4 ranks")
        assert not find("musterd") and len(find("sleep", "n3")) == 1, "the launcher left before its job had"


def test_ranks_get_their_grace_even_behind_a_wrapper(tmp_path):
    inner = script(tmp_path / "x", "trap 'sleep 2.5; echo saved; exit' TERM; echo ready $$; sleep 300 & wait")
    job = start("-H", "n1", "sh", "-c", f"{inner}; true")
    job.ready(1)
    assert job.signal(signal.SIGTERM).finish().out.endswith("saved\n")


@pytest.mark.parametrize("wrapper", ["exec {}", "{}; true", "exec {} >/dev/null 2>&1", "{} >/dev/null 2>&1; true"])
def test_rank_gets_its_grace_before_the_daemon_has_its_pid(wrapper, tmp_path):
    """strace holds the thread that starts the rank. The save outlasts what a stray is given."""
    slowly = "strace -f -b execve -qq -o /dev/null -e trace=clone -e inject=clone:delay_exit=500000"
    rank = script(tmp_path / "rank", f"trap 'sleep 2.5; touch {tmp_path}/saved; exit' TERM; sleep 300 & touch {tmp_path}/up; wait")
    job = start("--daemon-wrapper", slowly, "-H", "n1", "--grace", "300", "sh", "-c", wrapper.format(rank))
    wait_for((tmp_path / "up").exists, "the rank")
    job.signal(signal.SIGTERM).finish().fails(143, "ended 1 rank$")
    assert (tmp_path / "saved").exists()


def test_program_behind_a_wrapper_is_killed_with_the_other_ranks(tmp_path):
    """Rank 1's program would finish within what a stray is given, once rank 0's end has closed the FIFO."""
    os.mkfifo(fifo := tmp_path / "fifo")
    inner = script(tmp_path / "x", f"trap '' TERM; exec <{fifo}; echo ready $$; read end; sleep 1.5; echo finished")
    job = start("-H", "n1", "--grace", "0.5", "-n", "1", "sh", "-c", f"exec 4>{fifo}; trap '' TERM; echo ready $$; exec sleep 300",
                ":", "-n", "1", "sh", "-c", f"{inner}; true")
    job.ready(2)
    job.signal(signal.SIGTERM).finish().fails(143, "and 1 more got SIGKILL at the end of --grace")
    assert "finished" not in job.out


def test_stray_that_holds_the_pipes_is_heard_and_then_ended():
    job = muster("-H", "n1,n2", "sh", "-c", "(setsid sh -c 'sleep 0.3; echo late; exec sleep 300' &)")
    assert job.ok().out == "late\nlate\n"


def test_user_signals_are_passed_on():
    job = start("-H", "head,n1", "sh", "-c", "trap 'echo got; exit 0' USR2; echo ready $$; sleep 300 >&- 2>&- & wait")
    job.ready(2)
    assert job.signal(signal.SIGUSR2).finish().ok().out.count("got") == 2


def test_keep_going():
    job = muster(*FOUR, "--keep-going", "sh", "-c", "[ $MUSTER_RANK = 1 ] && exit 3; sleep 0.3; echo done")
    assert job.fails(3, "^rank 1 on n1 exited with status 3$").out == "done\n" * 3


@pytest.mark.parametrize("host", ["head", "n2", "n3"])
@pytest.mark.parametrize("victim", ["musterd", "muster-guard"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_lost_daemon_or_guard_ends_the_job_and_names_the_host(host, victim, number):
    job = start("-H", "head,n[1-3]", "--fanout", "1", "--host-timeout", "1", "--grace", "0.2", "sh", "-c", STUBBORN)
    job.ready(4)
    os.kill(*find(victim, host), number)
    job.finish().fails(125, f"^lost {host}: ")


def test_silent_link_is_noticed_at_both_ends(firewall):
    job = start("-H", "n[1-3]", "--fanout", "1", "--host-timeout", "2", "--grace", "0", ACTOR, "wait")
    job.ready(3)
    firewall("n2", f"ip saddr {address('n1')} drop")
    firewall("n1", f"ip saddr {address('n2')} drop")
    job.finish().fails(125, "^lost n2: it has not answered for 2 s", hint="--host-timeout")
    wait_for(lambda: not find("actor") and not find("musterd"), "the cut-off hosts to clean up", 15)


def test_ranks_may_take_nearly_all_the_descriptors():
    job = Job("prlimit", "--nofile=400", MUSTER, "-n", 110, ACTOR, "wait")
    job.ready(110)
    job.signal(signal.SIGTERM).finish()


@pytest.mark.large
def test_running_out_of_descriptors_names_the_limit():
    for request in (["-n", "50"], ["-H", "n[1-30]"]):
        job = run("prlimit", "--nofile=40", MUSTER, *request, "sleep", "300")
        job.fails(125, r"too many open files \(`ulimit -Hn` allows 40\)")


def test_running_out_of_processes_names_the_limit(root):
    user = ["setpriv", "--reuid=4712", "--regid=4712", "--clear-groups", "prlimit", "--nproc=10"]
    run(*user, MUSTER, "-n", "20", "sleep", "300").fails(125, "too many processes .*ulimit -u")


def test_running_out_of_memory_names_the_limit():
    run("prlimit", "--as=20000000", MUSTER, "-H", "n[1-64]:62500", "-launcher", "fork", "true").fails(125, "out of memory .*ulimit -v")


def test_time_limit_ends_a_job_that_is_stopped_and_continued_all_the_time():
    """As by cpulimit, or by a scheduler that shares a node in time slices."""
    job = start("--timeout", "2", "--host-timeout", "0", "sleep", "300")

    def has_ended_after_a_stop():
        job.signal(signal.SIGSTOP)
        wait_for(lambda: processes().get(job.pid) in (None, ("muster", "T")), "the launcher to stop")
        return job.signal(signal.SIGCONT).process.poll() is not None

    wait_for(has_ended_after_a_stop, "the time limit")
    job.finish().fails(124, "reached its --timeout of 2 s")


def test_idle_job_wakes_only_for_pings():
    def wakes():
        return [Path(f"/proc/{pid}/status").read_text().split("voluntary_ctxt_switches:")[1] for pid in ours]

    job = start("-H", "head,n1", "--host-timeout", "1000", ACTOR, "wait")
    job.ready(2)
    ours = [job.pid, *find("musterd"), *find("muster-guard")]

    def stayed_asleep():
        before = wakes()
        run("sleep", "1")
        return wakes() == before and all(processes()[pid][1] == "S" for pid in ours)

    wait_for(stayed_asleep, "a second without a wake", 10)
    job.signal(signal.SIGTERM).finish()
