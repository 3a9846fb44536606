/* The first frames of a link, however it was made: the caller's greeting, and the verdict on it.
 * Their layout must outlive every build, so that builds which cannot talk can say so. */
#pragma once

#include "link/link.h"
#include "placement/limits.h"

/* How a parent hears of the hosts that it asked for. LINK is detached, and now the callee's. */
struct arrival_ops {
    void (*arrived)(void *ctx, uint32_t host, struct link *link);
    void (*failed)(void *ctx, uint32_t host, uint32_t spent_ms, const struct error *why);
};

/* All but the build are for --join. The spans of a decoded one last as long as the frame. */
struct greeting {
    struct span version, build;
    struct span job_id, name;
    uint32_t nodes, node_rank, slots;
    uint32_t attempts; /* that it has seen begin, under an earlier node 0 */
    bool was_spare;    /* of a job that had started */
};

/* Fills in the version and the build. */
void greeting_encode(struct greeting g, struct buf *out);
/* False, with the reason, unless it comes from this build. */
bool greeting_decode(struct greeting *g, struct span frame, struct error *err);

enum verdict {
    VERDICT_WELCOME, /* the frames of the tree follow */
    VERDICT_WAIT,    /* another verdict follows */
    VERDICT_LATER,   /* call again */
    VERDICT_REFUSED,
    VERDICT_SPARE,   /* the job runs without this host; another verdict follows, with no deadline */
    VERDICT_OVER,    /* for a spare: how the job ended */
    VERDICT_INVITED, /* its number and a struct attach_contact: call there, or wait on */
};

void verdict_send(struct link *link, enum verdict verdict, const struct error *why);
void verdict_send_invitation(struct link *link, uint32_t host, struct span contact);
/* Sends it, and frees the link. */
void verdict_send_last(struct link *link, enum verdict verdict, const struct error *why);
enum verdict verdict_decode(struct span frame, struct error *why);
