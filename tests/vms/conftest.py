import contextlib

import pytest

import cluster
from cluster import wait_for
from guests import GUESTS, is_on, leftovers, on, vm


@pytest.fixture(autouse=True)
def nothing_left():
    """Boots the guests that an earlier test turned off. Fails a test that leaves a process or a file on a guest."""
    for host in GUESTS:
        if not is_on(host):
            vm("on", host)
    yield
    unfinished = cluster.kill_unfinished()
    wait_for(lambda: not leftovers(" ".join(filter(is_on, GUESTS))), "the guests to be clean")
    assert not unfinished


@pytest.fixture
def shared(tmp_path):
    """A folder that every user on every host can write to."""
    tmp_path.parent.chmod(0o755)
    tmp_path.chmod(0o777)
    return tmp_path


@pytest.fixture
def undo():
    """undo(FUNCTION, ARG...) calls that after the test."""
    with contextlib.ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def alter(undo):
    """alter(HOSTS, DO, UNDO) runs a command on each guest now, and another after the test."""
    def change(hosts, command, reverse):
        on(hosts, command)
        undo(on, hosts, reverse)
    return change
