"""--detach, --attach and --cancel, and finding a job from any of its hosts."""

import os
import re
import signal
import subprocess

import pytest

from cluster import CONDA, MUSTER, PYTHON, Job, find, kill_host, muster, private_bytes, processes, script, start, wait_for
from running_jobs import WAITS, detached, finish_ranks, waiting_job
from terminals import Terminal


def test_detached_job_is_followed_and_its_outcome_stays_readable(tmp_path):
    job = detached(tmp_path, "-H", "n1,n2", "sh", "-c", f"echo ready $$; {WAITS}; printf last; exit 7", preexec_fn=lambda: os.umask(0))
    output = tmp_path / f"muster-{job}.out"
    assert output.stat().st_mode & 0o777 == 0o600 and os.getsid(job) == job
    viewers = [start("--attach", "--job", job).expect("ready", 2), start("--attach", host="n2").expect("ready", 2)]
    finish_ranks(tmp_path)
    for viewer in viewers:
        assert "last" in viewer.finish().fails(7, "rank . on n. exited with status 7").out
    wait_for(lambda: job not in processes(), "the launcher's exit")
    assert output.read_text().endswith("\nmuster: the job has ended with status 7\n")
    for name, place in ((job, tmp_path), (output, "/")):
        assert muster("--attach", "--job", name, cwd=place).fails(7, "has ended with status 7").out.count("ready") == 2


@pytest.mark.parametrize("words, status, cause", [(["-H", "n1,n2", "/no/such"], 127, "/no/such"),
                                                  (["--hostfile", "missing", "true"], 125, "missing")])
def test_failed_start_reaches_the_terminal_and_leaves_no_file(tmp_path, words, status, cause):
    job = muster("--detach", *words, cwd=tmp_path)
    assert (job.status, job.out, os.listdir(tmp_path)) == (status, "", []) and cause in job.said[0]


def test_output_file_overwrites_nothing(tmp_path):
    """In a PID namespace of its own, the launcher gets a low number."""
    (tmp_path / "precious").write_text("kept")
    for pid in range(30):
        (tmp_path / f"muster-{pid}.out").symlink_to("precious")
    job = Job("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", f"job=$({MUSTER} --detach -n 1 echo new); "
              f"while [ -e /proc/$job/fd/1 ]; do sleep 0.05; done; {MUSTER} --attach --job $job",
              cwd=tmp_path, env={"MUSTER_V": None}).finish().ok()
    assert job.out == "new\n" and ".2.out" in job.err and (tmp_path / "precious").read_text() == "kept"


def test_killed_launcher_has_no_outcome(tmp_path):
    job = detached(tmp_path, "-n", 1, "sleep", 600)
    viewer = start("--attach", "--stdin", 0, stdin=subprocess.PIPE).expect("reads what you type", stream="stderr")
    os.kill(job, signal.SIGKILL)
    assert viewer.finish().status == 125 and "lost contact" in viewer.said[-1]
    wait_for(lambda: not find("musterd"), "the daemon's exit")
    muster("--attach", "--job", job, cwd=tmp_path).fails(125, "no record of the job's end")


def test_interrupt_only_leaves_and_cancel_ends_the_job(tmp_path):
    job = waiting_job(tmp_path, "-H", "n1,n2", ranks=2)
    start("--attach", host="n1").expect("ready", 2).signal(signal.SIGINT).finish().fails(130, f"goes on; `muster --cancel --job {job.pid}`")
    assert job.process.poll() is None
    assert muster("--cancel", host="n2").fails(0, "interrupted by SIGINT").out == ""
    job.finish().fails(130, "interrupted by SIGINT")


def test_cancel_shows_the_verdict_though_the_job_ends_before_it_next_runs(tmp_path):
    """strace holds the command back after it has sent its question."""
    job = waiting_job(tmp_path, "-n", 1, ranks=1)
    late = "strace -qq -o /dev/null -e trace=sendto -e inject=sendto:delay_exit=500000".split()
    Job(*late, MUSTER, "--cancel").finish().fails(0, "interrupted by SIGINT")
    job.finish().fails(130, "interrupted by SIGINT")


def test_viewer_picks_ranks_and_sees_output_that_goes_to_files(tmp_path):
    job = start("-n", 4, "--oversubscribe", "--tag-output", "--output-dir", tmp_path / "logs", "sh", "-c",
                f"printf 'ready '; echo $RANK; {WAITS}; echo bye >&2", cwd=tmp_path)
    wait_for(lambda: muster("--status", "--ready").status == 0, "the ranks")
    viewer = start("--attach", "--show-ranks", "0,2-3").expect("ready", 3)
    finish_ranks(tmp_path)
    assert viewer.finish().ok().lines == ["[0] ready 0", "[2] ready 2", "[3] ready 3"]
    assert sorted(viewer.err.splitlines()) == ["[0] bye", "[2] bye", "[3] bye"] and job.finish().ok().out == ""
    muster("--attach", "--show-ranks", "0;1").fails(125, "not a list of ranks")


def test_stopped_killed_and_slow_viewers_leave_the_job_alone(tmp_path):
    with open(tmp_path / "out", "wb") as out:
        job = start("-H", "n1,n2", "sh", "-c", f"echo ready; {WAITS}; yes 123456789 | head -c 40000000; touch done$RANK; "
                    "while [ ! -e end ]; do sleep 0.05; done", cwd=tmp_path, stdout=out)
    wait_for(lambda: (tmp_path / "out").read_text().count("ready") == 2, "the ranks")
    stopped, killed, slow = [start("--attach", host=host).expect("ready", 2) for host in ("n1", "n2", "n2")]
    stopped.signal(signal.SIGSTOP)
    killed.signal(signal.SIGKILL).finish()
    finish_ranks(tmp_path)
    wait_for(lambda: (tmp_path / "out").stat().st_size == 80000012, "all the output")
    assert private_bytes([job.pid, slow.pid, *find("musterd")]) < 48 << 20
    stopped.signal(signal.SIGKILL).finish()
    (tmp_path / "end").touch()
    assert job.finish().ok().err == ""
    skipped = sum(map(int, re.findall(r"skipped (\d+) bytes", slow.finish().ok().err)))
    assert skipped and len(slow.raw) + skipped == 80000012


def test_status_is_found_by_pid_or_batch_id_on_every_host_of_a_deep_tree(tmp_path):
    jobs = [waiting_job(tmp_path, "--fanout", 1, "-H", "n1,n2,n3", ranks=3, env={"PBS_JOBID": f"{number}.server"})
            for number in (770001, 770002)]
    for host in ("head", "n3"):
        assert "2 jobs are running" in muster("--status", host=host).ok().out
        muster("--attach", host=host).fails(125, "2 jobs are running", hint="--status")
        for name in (jobs[1].pid, "770002", "770002.server"):
            assert f'"pid": {jobs[1].pid},' in muster("--status", "--json", "--job", name, host=host).ok().out
    muster("--attach", "--job", "770003", host="n3").fails(125, "no job of yours")
    finish_ranks(tmp_path)
    for job in jobs:
        job.finish().ok()


def test_other_user_is_turned_away_by_a_daemon(tmp_path, root):
    job = waiting_job(tmp_path, "-H", "n1", ranks=1)
    caller = f"""
import os, socket
name = next(word for word in open('/proc/net/unix').read().split() if word.startswith('@muster/0/{job.pid}/'))
os.setuid(65534)
s = socket.socket(socket.AF_UNIX)
s.connect('\\0' + name[1:])
try:
    s.send(bytes(5))
    print(len(s.recv(100)))
except ConnectionError:
    print(0)"""
    assert Job(PYTHON, "-c", caller, host="n1").finish().ok().out == "0\n"
    finish_ranks(tmp_path)
    job.finish().ok()


def test_host_that_joined_reaches_the_whole_job(tmp_path, key):
    command = ["--join", "n1:7100", "--key", key, "--nodes", 2, "--ppn", 1, "--wdir", tmp_path,
               "sh", "-c", f"echo ready $$; {WAITS}; exit 3"]
    hosts = [start("--node-rank", number, *command, host=f"n{number + 1}") for number in range(2)]
    hosts[0].ready(2)
    assert f"--status --job {hosts[0].pid}" in muster("--status", host="n2").ok().out
    assert f'"pid": {hosts[0].pid},' in muster("--status", "--json", "--job", hosts[0].pid, host="n2").ok().out
    assert muster("--exec", 0, "hostname", host="n2").ok().out == "n1\n"
    viewer = start("--attach", host="n2").expect("ready", 2)
    finish_ranks(tmp_path)
    assert [each.finish().status for each in (viewer, *hosts)] == [3, 3, 3]


def test_viewer_follows_a_restart_and_one_on_a_lost_host_says_so(tmp_path):
    job = waiting_job(tmp_path, "-H", "n1,n2", "--restarts", 1, ranks=2)
    safe, lost = [start("--attach", host=host).expect("ready", 2) for host in ("n1", "n2")]
    kill_host("n2")
    lost.finish().fails(125, "lost contact")
    safe.expect("ready", 4)
    finish_ranks(tmp_path)
    assert "restart 1 of 1" in safe.finish().ok().err and job.finish().ok()


def test_detached_sweep_gives_its_status(tmp_path):
    (tmp_path / "tasks").write_text(f"echo ready; {WAITS}\nfalse\n")
    detached(tmp_path, "-H", "n1,n2", "--tasks", "tasks")
    viewer = start("--attach").expect("ready")
    muster("--exec", 0, "true").fails(125, "cannot reach into a pool")
    finish_ranks(tmp_path)
    assert viewer.finish().status == 1


LONG = "two" * 1000


def test_typing_reaches_one_rank_and_ends_only_at_an_end_of_file(tmp_path):
    job = start("-H", "n1:2", "--stdin", "none", "sh", "-c",
                f'echo ready; {WAITS}; stdbuf -oL sed "s/^/$RANK got /"; echo $RANK ended', cwd=tmp_path)
    job.expect("ready", 2)
    first = start("--attach", "--stdin", 1, stdin=subprocess.PIPE).expect("reads what you type", stream="stderr")
    first.process.stdin.write(b"one\n")
    finish_ranks(tmp_path)
    job.expect("1 got one").expect("0 ended")
    first.signal(signal.SIGKILL).finish()
    muster("--attach", "--stdin", 2).fails(125, "no rank 2; its ranks are 0 to 1")
    (tmp_path / "typed").write_text(f"{LONG}\n" * 200)
    with open(tmp_path / "typed") as typed:
        second = start("--attach", "--stdin", 1, stdin=typed)
    assert job.finish().ok().lines == ["0 ended", "1 ended", "1 got one", *[f"1 got {LONG}"] * 200, "ready", "ready"]
    second.finish().ok()


BREAKS = "import os\nif os.environ['RANK'] == '1':\n    secret = 6 * 7\n    breakpoint()\n    print('resumed')"


def test_breakpoint_without_input_says_how_to_get_a_prompt(tmp_path):
    program = script(tmp_path / "breaks.py", BREAKS, PYTHON)
    muster("-H", "n1:2", program).fails(1, "rank 1 on n1", hint="--stdin 1 gives that rank the terminal")
    assert "42" in muster("-H", "n1:2", "--stdin", 1, program, data=b"p secret\nc\n").ok().out
    assert "--stdin" in muster("--help").out


def test_detached_rank_waits_at_its_breakpoint_for_a_viewer(tmp_path, terminal):
    program = script(tmp_path / "breaks.py", BREAKS, PYTHON)
    terminal.type(f"cd {tmp_path}; {MUSTER} --detach -H n1:2 --stdin 1 {program}\n").status(0)
    terminal.type(f"{MUSTER} --attach --stdin 1\n").expect("(Pdb) ").type("p secret\n").expect("42").type("\x03").status(130)
    terminal.type(f"{MUSTER} --attach --stdin 1\n").expect("reads what you type").type("c\n").expect("resumed").status(0)


@pytest.mark.slow
def test_distributed_breakpoints_under_torchrun(tmp_path, terminal):
    """As under the real torchrun, each rank reads only what is typed while it waits: rank 0 is not given what rank 1 took."""
    (tmp_path / "train.py").write_text("import torch.distributed as dist\ndist.init_process_group('gloo')\n"
                                       "dist.breakpoint(rank=1)\ndist.breakpoint(rank=0)\ndist.destroy_process_group()\n")
    terminal.type(f"PATH={CONDA}/pytorch/bin:$PATH {MUSTER} --as=torchrun --nproc-per-node 2 {tmp_path}/train.py\n")
    for rank in (1, 0):
        terminal.expect("ATTENTION").expect("(Pdb) ").type("p 4200 + get_rank()\n").expect(f"420{rank}").expect("(Pdb) ").type("c\n")
    terminal.status(0)


@pytest.mark.slow
def test_pytorch_job_outlives_its_terminal_and_is_entered_from_another_host(tmp_path):
    program = script(tmp_path / "train.py", """
import os, sys, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
print("ready", flush=True)
stop = torch.zeros(1)
while not stop.item():
    time.sleep(0.05)
    stop[0] = os.path.exists("go")
    dist.all_reduce(stop)
print("finished", flush=True)
dist.barrier()
dist.destroy_process_group()
sys.exit(5 if os.environ["RANK"] == "2" else 0)""", CONDA / "pytorch/bin/python")
    terminal = Terminal()
    terminal.type(f"cd {tmp_path}; {MUSTER} --detach -H n1,n2,n3 {program}\n").status(0)
    os.close(terminal.fd)
    terminal.shell.process.wait()
    viewer = start("--attach", host="n3").expect("ready", 3)
    assert muster("--exec", 1, "sh", "-c", "echo $RANK $(hostname) $PWD; exit 9", host="n3").out == f"1 n2 {tmp_path}\n"
    finish_ranks(tmp_path)
    assert viewer.finish().fails(5, "rank 2 on n3 exited with status 5").out.count("finished") == 3
