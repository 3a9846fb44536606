/* What a job tells its hosts about the job as a whole. Messages about one world are the attempt's.
 */
#pragma once

#include "job/state.h"

void orders_encode_config(const struct plan *plan, struct buf *out); /* MSG_JOB's payload */
void orders_note_hosts(struct job *job, struct span hosts);          /* makes HOSTS the job's */
void orders_announce(struct job *job, struct span hosts); /* and also sends them its settings */
void orders_signal(struct job *job, int number);
/* Tells the hosts to end the whole job, and begins to await their answers. */
void orders_end(struct job *job, bool at_once);
/* Repeats every order, for hosts that were out of touch. A host ignores those that it has had. */
void orders_repeat(struct job *job);
