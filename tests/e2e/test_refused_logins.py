"""An sshd whose PAM refuses the account, as pam_slurm_adopt does, must not be taken for a busy one."""

import signal

import pytest

from cluster import STATE, Job, muster, on, script, wait_for


@pytest.fixture
def logins(root, mount, tmp_path):
    """Starts such an sshd on n1, and gives a function that counts the logins that it has refused."""
    (tmp_path / "pam.d").mkdir()
    count = script(tmp_path / "count", f"echo >>{tmp_path}/logins")
    (tmp_path / "pam.d/sshd").write_text(f"account optional pam_exec.so {count}\naccount required pam_deny.so\n")
    mount("n1", f"--bind {tmp_path}/pam.d", "/etc/pam.d")
    server = Job("/usr/sbin/sshd", "-D", "-f", STATE / "sshd_config", "-p", "2222", "-o", "UsePAM=yes", host="n1")
    wait_for(lambda: ":2222" in on("n1", "ss -ltn"), "sshd")
    yield lambda: len((tmp_path / "logins").read_text())
    server.signal(signal.SIGTERM).finish()


@pytest.fixture
def ssh(tmp_path):
    """An ssh that knows the host and prints what it does by default, unlike the cluster's quiet one."""
    (tmp_path / "known").write_text("* " + (STATE / "host_key.pub").read_text())
    return f"ssh -p 2222 -o LogLevel=INFO -o UserKnownHostsFile={tmp_path}/known"


def test_refusal_by_pam_is_named_after_two_logins(logins, ssh):
    job = muster("--agent", ssh, "-H", "n1", "true")
    job.fails(125, "cannot start on n1: sshd there refused the login: .*Connection closed", hint="pam_slurm_adopt")
    assert logins() == 2


def test_agent_that_hides_ssh_is_tried_three_times(logins, ssh, tmp_path):
    job = muster("--agent", script(tmp_path / "agent", f'exec {ssh} "$@"'), "-H", "n1", "true")
    job.fails(125, "cannot start on n1: sshd there hung up again and again", hint="MaxStartups.*PAM")
    assert logins() == 3
