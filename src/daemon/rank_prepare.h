/* Works out all that one rank starts with: its descriptors, CPUs, command and environment. */
#pragma once

#include "daemon/starter.h"

/* Fills in OUT, whose descriptors the caller closes with rank_prepare_close after the start. */
bool rank_prepare(struct starter *s, struct rank *r, struct starting_rank *out, struct error *err);
void rank_prepare_close(const struct starter *s, const int fds[4]);
/* Says in ERR why a rank could not be started, given the errno. */
void rank_prepare_explain(const struct starter *s, int errnum, struct error *err);
