/* The connection between a submitter and its pool: an abstract Unix socket, which leaves no file.
 */
#pragma once

#include "base/channel.h"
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

/* Each returns a descriptor, or -1 and sets errno. Another user's pool gives EACCES. */
int channel_listen(const char *name);
int channel_connect(const char *name);

void channel_send_message(struct channel *c, const struct message *m);
