/* The launcher's side of shipping: lists the files and reads them on a worker thread, and sends
 * them to the hosts. */
#pragma once

#include "base/loop.h"
#include "ship/manifest.h"
#include "tree/message.h"

/* Starts to list the files. REQUEST is copied. */
struct shipment *shipment_new(struct loop *loop, const struct ship_request *request);
void shipment_free(struct shipment *s); /* safe even while busy; never waits */

bool shipment_has_failed(const struct shipment *s, struct error *why);
/* The programs' command lines, rewritten to run the shipped copies; NULL until the list is made. */
const struct apps *shipment_apps(const struct shipment *s);

/* Starts sending to HOSTS of JOB, from the first file. */
void shipment_start(struct shipment *s, struct sender to, uint32_t job, struct span hosts);
/* Sends the next batch, if one has been read. Call it before the event loop waits, unless the tree
 * is congested. */
void shipment_advance(struct shipment *s);
/* Appends the progress, such as "40% of 1.5 MB sent". */
void shipment_describe(const struct shipment *s, struct buf *out);
