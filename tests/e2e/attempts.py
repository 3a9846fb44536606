"""Ranks for the tests of restarts, as shell commands."""

from cluster import ACTOR

# Prints where the rank runs. The rank then waits, unless the job has restarted $0 times.
PLACE = 'echo "at $MUSTER_RESTART $MUSTER_RANK/$MUSTER_SIZE $MUSTER_HOSTNAME"; [ $MUSTER_RESTART -ge $0 ] || exec ' + ACTOR + " wait"
# Prints "saved" and exits when the signal $0 arrives.
CHECKPOINT = 'trap "echo saved; exit 0" $0; echo ready $$; while :; do sleep 0.05; done'


def attempt(job, number):
    return [line.split(maxsplit=2)[2] for line in job.lines if line.startswith(f"at {number} ")]
