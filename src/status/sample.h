/* Answers --status: what each rank of this host is doing. */
#pragma once

#include "daemon/ranks.h"

/* Sends MSG_STATUS when a worker has looked. False if the query is malformed. */
bool inspect_ranks(struct ranks *all, struct reader *query);
