/* The connection between a submitter and its pool: an abstract Unix socket, which leaves no file.
 * A frame is a u8 kind, a u32 length and a body. */
#pragma once

#include "base/loop.h"
#include "tree/message.h"

enum frame_kind {
    FRAME_SUBMIT,       /* to the pool: the build, a label, and a struct demand */
    FRAME_RENEW,        /* to the pool: see lease_renew */
    FRAME_GRANT,        /* from the pool: see pool/grant.h */
    FRAME_STOP,         /* from the pool: a u8 enum cause, and a struct error */
    FRAME_LAST_ATTEMPT, /* from the pool: as FRAME_STOP, but for pooled_job_warn */
    FRAME_WARNED,  /* to the pool: a u8 signal, sent to the ranks as the allocation is ending */
    FRAME_PING,    /* to the pool: one of the job's time limits is due */
    FRAME_PONG,    /* from the pool: a u64, how many ms the pool was stopped since its last pong */
    FRAME_MESSAGE, /* either way: a message between the job and its hosts */
};

enum { CHANNEL_CONGESTED = 256 * 1024 }; /* bytes that wait to be written */

struct channel_ops {
    bool (*frame)(void *ctx, enum frame_kind kind, struct span body); /* false closes the channel */
    void (*closed)(void *ctx);                                        /* may free the channel */
};

struct channel {
    struct watch watch;
    struct buf in, out;
    bool held; /* nothing is read for now */
    const struct channel_ops *ops;
    void *ctx;
};

/* Each returns a descriptor, or -1 and sets errno. Another user's pool gives EACCES. */
int channel_listen(const char *name);
int channel_connect(const char *name);

void channel_open_take(struct channel *c, struct loop *loop, int fd, const struct channel_ops *ops,
                       void *ctx);
void channel_close(struct channel *c);

void channel_send(struct channel *c, enum frame_kind kind, struct span body);
void channel_send_message(struct channel *c, const struct message *m);
void channel_flush(struct channel *c); /* call before each wait */
