/* The first frames of every link, however the link was made: the caller's greeting, and the
 * admission that answers it. The version and the build must stay first in the greeting, and the
 * layout of a refusal must not change, so that two different builds can report their mismatch. */
#pragma once

#include "link/link.h"
#include "placement/limits.h"

/* Tells a parent whether each host that it tried to reach has connected. LINK is detached, and the
 * callback owns it from now on. */
struct arrival_ops {
    void (*arrived)(void *ctx, uint32_t host, struct link *link);
    void (*failed)(void *ctx, uint32_t host, uint32_t spent_ms, const struct error *why);
};

/* The fields after BUILD are for hosts that join or attach. In a decoded greeting, the spans point
 * into the frame. */
struct greeting {
    struct span version, build;
    struct span job_id, name;
    uint32_t nodes, node_rank, slots;
    uint32_t attempts; /* how many attempts the caller saw begin under an earlier node 0 */
    bool was_spare;    /* the caller was a spare host of a job that had started */
};

/* Encodes G, with this executable's version and build in place of G's. */
void greeting_encode(struct greeting g, struct buf *out);
/* Fails if the greeting is malformed or comes from another build of muster. */
bool greeting_decode(struct greeting *g, struct span frame, struct error *err);

enum admission {
    ADMISSION_WELCOME, /* admitted: the tree's frames follow */
    ADMISSION_WAIT,    /* not yet admitted: another admission follows */
    ADMISSION_LATER,   /* call again */
    ADMISSION_REFUSED,
    ADMISSION_SPARE, /* the job runs without this host; another admission may follow at any time */
    ADMISSION_OVER,  /* sent to a spare host, with how the job ended */
    /* Carries the host's number and a struct attach_contact. The host should call that parent, and
     * keep waiting here if the call fails. */
    ADMISSION_INVITED,
};

void admission_send(struct link *link, enum admission admission, const struct error *why);
void admission_send_invitation(struct link *link, uint32_t host, struct span contact);
/* Sends the admission, and then frees the link. */
void admission_send_last(struct link *link, enum admission admission, const struct error *why);
enum admission admission_decode(struct span frame, struct error *why);
