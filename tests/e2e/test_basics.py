import json
import os
import shutil

import pytest

from cluster import ACTOR, BUILD, MUSTER, PYTHON, ROOT, STATE, find, greetings, muster, run, script, start

AWKWARD = ["a b", "'", '"', "$HOME", "`id`", "one\ntwo", "", "\\", "*", "-n", "é\t;&"]


def test_file_is_a_small_static_pie():
    headers = run("readelf", "-hldW", MUSTER).ok().out
    assert "DYN (" in headers and "INTERP" not in headers and "NEEDED" not in headers
    assert os.path.getsize(MUSTER) < 1 << 20


def test_running_daemon_cannot_write_to_its_tables_of_functions():
    """They are in the file's GNU_RELRO segment, which is loaded writable so that it can be relocated."""
    headers = run("readelf", "--wide", "--program-headers", MUSTER).ok().out.splitlines()
    [offset] = [int(line.split()[2], 16) for line in headers if "GNU_RELRO" in line]
    mappings = [line.split() for line in muster("-H", "n1", "sh", "-c", "cat /proc/$PPID/maps").ok().out.splitlines()]
    ranges = [(*(int(end, 16) for end in row[0].split("-")), row[1]) for row in mappings if row[-1] == MUSTER]
    assert [mode for first, end, mode in ranges if first <= ranges[0][0] + offset < end] == ["r--p"]


def test_runs_in_an_empty_root_as_an_unknown_user(root, tmp_path):
    for program in (MUSTER, ACTOR):
        shutil.copy(program, tmp_path)
    tmp_path.chmod(0o755)
    bare = ["chroot", "--userspec=4711:4711", tmp_path, "/muster", "-n", "3"]
    assert run(*bare, "/actor", "hello").ok().lines == greetings(["head"] * 3)
    run(*bare, "/actor", "pmi", "10", "2").ok()
    run(*bare, "/actor", "exit", "3").fails(3, "rank 2 on head exited with status 3")


def test_role_comes_from_the_name_or_the_first_argument(tmp_path):
    for name in ("musterd", "muster-rank", "mpiexec"):
        (tmp_path / name).symlink_to(MUSTER)
    assert "Usage: musterd" in run(tmp_path / "musterd", "--help").ok().out
    assert "Usage: muster-rank" in run(tmp_path / "muster-rank", "--help").ok().out
    assert "Usage: musterd" in muster("--as=daemon", "--help").ok().out
    assert run(tmp_path / "mpiexec", "-n", "1", "echo", "hi").ok().out == "hi\n"
    assert run(tmp_path / "musterd", "--as=launcher", "-n", "1", "echo", "hi").ok().out == "hi\n"


def test_daemon_and_guard_show_by_name():
    job = start("-H", "head,n1", ACTOR, "wait")
    job.ready(2)
    assert [len(find(name, host)) for name in ("musterd", "muster-guard") for host in ("head", "n1")] == [1] * 4
    job.signal(15).finish()


def test_ranks_fill_slots_in_order_and_know_their_places():
    names = "RANK SIZE LOCAL_RANK LOCAL_SIZE NODE_RANK NODES HOSTNAME".split()
    job = muster("-H", "n1:2,head,n3:2", "-n", "4", "sh", "-c", "echo " + " ".join(f"$MUSTER_{n}" for n in names))
    assert job.ok().lines == ["0 4 0 2 0 3 n1", "1 4 1 2 0 3 n1", "2 4 0 1 1 3 head", "3 4 0 1 2 3 n3"]


def test_real_ssh_to_hosts_without_muster(root, uninstalled):
    uninstalled("n1 n2")
    job = muster("-v", "-H", "n1:2,n2:2", "-n", "4", BUILD / "mpi/mpich4", env={"MUSTER_AGENT": None}).ok()
    assert [row["host"] for row in job.fields("rank")] == ["n1", "n1", "n2", "n2"]
    assert job.err.count("sending this muster") == 2 and "running ssh n1 with a script" in job.err


@pytest.mark.large
def test_forty_hosts_form_a_tree_and_pass_the_copy_down(uninstalled):
    hosts = [f"n{i}" for i in range(1, 41)]
    uninstalled(" ".join(hosts))
    job = muster("-v", "-H", "n[1-40]", "--fanout", "3", ACTOR, "hello").ok()
    assert job.lines == greetings(hosts)
    logins = [line.split()[1] for line in job.said if "running rsh" in line]
    assert logins.count("running") == 3 and len(logins) == 40 and max(map(logins.count, logins)) == 3
    assert "n2: running rsh n3" in job.err and "n3: running rsh n4" in job.err


def test_arguments_and_variables_arrive_byte_for_byte():
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], os.environ['A'], os.environ['B']]))"
    text = "".join(AWKWARD)
    job = muster("-H", "head,n1", "-x", f"B={text}", PYTHON, "-c", show, *AWKWARD, b"\xff", env={"A": text}).ok()
    assert [json.loads(line) for line in job.lines] == [[[*AWKWARD, "\udcff"], text, text]] * 2


def test_own_options_host_variables_and_outer_wiring_stay_behind():
    env = {"MUSTER_GRACE": 3, "MUSTER_SECRET": "x", "SSH_TTY": "x", "CUDA_VISIBLE_DEVICES": 1, "MUSTER_MINE": 1,
           "PMI_PORT": "x:1", "PMIX_SERVER_URI41": "x", "PMI_RANK": 9}
    local, remote = (dict(line.split("=", 1) for line in muster("-H", host, "env", env=env).ok().lines)
                     for host in ("head", "n1"))
    assert set(env) & set(remote) == {"MUSTER_MINE", "PMI_RANK"} and remote["PMI_RANK"] == "0"
    assert set(env) & set(local) == {"MUSTER_MINE", "PMI_RANK", "SSH_TTY", "CUDA_VISIBLE_DEVICES"}


def test_options_read_variables_and_the_command_line_wins():
    env = {"MUSTER_H": "n1:2,n2", "MUSTER_N": 2, "MUSTER_TAG_OUTPUT": "yes", "MUSTER_WDIR": STATE}
    assert muster("pwd", env=env).ok().lines == [f"[0] {STATE}", f"[1] {STATE}"]
    assert muster("-H", "n3", "-n", "1", "hostname", env=env).ok().out == "[0] n3\n"
    muster("true", env={"MUSTER_PPN": "many"}).fails(125, "MUSTER_PPN: 'many' is not a number")


def test_several_programs_share_one_world():
    job = muster("-H", "n1:2,n2", "-n", "1", "-x", "A=1", "sh", "-c", "echo a $A $MUSTER_SIZE", ":",
                 "-n", "2", "sh", "-c", "echo b $A $MUSTER_HOSTNAME")
    assert job.ok().lines == ["a 1 3", "b 1 n1", "b 1 n2"]


def test_program_is_found_in_the_directory_and_may_lack_a_hash_bang(tmp_path):
    (tmp_path / "plain").write_text("echo ran $1\n")
    (tmp_path / "plain").chmod(0o755)
    assert muster("-H", "n1", "plain", "x", cwd=tmp_path).ok().out == "ran x\n"


def test_ranks_get_the_original_limits_and_a_clean_signal_state():
    show = "ulimit -n; grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -c 1-7,19-; ls /proc/$$/fd"
    job = run("prlimit", "--nofile=64:4096", MUSTER, "-n", "100", "sh", "-c", show).ok()
    assert set(job.lines) == {"64", "SigBlk:000000", "SigIgn:000000", *"0123"}


def test_muster_runs_inside_its_own_job():
    inner = f"{MUSTER} --agent rsh -H n3,n4 {BUILD}/mpi/openmpi4"
    job = muster("-H", "n1,n2", "sh", "-c", inner).ok()
    assert [(row["size"], row["host"]) for row in job.fields("rank")] == [("2", "n3")] * 2 + [("2", "n4")] * 2


@pytest.mark.parametrize("args, pattern", [
    ([], "no program"),
    (["-n"], "-n needs N"),
    (["-n", "0", "x"], "'0' is not a number from 1"),
    (["-n", "4194305", "x"], "limit of 4194304"),
    (["-H", "-oProxyCommand=x", "x"], "starts with '-'"),
    (["-H", "n[1-999999999]", "x"], "limit of 65536"),
    (["-H", "n1\033[2J]", "x"], r"n1\\x1b"),
    (["--timeout", "soon", "x"], "not a number of seconds"),
    (["x", ":", "-n", "2"], "a program must come after"),
    (["--join", "n1:1", "x"], "--join and --nodes go together"),
])
def test_usage_errors(args, pattern):
    muster(*args).fails(125, pattern)


def test_unknown_option_suggests_the_nearest():
    muster("--hostfle", "f", "x").fails(125, "unknown option --hostfle", hint="--hostfile")


def test_vendor_stops_at_a_wrong_checksum_and_passes_a_dead_origin(tmp_path):
    (tmp_path / "source").write_text("altered")
    (tmp_path / "lock").write_text(f"x 1 upstream {'0' * 64} file:///nowhere\n"
                                   f"x 1 upstream {'0' * 64} file://{tmp_path}/source\n")
    job = run(ROOT / "vendor/fetch", "x", tmp_path / "cache", env={"MUSTER_LOCK": tmp_path / "lock"})
    assert job.status == 1 and "checksum mismatch" in job.err and not os.listdir(tmp_path / "cache")


def test_timeline_tells_the_story(tmp_path):
    job = muster("-v", "--agent", script(tmp_path / "agent", 'echo Welcome; exec rsh "$@"'), "-H", "n1",
                 ACTOR, "pmi", "8", "1").ok()
    for step in ("agent n1 sh", "agent: Welcome", "reached its parent at 10.77.0.1", "linked by TCP",
                 "fence 2 is complete", "rank 0 on n1 exited with status 0", "where the time went"):
        assert step in job.err


def test_a_colon_that_was_meant_for_the_program_is_named():
    muster("-n", 1, "sleep", 300, ":", "zzz").fails(127, "cannot run zzz", "a lone ':'")
