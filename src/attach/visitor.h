/* What --attach, --cancel and --exec have in common: an event loop, output, and visits to one job
 * (status/visit.h). Each command turns the loop, and looks at its visits after each turn. */
#pragma once

#include "console/output.h"
#include "status/server.h"
#include "status/visit.h"

/* Must last as long as the process, since its output is written by threads. */
struct visitor {
    struct loop *loop;
    struct found_job job;
    struct output output;
    int signal; /* that has asked this process to end, or 0 */
};

struct visit {
    struct visitor *visitor;
    struct channel channel;
    struct timer deadline; /* for the first frame */
    bool accepted, over;
    /* A view stays open after FRAME_EXIT, until visit_end. The launcher waits for that, so a batch
     * job does not end, and kill a viewer in one of its steps, before the verdict is written. */
    bool is_view;
    int status;           /* from FRAME_EXIT, or -1 */
    struct error refusal; /* its status is 0 unless the job refused or did not answer */
    bool keeps_output;    /* in KEPT, in place of showing it */
    struct buf kept;      /* also the body of FRAME_HOSTS */
    uint64_t received;    /* bytes of output */
    struct watch input;
    bool may_send_input, input_ended;
    bool waits_for_foreground; /* a terminal that cannot be read yet has not ended */
    struct timer input_pause;
};

enum { VISIT_KEPT_MAX = 16 << 20 }; /* output beyond this is counted, but not kept */

bool visitor_init(struct visitor *v, const struct found_job *job, struct error *err);
void visitor_turn(struct visitor *v);
/* Whether the user has interrupted the command, or its output cannot be written. */
bool visitor_must_leave(const struct visitor *v);
/* Writes the rest of the output, and returns the exit status: STATUS, unless the visitor must
 * leave. */
int visitor_finish(struct visitor *v, int status);

/* A visit that cannot begin is over at once. */
void visit_begin(struct visit *visit, struct visitor *v, enum visit_kind kind, uint32_t target);
void visit_end(struct visit *visit); /* leaves the outcome and KEPT as they are */
void visit_send(struct visit *visit, enum visit_frame frame, struct span body);
void visit_forward_stdin(struct visit *visit); /* call before each turn */
