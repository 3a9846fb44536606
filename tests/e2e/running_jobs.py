"""Jobs that wait to be visited."""

from cluster import muster, start

WAITS = "while [ ! -e go ]; do sleep 0.05; done"


def finish_ranks(directory):
    (directory / "go").touch()


def waiting_job(directory, *options, ranks, before=":", **how):
    """A job whose ranks have all said that they are ready, and wait for finish_ranks."""
    return start(*options, "sh", "-c", f"{before}; echo ready $$; {WAITS}", cwd=directory, **how).expect("ready", ranks)


def detached(directory, *words, **how):
    """The launcher's pid."""
    return int(muster("--detach", *words, cwd=directory, **how).ok().out)
