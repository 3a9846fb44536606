/* The kinds of reason for which an attempt ends. */
#pragma once

enum cause {
    CAUSE_NONE,
    CAUSE_EXIT,
    CAUSE_SIGNAL,
    CAUSE_ABORT,
    CAUSE_DESERTION, /* a rank left with status 0 while the others still needed it */
    CAUSE_HOST_LOST,
    CAUSE_HOST_UNREACHED,
    CAUSE_START, /* usage, a missing program, a limit, a bad request */
    CAUSE_OUTPUT,
    CAUSE_TIMEOUT,
    CAUSE_INTERRUPT,
    CAUSE_IDLE,
    CAUSE_GROWTH, /* no failure: an elastic job has more hosts */
};

/* What the loss of hosts means for the processes there. */
enum loss {
    LOSS_DEAD,    /* they are being killed */
    LOSS_CUT_OFF, /* they may run on for a while, until their hosts find that they are lost */
};
