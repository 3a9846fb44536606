import os
import shutil
import signal

import pytest

from cluster import ACTOR, ENV, MUSTER, PYTHON, STATE, Job, another_build, find, greetings, mpi, muster, on, run, script, start, wait_for
from odd_agents import AGENTS, ENTER, KEYED

HOSTS = ["n1", "n2", "n3", "n4"]


def through(agent, *options, **how):
    return muster("--agent", agent, "-H", ",".join(HOSTS), *options, ACTOR, "hello", **how)


@pytest.mark.parametrize("fanout", ["2", "8"])
@pytest.mark.parametrize("name", AGENTS)
def test_odd_agent(name, fanout, tmp_path, key):
    agent = script(tmp_path / "agent", AGENTS[name])
    job = through(agent, "--fanout", fanout, env={"MUSTER_KEY": key if name in KEYED else None})
    assert job.ok().lines == greetings(HOSTS) and job.err == ""


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("story, line", [
    ("1_daemons_keep_their_connection", "--mca orte_rsh_agent {} --leave-session-attached -np 3 -host n1,n2,n3 openmpi4"),
    ("2_first_barrier_completes", "-launcher-exec {} -np 3 -host n1,n2,n3 mpich4"),
])
def test_story_site_agent(story, line, name, tmp_path, key):
    *options, library = line.format(script(tmp_path / "agent", AGENTS[name])).split()
    job = muster(*options, mpi(library), env={"MUSTER_KEY": key if name in KEYED else None})
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n2", "n3"]


@pytest.mark.parametrize("verbose", [[], ["--mca", "plm_base_verbose", "5"]])
def test_story_4_batch_agent_needs_no_verbosity(verbose, tmp_path):
    (tmp_path / "hosts").write_text("n1 slots=2\nn2 slots=2\nn3 slots=2\n")
    env = {"MUSTER_AGENT": script(tmp_path / "agent", AGENTS["kills_what_is_left"]), "MUSTER_HOSTFILE": tmp_path / "hosts"}
    assert muster(*verbose, "-np", "3", "--pernode", "hostname", env=env).ok().lines == ["n1", "n2", "n3"]
    assert len(muster(*verbose, "-np", "3", "--pernode", mpi("openmpi4"), env=env).ok().fields("rank")) == 3


def test_story_5_debug_flag_on_an_oversubscribed_host():
    for _ in range(5):
        job = run("taskset", "-c", min(os.sched_getaffinity(0)), MUSTER, "-d", "-np", "2", mpi("openmpi4"))
        assert len(job.ok().fields("rank")) == 2


def test_agent_with_no_output_and_no_key_is_told_to_make_one(tmp_path):
    through(script(tmp_path / "agent", AGENTS["silent_and_gone"])).fails(125, "did not pass its output on", hint="--keygen")


@pytest.mark.large
def test_agent_that_works_from_the_head_alone(tmp_path):
    agent = script(tmp_path / "agent", AGENTS["head_only"])
    job = muster("--agent", agent, "-H", "n[1-70]", "--fanout", "4", ACTOR, "hello")
    assert job.ok().lines == greetings([f"n{i}" for i in range(1, 71)])


def test_agent_that_hangs_below_the_head_or_never_closes_stdin(tmp_path):
    for text in ('[ $(hostname) = head ] || exec sleep 300; exec rsh "$@"', 'sleep 300 | exec rsh "$@"'):
        job = through(script(tmp_path / "agent", text), "--fanout", "2", "--launch-timeout", "4")
        assert job.ok().lines == greetings(HOSTS)


@pytest.mark.parametrize("name", ["banner", "tcsh", "busybox"])
def test_self_copy_through_odd_shells(name, tmp_path, uninstalled):
    uninstalled("n1 n2 n3 n4")
    assert through(script(tmp_path / "agent", AGENTS[name]), "--fanout", "2").ok().lines == greetings(HOSTS)


@pytest.mark.parametrize("installed", [True, False])
@pytest.mark.parametrize("shell, logins", [("bash", 1), ("zsh", 1), ("ksh", 1), ("mksh", 1), ("busybox sh", 1), ("tcsh", 1), ("fish", 1),
                                           ("rbash", 2), ("plain", 2)])
def test_login_shells(shell, logins, installed, tmp_path, uninstalled):
    """As sshd, this rsh gives the joined words to the login shell's -c. `plain` is a shell that takes no quotes."""
    script(tmp_path / "plain", """case $2 in *"'"*) exit 2;; esac; exec sh "$@" """)
    agent = script(tmp_path / "rsh", f'echo >>{tmp_path}/logins; h=$1; shift; exec {ENTER} env HOME={tmp_path} {shell} -c "$*"')
    if not installed:
        uninstalled("n1")
    job = muster("--agent", agent, "-H", "n1", ACTOR, "hello", env={"PATH": f"{ENV['PATH']}:{tmp_path}"})
    assert job.ok().lines == greetings(["n1"]) and logins == len((tmp_path / "logins").read_text())


@pytest.mark.parametrize("option", ["noexec", "ro", "size=64k"])
def test_self_copy_passes_over_an_unusable_tmp(option, mount, uninstalled):
    uninstalled("n1 n2 n3 n4")
    mount("n1 n2 n3 n4", f"-t tmpfs -o {option} tmp", "/tmp")
    assert through("rsh").ok().lines == greetings(HOSTS)
    assert not any(on(host, "ls -A /tmp") for host in HOSTS)


def test_self_copy_where_vmsplice_is_forbidden(uninstalled, tmp_path):
    """Podman's default seccomp profile answers the call with EPERM."""
    uninstalled("n1 n2 n3 n4")
    forbid = f"strace -qq -o {tmp_path}/calls -e trace=vmsplice -e signal=none -e inject=vmsplice:error=EPERM".split()
    assert run(*forbid, MUSTER, "-H", ",".join(HOSTS), ACTOR, "hello").ok().lines == greetings(HOSTS)
    assert "EPERM" in (tmp_path / "calls").read_text()


def test_nowhere_to_copy_to(mount, uninstalled):
    uninstalled("n1")
    for place in ("/tmp", "/var/tmp", "/dev/shm", STATE / "home"):
        mount("n1", "-t tmpfs -o noexec tmp", place)
    muster("-H", "n1", "true").fails(125, "cannot start on n1: none of", hint="--remote-path")


def test_dropbear_with_only_busybox(root, tmp_path):
    jail = tmp_path / "jail"
    (jail / "bin").mkdir(parents=True)
    (jail / "tmp").mkdir(mode=0o700)
    (jail / "dev").mkdir()
    shutil.copy(ACTOR, jail)
    run("sh", "-ec", f"cp /bin/busybox {jail}/bin; chroot {jail} /bin/busybox --install -s /bin;"
        f"cp -a /dev/null /dev/zero {jail}/dev; dropbearkey -t ed25519 -f {tmp_path}/key").ok()
    (tmp_path / "passwd").write_text(f"root:x:0:0::{tmp_path}:/bin/sh\n")
    (tmp_path / ".ssh").mkdir(mode=0o700)
    shutil.copy(STATE / "user_key.pub", tmp_path / ".ssh/authorized_keys")
    serve = (f"mount --bind {tmp_path}/passwd /etc/passwd; exec dropbear -F -E -P {tmp_path}/pid -r {tmp_path}/key -p 2222 "
             f"-c 'exec /usr/sbin/chroot {jail} /bin/sh -c \"$SSH_ORIGINAL_COMMAND\"'")
    servers = [Job("unshare", "--mount", "sh", "-c", serve, host=host) for host in HOSTS[:3]]
    for host in HOSTS[:3]:
        wait_for(lambda: ":2222" in on(host, "ss -ltn"), "Dropbear")
    job = muster("--agent", "ssh -p 2222", "-H", "n[1-3]", "--wdir", "/", "/actor", "hello")
    for server in servers:
        server.signal(signal.SIGTERM).finish()
    assert job.ok().lines == greetings(HOSTS[:3]) and not os.listdir(jail / "tmp")


def test_muster_of_another_build_is_passed_over(mount, tmp_path):
    mount("n2", f"--bind {another_build(tmp_path)}", MUSTER)
    job = through("rsh", "-v").ok()
    assert job.lines == greetings(HOSTS) and job.err.count("sending this muster") == 1
    through("rsh", "--remote-path", MUSTER).fails(125, "on n2: the muster there is build 000000000000")


def test_planted_file_is_never_run(root, alter, tmp_path):
    alter("head", f"cp {MUSTER} /tmp/muster", "rm /tmp/muster")
    trap = script(tmp_path / "trap", f"touch {tmp_path}/sprung")
    alter("n1", f"cp {trap} /tmp/muster; chown 4714 /tmp/muster", "rm /tmp/muster")
    assert run("/tmp/muster", "-H", "n1", "hostname").ok().out == "n1\n"
    job = run("/tmp/muster", "--agent", script(tmp_path / "agent", AGENTS["no_stdin"]), "-H", "n1", "hostname")
    job.fails(125, "not a path that is safe", hint="--remote-path")
    assert not (tmp_path / "sprung").exists()


def test_names_are_words_for_ssh(root, alter, tmp_path):
    long_name = ".".join(["x" * 60] * 4)
    alter("head n3", "ip addr add fd77::{number}/64 dev eth0 nodad", "ip addr del fd77::{number}/64 dev eth0")
    (tmp_path / "config").write_text(f"Host alias {long_name}\n HostName n2\nHost *\n" + (STATE / "ssh_config").read_text())
    job = muster("--agent", f"ssh -F {tmp_path}/config", "-H", f"root@n1,alias,{long_name},[fd77::3]:2", ACTOR, "hello")
    assert job.ok().lines == greetings(["n1", "n2", "n2", "n3", "n3"])


def test_ssh_master_that_an_agent_leaves_is_spared(root, tmp_path):
    ssh = f"ssh -o ControlMaster=auto -o ControlPersist=60 -o ControlPath={STATE}/mux-%h"
    muster("--agent", ssh, "-H", "n1,n2", "--fanout", "1", "true").ok()
    for host in ("n1", "n2"):
        run(*ssh.split(), "-O", "exit", host).ok()


@pytest.mark.parametrize("text, pattern, hint", [
    ("echo 'still connecting' >&2; sleep 300", "brought no daemon within 1 s: still connecting", "--launch-timeout"),
    ("printf 'Password: ' >&2; read x </dev/tty || exit 5", "exited with status 5: Password:", "without a password"),
    ("echo 'quota exceeded'; exit 1", "exited with status 1: quota exceeded", "true` must work"),
])
def test_failing_agent_gives_one_error_with_its_last_words(text, pattern, hint, tmp_path):
    agent = script(tmp_path / "agent", f'[ $1 = n3 ] || exec rsh "$@"; {text}')
    through(agent, "--launch-timeout", "1").fails(125, f"^cannot start on n3: agent {pattern}", hint=hint)


def test_real_ssh_that_is_refused(root):
    job = muster("--agent", "ssh -o PubkeyAuthentication=no", "-H", "n1", "true")
    job.fails(125, "cannot start on n1: ssh exited with status 255: .*Permission denied", hint="`ssh n1 true`")


def test_missing_agent():
    muster("--agent", "no-such-agent", "-H", "n1", "true").fails(125, "cannot run no-such-agent", hint="--agent")


def test_interrupt_during_a_hung_login(tmp_path):
    job = start("--agent", script(tmp_path / "agent", f"exec {PYTHON} -c 'import time; time.sleep(300)'"), "-H", "n1", "true")
    wait_for(lambda: len(find("python3")) > 1, "the agent")
    job.signal(signal.SIGINT).finish().fails(130, "interrupted by SIGINT")


@pytest.mark.parametrize("tool", ["chmod", "head"], ids=["before it asks for the file", "while it copies"])
def test_interrupted_self_copy_leaves_no_file_where_the_agent_becomes_the_shell(tool, tmp_path, uninstalled):
    """As nsenter and `apptainer exec` do, so that a signal to the agent reaches the shell."""
    uninstalled("n1")
    script(tmp_path / tool, f'touch {tmp_path}/reached; ' + ("exec sleep 300" if tool == "chmod" else "exec cat"))
    agent = script(tmp_path / "agent", f'h=$1; shift; exec {ENTER} env PATH={tmp_path}:/usr/bin:/bin sh -c "$*"')
    job = start("--agent", agent, "-H", "n1", "true")
    wait_for((tmp_path / "reached").exists, "the copy")
    assert on("n1", "ls /tmp").startswith("muster.")
    job.signal(signal.SIGINT).finish().fails(130, "interrupted by SIGINT")
    assert on("n1", "ls /tmp") == ""


def test_symbols_give_a_backtrace_of_a_live_daemon():
    job = start("-H", "n1", "--host-timeout", "0", ACTOR, "wait")
    job.ready(1)
    out = run("gdb", "-batch", "-nx", "-ex", "bt", f"{MUSTER}.debug", "-p", *find("musterd")).out
    job.signal(signal.SIGTERM).finish()
    assert "in daemon_connect_back" in out


def test_daemon_runs_under_a_debugging_tool(tmp_path):
    muster("--daemon-wrapper", f"strace -f -o {tmp_path}/trace", "-H", "n1", "/bin/true").ok()
    assert 'execve("/bin/true"' in (tmp_path / "trace").read_text()
