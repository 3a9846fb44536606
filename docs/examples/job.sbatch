#!/bin/bash
#SBATCH --nodes=3
#SBATCH --time=12:00:00
# The allocation outlives a node, so that muster can move that node's ranks to the spare.
#SBATCH --no-kill
# Five minutes before the limit, the ranks are told to write a checkpoint. Nothing restarts after that.
#SBATCH --signal=USR1@300

# With exec, muster itself hears a cancellation, and can say why the job ended.
exec muster --spares 1 --restarts 5 --idle-timeout 10m ./solver "$@"
