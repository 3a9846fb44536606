/* The protocol of a *visit*: a connection to a job's socket that lasts, as those of --attach and
 * --exec do. The visitor sends a struct status_question whose WANTS is an enum visit_kind, and from
 * then on both sides send frames (base/channel.h). The launcher serves some visits itself, and
 * passes the others through a tunnel to a *guest*, a process that a daemon starts for the purpose.
 */
#pragma once

#include "base/channel.h"
#include "base/error.h"

/* Each comment starts with what the question's TARGET is, if it has one. */
enum visit_kind {
    VISIT_VIEW = 128, /* the job's output, and then its status */
    VISIT_CANCEL,     /* interrupts the job, and starts a view of muster's own messages at once */
    VISIT_LIST_HOSTS,
    VISIT_TYPE,      /* a rank: a guest writes to its stdin */
    VISIT_EXEC_RANK, /* a rank: a guest runs a command where that rank runs */
    VISIT_EXEC_HOST, /* a host's number: a guest runs a command there */
};

enum visit_frame {
    /* From the visitor */
    FRAME_SHOW,    /* starts a view: the text of --show-ranks, or nothing for all ranks */
    FRAME_TAKEN,   /* a u32: so many more bytes of a view's output have been written */
    FRAME_COMMAND, /* a u8 that is 1 for a terminal; the value of TERM; and the argv */
    FRAME_RESIZE,  /* a struct winsize's rows and columns, each a u16 */
    FRAME_INPUT,   /* bytes for stdin, or none for its end; each must wait for a FRAME_READY */

    /* From the job */
    FRAME_READY, /* the visit is accepted, or the last FRAME_INPUT has been written */
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_HOSTS,   /* for each host that runs ranks, its u32 number and its name */
    FRAME_EXIT,    /* the last frame: a u8 exit status */
    FRAME_REFUSAL, /* the last frame: a struct error */
};

enum { VISIT_INPUT_MAX = 32 * 1024 };

/* Sends one FRAME_REFUSAL on a socket that has carried nothing else, and closes the socket. */
void visit_refuse_take(int fd, const struct error *why);
