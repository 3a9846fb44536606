/* The launcher's side of shipping: lists the files and reads them on a worker thread, and sends
 * them to the hosts. */
#pragma once

#include "base/loop.h"
#include "ship/order.h"
#include "tree/message.h"

/* Starts to list the files. What it needs of O and CONFIG is copied. */
struct shipment *shipment_new(struct loop *loop, const struct options *o, const struct apps *apps,
                              const struct job_config *config);
void shipment_free(struct shipment *s); /* safe even while busy; never waits */

bool shipment_has_failed(const struct shipment *s, struct error *why);
/* The programs' command lines, rewritten to run the shipped copies; NULL until the list is made. */
const struct apps *shipment_apps(const struct shipment *s);

/* Starts a round: sends to HOSTS of JOB, from the first file. Returns the round's number. */
uint64_t shipment_start(struct shipment *s, struct sender to, uint32_t job, struct span hosts);
/* Takes the BITS of a host's SHIP_WANT. */
void shipment_note_wanted(struct shipment *s, struct span bits);
/* Sends the next batch, if one has been read. Call it before the event loop waits, unless the tree
 * is congested. With a cache, the files' contents wait until ALL_HAVE_ANSWERED with SHIP_WANT. */
void shipment_advance(struct shipment *s, bool all_have_answered);
/* Appends the progress, such as "40% of 1.5 MB sent". */
void shipment_describe(const struct shipment *s, struct buf *out);
