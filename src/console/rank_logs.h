/* Names log files and tags lines as torchrun does, by a rank's number on its host. */
#pragma once

#include "cli/torchrun_logs.h"

/* If the job will write log files, makes their directory and sets t->run_dir. Blocks. */
bool rank_logs_prepare(struct torchrun *t, struct error *err);

void rank_log_path(const struct torchrun *t, uint32_t attempt, uint32_t local_rank,
                   enum log_stream stream, struct buf *out);
void rank_log_tag(const struct torchrun *t, uint32_t rank, uint32_t local_rank, const char *host,
                  struct buf *out);
