/* The hosts that were set aside for failing a check, as the user, --status and --report see them.
 */
#pragma once

#include "base/error.h"

/* All zeros is none. */
struct sick_hosts {
    struct sick_host {
        char *name, *message;
        char *last_lines; /* of the check */
    } * v;
    size_t count;
};

void sick_hosts_fini(struct sick_hosts *all);
/* Records the host, and adds to SHOWN what the user is to be told now. */
void sick_hosts_add(struct sick_hosts *all, const char *host, const struct error *why,
                    struct span last_lines, struct buf *shown);
void sick_hosts_text(const struct sick_hosts *all, struct buf *out);
void sick_hosts_json(const struct sick_hosts *all, struct buf *out); /* the field set_aside */
