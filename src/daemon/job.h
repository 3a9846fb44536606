/* The life of jobs and their worlds on one host. The launcher announces each and later tells it to
 * end. The host answers once nothing of it is left, and frees it when told to forget it. */
#pragma once

#include "daemon/state.h"

/* Takes a message whose WORLD names a job or a world. False if it is malformed. */
bool jobs_take(struct local_host *host, const struct message *m);

void jobs_signal(struct local_host *host, int number);
void jobs_end(struct local_host *host, int number);                /* as for shutdown_begin */
void jobs_advance(struct local_host *host);                        /* call before each wait */
bool jobs_is_check(const struct local_host *host, uint32_t world); /* see hosts/checks.h */
void jobs_tend_streams(struct local_host *host); /* likewise, once the links are flushed */
bool jobs_are_clean(const struct local_host *host);
void jobs_keep_results(const struct local_host *host); /* rather than wait for --fetch */
bool jobs_have_shipped_files(const struct local_host *host);
size_t jobs_ship_backlog(const struct local_host *host);
void jobs_free(struct local_host *host); /* once jobs_are_clean */
