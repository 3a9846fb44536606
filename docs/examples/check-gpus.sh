#!/bin/sh
# check-gpus.sh COUNT: fails unless this host has COUNT GPUs, none with an uncorrected memory error.
errors=$(nvidia-smi --query-gpu=ecc.errors.uncorrected.volatile.total --format=csv,noheader) || {
    echo "$errors"
    exit 1
}
healthy=$(echo "$errors" | grep -cxE '0|\[N/A\]')
[ "$healthy" -eq "$1" ] || {
    echo "only $healthy of $1 GPUs are healthy"
    exit 1
}
