/* For --doctor: tests this host's way to others, whose daemons answer with their numbers. */
#pragma once

#include "daemon/host.h"

/* Sends MSG_PROBED in its own time. False if the message is malformed. */
bool probe_routes(struct local_host *host, struct reader *message);
