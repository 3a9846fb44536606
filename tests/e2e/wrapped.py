"""A command for muster-rank under another launcher, and what it prints for two ranks on each of two hosts."""

WRAPPED = ["--as=rank", "--gpus-per-rank", "1", "--bind-to=hwthread", "sh", "-c",
           "echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $GROUP_RANK $MUSTER_NODES $CUDA_VISIBLE_DEVICES $(nproc)"]
WRAPPED_SHOWS = ["0 4 0 2 0 2 5 1", "1 4 1 2 0 2 6 1", "2 4 0 2 1 2 5 1", "3 4 1 2 1 2 6 1"]
