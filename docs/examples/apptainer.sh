#!/bin/sh
# sbatch -N 3 apptainer.sh IMAGE KEY PROGRAM...: one container a node, each with muster inside it.
image=$1 key=$2
shift 2
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

srun --ntasks-per-node=1 --mpi=none apptainer exec --bind "$key:/job.key" "$image" \
    muster --join "$first:7000" --nodes "$SLURM_JOB_NUM_NODES" --job-id "$SLURM_JOB_ID" \
    --key /job.key --ppn 2 "$@"
