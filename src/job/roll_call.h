/* The roll call: before a failed attempt's ranks are signalled, each host is asked which of its
 * ranks are already on their way out. Those failures cannot be effects of muster's signals, and
 * whatever fails after a host's answer cannot have been the first cause. */
#pragma once

#include "blame/evidence.h"
#include "job/awaited.h"
#include "job/context.h"

/* A zeroed struct is a roll call that has not been taken. */
struct roll_call {
    bool taken;
    struct awaited awaited;
    struct timer deadline; /* runs while answers are awaited */
};

void roll_call_fini(struct roll_call *r);
/* Asks the hosts, if the evidence so far leaves the culprit in doubt. Only the first call counts.
 */
void roll_call_take(struct roll_call *r, struct job_context *job, struct evidence *e);
void roll_call_note_answer(struct roll_call *r, struct evidence *e, uint32_t host);
void roll_call_lose_hosts(struct roll_call *r, struct span hosts);
bool roll_call_is_open(const struct roll_call *r);
