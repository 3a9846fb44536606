/* The launcher's side of shipping: it lists the files and reads them, all on a worker. */
#pragma once

#include "base/loop.h"
#include "ship/manifest.h"
#include "tree/message.h"

/* Starts to list the files. REQUEST is copied. */
struct shipment *shipment_new(struct loop *loop, const struct ship_request *request);
void shipment_free(struct shipment *s); /* at any time, and without waiting */

bool shipment_has_failed(const struct shipment *s, struct error *why);
/* The programs' command lines, rewritten to run the shipped copies; NULL until the list is made. */
const struct apps *shipment_apps(const struct shipment *s);

/* Starts from the first file, for these HOSTS of this JOB. */
void shipment_start(struct shipment *s, struct sender to, uint32_t job, struct span hosts);
/* Sends some more, if any is ready. Call it before each wait, unless the tree is congested. */
void shipment_advance(struct shipment *s);
/* "40% of 1.5 MB sent". */
void shipment_describe(const struct shipment *s, struct buf *out);
