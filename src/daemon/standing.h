/* musterd --listen: waits for launchers, and forks a fresh daemon for each job. */
#pragma once

#include "boot/standing/credentials.h"

/* ONLY is NULL for every address. Returns the exit status, once told to stop. */
int listen_for_jobs(const struct address *only, uint16_t port,
                    const struct credentials *credentials, const struct strv *allowed);
