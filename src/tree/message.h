/* The messages of the tree: which lane each takes, and where it goes. On a lane a message is a u32
 * length, a u8 type and the body. Order is kept within a lane, and not between lanes. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum lane {
    LANE_CONTROL, /* small and urgent; the only lane that needs no credit */
    LANE_DATA,
    LANE_STDIN,
    LANE_STDOUT,
    LANE_STDERR,
    LANE_SHIP,
    LANE_COUNT,
};

enum route {
    ROUTE_CHILD,  /* one step down */
    ROUTE_PARENT, /* one step up */
    ROUTE_ALL,    /* from the launcher to every daemon */
    ROUTE_ROOT,   /* to the launcher */
    ROUTE_HOST,   /* to the host whose number starts the body */
    ROUTE_RANK,   /* to the host of the world and rank that start the body */
};

enum message {
    MSG_SETUP,   /* struct tree_config */
    MSG_SHARE,   /* the child's host number; its name, then those of the hosts below it */
    MSG_WORLD,   /* a slice of struct world */
    MSG_RELEASE, /* fence name, serial number, everyone's data */
    MSG_PING,
    MSG_BYE, /* whether the job restarts, struct error: the outcome, for joined hosts */

    MSG_FENCE, /* fence name, number of ranks, their data */
    MSG_PONG,
    MSG_DONE, /* nothing is left at or below this host */

    MSG_SIGNAL,    /* u8 signal for the ranks */
    MSG_END,       /* u8: whether to skip the grace */
    MSG_STDIN_ALL, /* bytes; none for end of file */
    MSG_SHIP,      /* see ship/protocol.h */
    MSG_QUERY,     /* serial number, whether to take backtraces */
    MSG_EXAMINE,   /* struct apps: what --doctor should look for */

    MSG_HOST_UP,   /* host, struct host_info */
    MSG_HAND_BACK, /* first host, end, milliseconds spent on them */
    MSG_STARTED,   /* world, then each rank with its pid */
    MSG_EXIT,      /* struct rank_exit */
    MSG_ABORT,     /* world, rank, code, text */
    MSG_DESERTED,  /* world, rank: it exited, and a fence needs it */
    MSG_FAIL,      /* enum loss, struct error */
    MSG_NOTE,      /* host, enum log_level, text */
    MSG_STDOUT,    /* world, rank, enum ending, bytes */
    MSG_STDERR,    /* the same */
    MSG_REQUEST,   /* see pmi/request.h */
    MSG_SHIPPED,   /* host */
    MSG_STATUS,    /* serial number, host, struct rank_status to the end */
    MSG_FINDINGS,  /* host, struct findings */
    MSG_PROBED,    /* host, then an errno for each address */

    MSG_STDIN,   /* host, then as MSG_STDIN_ALL */
    MSG_REPLY,   /* host, ticket, result */
    MSG_FETCHED, /* host, world, rank, its record or nothing */
    MSG_PROBE,   /* host, then addresses to call, each with a port and a host */
    MSG_FETCH,   /* world, rank, the host that asks */
    MSG_COUNT,
};

enum { MESSAGE_MAX = 1 << 30 }; /* a fence of some hundred bytes for each of a million ranks */

enum lane message_lane(enum message type);
enum route message_route(enum message type);

/* What a failure means for the processes of the hosts concerned. */
enum loss {
    LOSS_NONE,
    LOSS_DEAD,    /* a host is lost, and what ran there is being killed */
    LOSS_CUT_OFF, /* hosts are lost, and may take a while to find that out */
};

/* How a piece of output ends. */
enum ending {
    ENDS_WHOLE, /* with a line, or it is binary and has none */
    ENDS_OPEN,  /* in the middle of a line of text */
};

enum exit_flag {
    EXIT_JOINED = 1,    /* it spoke PMI or PMIx */
    EXIT_FINALIZED = 2, /* and took its leave */
    EXIT_PROVOKED = 4,  /* muster had signalled it to end */
    EXIT_LINKS_MPI = 8, /* it never joined, though its program links an MPI library */
};

struct rank_exit {
    uint32_t world, rank;
    uint32_t wait_status;
    uint8_t flags;
    uint64_t cpu_us, peak_bytes;
};

void rank_exit_encode(const struct rank_exit *e, struct buf *out);
bool rank_exit_decode(struct rank_exit *e, struct reader *r);

struct rank_status {
    uint32_t world, rank, pid;
    uint8_t phase; /* enum pmi_phase */
    char state;    /* as ps shows it; 0 before it has started */
    uint64_t cpu_us, resident_bytes;
    struct span stack;
};

void rank_status_encode(const struct rank_status *s, struct buf *out);
void rank_status_decode(struct rank_status *s, struct reader *r);
