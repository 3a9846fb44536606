import contextlib
import os
import signal

import pytest

import cluster
from cluster import MUSTER, on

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
    unfinished = [process for process in cluster.started if process.poll() is None]
    for process in unfinished:
        process.kill()
        process.wait()
    cluster.started.clear()
    left = cluster.leftovers(before)
    for pid in [int(item.split()[0]) for item in left if item[0].isdigit()]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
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
