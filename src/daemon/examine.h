/* A daemon's part in --doctor: it examines its host, and tests its way to others. */
#pragma once

#include "daemon/host.h"

/* Each answers in its own time. False if the message is malformed. */
bool examine_host(struct local_host *host, struct reader *message);
bool examine_routes(struct local_host *host, struct reader *message);
