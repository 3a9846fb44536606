import contextlib
import os
import signal

import pytest

import cluster
from cluster import MUSTER, P256, PATIENCE, Job, on, run
from pools import Pool
from terminals import Terminal

DEBIAN = ["mpich4", "openmpi4"]
CONDA = ["mpich3", "mpich5", "mvapich", "intel", "openmpi3", "openmpi5"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """TEST_PART=2of3 keeps every third test, from the second on."""
    part, parts = map(int, os.environ.get("TEST_PART", "1of1").split("of"))
    items[:] = items[part - 1::parts]


@pytest.fixture(autouse=True)
def nothing_left():
    """Fails any test after which a process or a temporary file remains on any host."""
    before = cluster.belongings()
    yield
    unfinished = cluster.kill_unfinished()
    left = cluster.leftovers(before)
    cluster.signal_each([int(item.split()[0]) for item in left if item[0].isdigit()], signal.SIGKILL)
    assert not left and not unfinished


@pytest.fixture(params=[*DEBIAN, *(pytest.param(name, marks=pytest.mark.slow) for name in CONDA)])
def library(request):
    return request.param


@pytest.fixture
def alter():
    """alter(HOSTS, DO, UNDO) runs a command on each host now, and another after the test, even if others fail."""
    def change(hosts, command, reverse):
        for host in hosts.split():
            words = {"host": host, "number": 250 if host == "head" else host[1:]}
            on(host, command.format(**words))
            undo.callback(on, host, reverse.format(**words))

    with contextlib.ExitStack() as undo:
        yield change


@pytest.fixture
def mount(alter):
    """mount(HOSTS, WHAT, PLACE) holds for the test. It unmounts lazily: the far end of a login that muster
    gave up ends a moment after muster, and nothing_left is what waits for it."""
    return lambda hosts, what, place: alter(hosts, f"mount {what} {place}", f"umount -l {place}")


@pytest.fixture
def firewall(alter):
    """firewall(HOST, RULE...) filters what comes in. Each rule is in nft's words."""
    def block(host, *rules):
        adds = "".join(f"; nft 'add rule inet test in {rule}'" for rule in rules)
        alter(host, "nft add table inet test; nft 'add chain inet test in {{ type filter hook input priority 0; }}'"
              + adds, "nft flush ruleset")
    return block


@pytest.fixture
def uninstalled(mount):
    """uninstalled(HOSTS) hides muster from them, and leaves the test programs."""
    return lambda hosts: mount(hosts, "--bind /dev/null", MUSTER)


@pytest.fixture
def key(tmp_path):
    cluster.muster("--keygen", tmp_path / "job.key").ok()
    return tmp_path / "job.key"


@pytest.fixture
def root():
    """For what a user namespace cannot do: sshd, and being another user."""
    if os.environ["TESTBED_UID"] != "0":
        assert "CI" not in os.environ, "CI must run as root"
        pytest.skip("needs root")


@pytest.fixture
def stand():
    """stand(HOST, OPTION...) starts a standing daemon on port 7000."""
    daemons = []

    def add(host, *options):
        daemons.append(Job(MUSTER, "--as=daemon", "--listen", "7000", *options, host=host))
        return daemons[-1].expect("listening on port 7000", stream="stderr")

    yield add
    for daemon in daemons:
        daemon.signal(signal.SIGTERM).finish().ok()


@pytest.fixture
def issue(tmp_path):
    """issue(NAME) makes a certificate as OpenSSL 3 does, and returns the options that use it."""
    def make(name, *extensions, kind=P256, by="ca", more=""):
        def request(who, rest):
            run("sh", "-c", f"openssl req -x509 -noenc -newkey {kind} -keyout {who}.key -out {who}.pem "
                f"-subj /CN={who} {rest}", cwd=tmp_path).ok()

        if not (tmp_path / f"{by}.pem").exists():
            request(by, "")
        added = "".join(f" -addext {each}" for each in ("basicConstraints=critical,CA:FALSE", *extensions))
        request(name, f"-CA {by}.pem -CAkey {by}.key {added} {more}")
        return ["--cert", tmp_path / f"{name}.pem", "--cert-key", tmp_path / f"{name}.key", "--ca", tmp_path / "ca.pem"]
    return make


@pytest.fixture
def pool():
    pools = []
    yield lambda *options, **how: pools.append(Pool(*options, **how)) or pools[-1]
    for each in pools:
        each.close()


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.fd)
    terminal.shell.process.wait(PATIENCE)
