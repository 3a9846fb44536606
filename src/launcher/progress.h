/* Says what a run is waiting for, in the stages before its ranks start. */
#pragma once

#include "launcher/run.h"

/* "waiting for 2 of 40 hosts: n7, n9". */
void progress_describe(const struct run *run, struct buf *out);
void progress_start(struct run *run); /* shows it from time to time, if the wait is long */
void progress_stop(struct run *run);
