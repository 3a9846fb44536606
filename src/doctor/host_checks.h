/* For --doctor: examines this host, and then answers other hosts' probes. */
#pragma once

#include "daemon/host.h"

/* Sends MSG_FINDINGS in its own time. False if the message is malformed. */
bool examine_host(struct local_host *host, struct reader *message);
