"""The launcher's soft limits and umask reach the ranks."""

from cluster import MUSTER, run, script

SHOW = ["sh", "-c", "echo $(ulimit -s) $(ulimit -c) $(ulimit -l) $(umask)"]


def under(launcher, host, tmp_path):
    """A login starts from its host's own limits, as sshd's does."""
    agent = script(tmp_path / "agent", f'host=$1; shift; {host}; umask 022; exec rsh $host "$@"')
    return run("sh", "-ec", f'{launcher}; exec "$@"', "sh", MUSTER, "--agent", agent, "-H", "n1", *SHOW).ok().out.split()


def test_limits_are_raised_and_the_umask_is_set(tmp_path):
    assert under("ulimit -Ss unlimited; ulimit -Sc 77; ulimit -Sl 48; umask 027",
                 "ulimit -Ss 8192; ulimit -Sc 0; ulimit -Sl 16", tmp_path) == ["unlimited", "77", "48", "0027"]


def test_limits_stop_at_the_hard_ones_and_are_never_lowered(tmp_path):
    assert under("ulimit -Ss unlimited; ulimit -Sc 0; ulimit -Sl 16",
                 "ulimit -Ss 8192; ulimit -Hs 20000; ulimit -Sc 5; ulimit -Sl 48", tmp_path)[:3] == ["20000", "5", "48"]
