"""muster finds a host's name wherever the host's other programs do, and in a Pod waits for the name to appear."""

import signal

import pytest

from cluster import ACTOR, MUSTER, PYTHON, ROOT, Job, address, greetings, muster, run, script, start

IN_POD = {"KUBERNETES_SERVICE_HOST": "10.77.0.1"}

NSS_MODULE = """
#include <arpa/inet.h>
#include <nss.h>
#include <netdb.h>
#include <string.h>
int _nss_site_gethostbyname2_r(const char *name, int family, struct hostent *out, char *room, size_t size, int *error, int *h_error)
{
    static struct in_addr address;
    static char *addresses[] = {(char *)&address, 0};

    *h_error = HOST_NOT_FOUND;
    if (family != AF_INET || strcmp(name, "in-ldap"))
        return NSS_STATUS_NOTFOUND;
    inet_aton("10.77.1.1", &address);
    *out = (struct hostent){"in-ldap", addresses + 1, AF_INET, sizeof address, addresses};
    return NSS_STATUS_SUCCESS;
}
"""


@pytest.fixture
def name_server():
    """The head has a name server, which knows n1 as pod.service.space.svc."""
    server = Job(PYTHON, ROOT / "tests/programs/dns.py", "pod.service.space.svc", address("n1")).expect("ready")
    yield
    server.signal(signal.SIGKILL).finish()


@pytest.fixture
def connect(key):
    """The options for reaching a standing daemon on n1."""
    daemon = Job(MUSTER, "--as=daemon", "--listen", "7000", "--key", key, host="n1").expect("listening", stream="stderr")
    yield ["--connect", "7000", "--key", key]
    daemon.signal(signal.SIGTERM).finish().ok()


def test_a_name_with_a_dot_is_tried_with_the_search_list(name_server, connect, mount, tmp_path):
    (tmp_path / "conf").write_text("search old.example\nnameserver 127.0.0.1\nsearch\tsvc space.svc\noptions ndots:1\n")
    mount("head", f"--bind {tmp_path}/conf", "/etc/resolv.conf")
    assert address("n1") in run("getent", "ahosts", "pod.service").ok().out
    without_getent = {"PATH": "/nonexistent"}
    assert muster(*connect, "-H", "pod.service", "/bin/hostname", env=without_getent).ok().out == "n1\n"
    muster(*connect, "-H", "other.service", "true").fails(125, "cannot resolve other.service")


def test_a_name_that_only_nss_knows(name_server, connect, mount, tmp_path):
    run("cc", "-shared", "-fPIC", "-x", "c", "-o", tmp_path / "libnss_site.so.2", "-", data=NSS_MODULE.encode()).ok()
    (tmp_path / "conf").write_text("hosts: files site\n")
    mount("head", f"--bind {tmp_path}/conf", "/etc/nsswitch.conf")
    assert muster(*connect, "-H", "in-ldap", "hostname", env={"LD_LIBRARY_PATH": tmp_path}).ok().out == "n1\n"


def test_in_a_pod_a_call_waits_for_the_name(name_server, connect, mount, tmp_path):
    (tmp_path / "hosts").write_text("")
    mount("head", f"--bind {tmp_path}/hosts", "/etc/hosts")
    script(tmp_path / "getent", f"echo {address('n1')} late >{tmp_path}/hosts")  # so the name appears after the first look-up
    env = {**IN_POD, "PATH": f"{tmp_path}:/usr/bin"}
    assert muster(*connect, "-H", "late", "hostname", env=env).ok().out == "n1\n"
    job = muster(*connect, "-H", "never", "--launch-timeout", "0.7", "true", env=env)
    job.fails(125, "never did not resolve within 0.7 s", hint="--launch-timeout")


def test_in_a_pod_a_login_waits_for_the_name(tmp_path):
    """The agent fails as OpenSSH's ssh does for an unknown name, until the test lets it through."""
    agent = script(tmp_path / "agent", f'[ -e {tmp_path}/known ] && exec rsh "$@"\n'
                   'echo "ssh: Could not resolve hostname $1: Name or service not known" >&2; exit 255')
    line = ["--agent", agent, "-H", "n1", ACTOR, "hello"]
    muster(*line).fails(125, "Could not resolve hostname n1")
    muster("--launch-timeout", "1", *line, env=IN_POD).fails(125, "Could not resolve hostname n1")
    job = start("-v", *line, env=IN_POD).expect("trying again", 2, stream="stderr")
    (tmp_path / "known").touch()
    assert job.finish().ok().lines == greetings(["n1"])
