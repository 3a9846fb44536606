/* The frames between a submitter and its pool. daemon/pool_socket.h has the socket. */
#pragma once

#include "base/channel.h"
#include "tree/message.h"

enum frame_kind {
    FRAME_SUBMIT,       /* to the pool: the build, a label, its task's number or 0, and a demand */
    FRAME_RENEW,        /* to the pool: see lease_renew */
    FRAME_GRANT,        /* from the pool: see pool/grant.h */
    FRAME_STOP,         /* from the pool: a u8 enum cause, and a struct error */
    FRAME_LAST_ATTEMPT, /* from the pool: as FRAME_STOP, but for pooled_job_warn */
    FRAME_WARNED,  /* to the pool: a u8 signal, sent to the ranks as the allocation is ending */
    FRAME_PING,    /* to the pool: one of the job's time limits is due */
    FRAME_PONG,    /* from the pool: a u64, how many ms the pool was stopped since its last pong */
    FRAME_OUTCOME, /* to the pool: an attempt is over; a u8 for a failure, and a struct failure */
    FRAME_DONE,    /* to the pool: a launch is over, and its task wants its slots back */
    FRAME_RESUME,  /* from the pool: the answer to FRAME_DONE, once the task may go on */
    FRAME_MESSAGE, /* either way: a message between the job and its hosts */
};

void channel_send_message(struct channel *c, const struct message *m);
