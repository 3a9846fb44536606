/* What a job tells its hosts about the job as a whole. Messages about one world are the attempt's.
 */
#pragma once

#include "job/state.h"

/* Makes HOSTS the job's, and sends them its settings. */
void orders_announce(struct job *job, struct span hosts);
void orders_signal(struct job *job, int number);
/* Tells the hosts to end the whole job, and begins to await their answers. */
void orders_end(struct job *job, bool at_once);
/* Repeats every order, for hosts that were out of touch. A host ignores those that it has had. */
void orders_repeat(struct job *job);
