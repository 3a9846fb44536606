/* One PMIx request, as its handler sees it. A handler reads the request's fields from R, and acts
 * only if R has not failed. Newer clients append fields, so trailing bytes are allowed. A handler
 * returns false, with ERR set, only if the client must be dropped. */
#pragma once

#include "pmi/pmix/codec.h"
#include "pmi/pmix/reply.h"

enum { TAG_SIZE = 4 };

struct call {
    struct pmi_client *client;
    struct span tag;
    struct reader r;
    struct error *err;
    struct buf body, note; /* scratch space, freed after the handler */
    struct rank_set group;
    bool has_caught_up, must_catch_up; /* see call_world */
};

/* The world of this NAME, or NULL. A rank can hear of a new world from a peer before this host has
 * heard of it from the launcher. So an unknown name at first makes R fail, and the request is
 * served again once the host has caught up with the launcher. */
const struct pmi_world *call_world(struct call *call, struct span name);

/* Replies with STATUS alone, and returns true. */
bool call_reply(struct call *call, enum pmix_status status);
bool call_succeed(struct call *call);
/* The seconds of pmix.timeout among INFOS, or 0 for none. */
uint32_t call_timeout(struct span infos);
/* Answers a request that has timed out. NOTE starts with the request's tag. */
void call_timed_out(struct pmi_client *c, struct span note, struct span result);
