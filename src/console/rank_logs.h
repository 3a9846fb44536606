/* torchrun's log files and tags, which go by a rank's number on its host. */
#pragma once

#include "cli/torchrun_logs.h"

/* Makes this run's directory, if there will be files, and sets the options' RUN_DIR. Blocks. */
bool rank_logs_prepare(struct torchrun *t, struct error *err);

void rank_log_path(const struct torchrun *t, uint32_t attempt, uint32_t local_rank,
                   enum log_stream stream, struct buf *out);
void rank_log_tag(const struct torchrun *t, uint32_t rank, uint32_t local_rank, struct buf *out);
