/* --doctor, at the launcher: has each host examined, and tests TCP between the hosts. */
#pragma once

#include "base/loop.h"
#include "plan/plan.h"
#include "tree/message.h"

struct doctor *doctor_new(struct loop *loop, const struct plan *plan);
void doctor_free(struct doctor *d);

void doctor_note_unreached(struct doctor *d, uint32_t host, const struct error *why);
/* WHY is NULL if the host has passed --check and --check-pairs. WORDS are the last lines of the
 * command that failed. */
void doctor_note_check(struct doctor *d, uint32_t host, const struct error *why, struct span words);
/* Call once every host is up or unreached. HOSTS are those that are up, and have been told of JOB.
 * INFO has an entry for each of the plan's hosts, and is borrowed. */
void doctor_begin(struct doctor *d, struct sender to, uint32_t job, struct span hosts,
                  const struct host_info *info);
bool doctor_take(struct doctor *d, const struct message *m); /* false if it is malformed */
/* Call before each wait. Returns true exactly once, when the examination has finished, with the
 * results in TEXT. */
bool doctor_advance(struct doctor *d, struct buf *text, size_t *problems);
