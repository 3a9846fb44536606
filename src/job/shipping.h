/* Gets a job's shipped files to each of its hosts, once, and the results that --fetch names back
 * from them. */
#pragma once

#include "job/awaited.h"
#include "job/context.h"

struct shipping {
    struct job_context *job;
    struct shipment *shipment; /* NULL if there is nothing to ship */
    struct fetcher *fetcher;   /* NULL if there is nothing to fetch */
    struct buf has_files;      /* a byte for each host: whether it has received them all */
    struct awaited lacking;
    struct awaited unanswered; /* the hosts that have yet to say what their caches lack */
    uint64_t round;            /* see shipment_start; 0 unless one is under way */
};

bool shipping_is_wanted(const struct options *o);
void shipping_init(struct shipping *s, struct job_context *job);
void shipping_fini(struct shipping *s);

/* Finds the hosts of the job that lack the files. False if there are none. */
bool shipping_begin(struct shipping *s);
/* Call before each wait. Points the job's command lines at the shipped copies, and sends the next
 * part. False once every host has the files. */
bool shipping_advance(struct shipping *s, bool congested);
void shipping_rewind(struct shipping *s); /* starts over, since some host has missed a part */
bool shipping_is_listing(const struct shipping *s);
bool shipping_has_failed(const struct shipping *s, struct error *why);
bool shipping_take_fetch_failure(struct shipping *s, struct error *why); /* true only once */

bool shipping_take(struct shipping *s, const struct message *m); /* a MSG_SHIPPED */
void shipping_lose_hosts(struct shipping *s, struct span hosts);

/* Appends, for example, "the shipped files (40% of 1.5 MB sent) to reach 2 of 40 hosts: n7, n9". */
void shipping_describe(const struct shipping *s, struct buf *out);
