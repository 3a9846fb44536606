/* The launcher's side of --fetch: takes the results of one host after another, and has a worker
 * thread save them. The order is that of the hosts, so it decides which of several files with one
 * name gets that name. */
#pragma once

#include "base/loop.h"
#include "placement/hosts.h"
#include "ship/protocol.h"
#include "tree/message.h"

/* TARGET and PATTERNS are copied. *JOB and *HOSTS are borrowed, and may change. */
struct fetcher *fetcher_new(struct loop *loop, struct sender to, const uint32_t *job,
                            const struct hosts *hosts, const char *target,
                            const struct strv *patterns);
void fetcher_free(struct fetcher *f); /* safe even while its worker runs; F may be NULL */

void fetcher_expect(struct fetcher *f, uint32_t host); /* HOST has the shipped files */
void fetcher_take(struct fetcher *f, uint32_t host, struct span steps);
void fetcher_lose(struct fetcher *f, uint32_t host);
void fetcher_repeat(struct fetcher *f); /* some host has missed a message */

/* True, once, if some results could not be fetched. The user has been told why. */
bool fetcher_take_failure(struct fetcher *f);
