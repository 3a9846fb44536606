/* The messages of the tree. message.c has each one's lane, its route, and the one function that
 * both encodes and decodes it. The spans of a decoded message last as long as the bytes that it
 * came from.
 *
 * Order is kept within a lane. No message overtakes an earlier one of the control lane, so that is
 * where jobs and worlds are announced. Between other lanes there is no order. */
#pragma once

#include "base/error.h"
#include "blame/cause.h"
#include "placement/rank_table.h"

enum lane {
    LANE_CONTROL, /* the only lane that needs no credit */
    LANE_DATA,    /* credit is returned at once, since its senders limit their own rate */
    LANE_STDOUT,
    LANE_STDERR,
    LANE_SHIP,
    LANE_COUNT,
};

enum { UPWARD_LANES = LANE_SHIP };

enum route {
    ROUTE_CHILD,    /* one step down */
    ROUTE_PARENT,   /* one step up */
    ROUTE_HOSTS,    /* from the launcher to HOSTS */
    ROUTE_LAUNCHER, /* from HOST */
    ROUTE_HOST,     /* from anywhere to HOST */
    ROUTE_RANK,     /* from HOST to the host of a rank of WORLD */
};

/* Each comment starts with the member of struct message's union that the type uses, if any. */
enum message_type {
    /* ROUTE_CHILD */
    MSG_CONFIG, /* payload: struct tree_config */
    MSG_SHARE,  /* payload: the names of HOST, which is the child, and of the hosts below it */
    MSG_PING,
    MSG_RELEASE, /* release */
    MSG_BYE,     /* bye */

    /* ROUTE_PARENT */
    MSG_FENCE, /* fence: the members on HOSTS have all arrived */
    MSG_PONG,
    MSG_DONE, /* nothing is left at or below this host */

    /* ROUTE_HOSTS */
    MSG_SHUTDOWN,  /* shutdown: end every job, and exit */
    MSG_SUSPEND,   /* signal: the launcher stops or continues, and all ranks with it */
    MSG_IMPATIENT, /* the job was stopped, so --local-output waits for no paused reader */
    MSG_JOB,       /* payload: struct job_config */
    MSG_WORLD,     /* announced: cut down at each step to the hosts below */
    MSG_SIGNAL,    /* job_signal: for the ranks of a job */
    MSG_ROLL_CALL, /* which of the job's ranks are leaving? See job/roll_call.h */
    MSG_END,       /* end: of a world, or of a job and all its worlds */
    MSG_FORGET,    /* the job or world has ended everywhere, and its number is free */
    MSG_STDIN,     /* input */
    MSG_SHIP,      /* payload: struct ship_step, to the end */
    MSG_NO_FETCH,  /* nobody is left to take the files that --fetch names */
    MSG_PAUSE,     /* pause: of a job's output, whose reader is slow */
    MSG_LEND,      /* the task's CPUs and GPUs are free for the launches inside tasks */
    MSG_RECLAIM,   /* they are the task's again */
    MSG_NOTIFY,    /* payload: a PMIx event, for the ranks of a job */
    MSG_DEATH,     /* death: survivors are to be told, and fences go on without the dead */
    MSG_QUERY,     /* query */
    MSG_EXAMINE,   /* payload: struct apps, for --doctor to look for */

    /* ROUTE_LAUNCHER */
    MSG_HOST_UP,     /* payload: struct host_info */
    MSG_INVITE,      /* payload: the struct attach_contact that HOSTS, which joined, are to call */
    MSG_HAND_BACK,   /* hand_back: HOSTS have no daemon, as the first was not reached from here */
    MSG_LOST,        /* lost: the link to FIRST is gone, and the other HOSTS were below it */
    MSG_LEAVING,     /* error: the daemon was told to stop, and is ending its ranks */
    MSG_REPLAY,      /* the host's unacknowledged messages follow: see tree/replay.h */
    MSG_REATTACHED,  /* HOSTS are back, and have missed messages; used only inside the launcher */
    MSG_STEP_SIGNAL, /* signal: Slurm sent it to the daemon's step, whose ranks get it there */
    MSG_SIGNALLED,   /* signal: muster got it on a host that joined; all ranks should */
    MSG_PROGRESS,    /* progress: for --idle-timeout */
    MSG_NOTE,        /* note */
    MSG_FAIL,        /* error: the job cannot go on */
    MSG_SHORTAGE,    /* in a pool: the MSG_FAIL that follows is for want of a host's resources */
    MSG_SHIPPED,     /* payload: struct ship_step, to the end */
    MSG_STARTED,     /* payload: struct rank_pid, to the end */
    MSG_EXIT,        /* exit */
    MSG_ABORT,       /* abort */
    MSG_ROLL_ANSWER, /* the exits of the ranks that were leaving have been sent */
    MSG_DESERTED,    /* rank: that rank has exited, and a fence waits for it */
    MSG_REQUEST,     /* request */
    MSG_EVENT,       /* payload: a PMIx event, which the launcher sends on as MSG_NOTIFY */
    MSG_STDIN_TAKEN, /* input, with no bytes: how much the ranks have read */
    MSG_STDOUT,      /* output */
    MSG_STDERR,      /* output */
    MSG_STDOUT_END,  /* these two follow the last output, and answer MSG_END */
    MSG_STDERR_END,
    MSG_STATUS,    /* status */
    MSG_FINDINGS,  /* payload: struct findings */
    MSG_PROBED,    /* payload: struct probe, to the end */
    MSG_TUNNEL_UP, /* tunnel */

    /* ROUTE_HOST */
    MSG_ACK,         /* ack */
    MSG_REPLY,       /* reply */
    MSG_FETCHED,     /* fetched */
    MSG_PROBE,       /* payload: struct probe, to the end */
    MSG_TUNNEL_DOWN, /* tunnel */

    /* ROUTE_RANK */
    MSG_FETCH, /* rank: whose PMIx data is wanted */

    MSG_COUNT,
};

enum { IDLE_LOOKS = 8 };    /* how often a host looks for progress within one --idle-timeout */
enum { LEAVING_MS = 1000 }; /* that a host gives its leaving ranks to exit, in a roll call */
enum { END_ANSWERS = 2 };   /* messages with which a host answers MSG_END */

enum { MESSAGE_MAX = 1 << 30 }; /* room for a fence with a kilobyte from each of a million ranks */

/* Stdin is paced from end to end, so that ranks which do not read it hold up nothing else. A host
 * says at each step how much it has taken. The launcher keeps within a window of the slowest. */
enum { STDIN_STEP = 128 * 1024, STDIN_WINDOW = 4 * STDIN_STEP };
#define STDIN_UNWANTED UINT64_MAX /* as the amount taken: no rank on that host reads any more */

/* A struct error, borrowed. */
struct error_text {
    uint8_t status;
    struct span cause, hint;
};

enum progress_news {
    PROGRESS_MADE,
    PROGRESS_HELD_UP, /* a slow reader is holding up the ranks, so they are not idle */
    PROGRESS_STALLED, /* a rank's own heartbeat has stopped */
};

enum request_kind {
    REQUEST_PUBLISH,
    REQUEST_LOOKUP,
    REQUEST_UNPUBLISH,
    REQUEST_CATCH_UP,
    REQUEST_SPAWN,
};

/* See overlay/tunnel.h. */
enum tunnel_step {
    TUNNEL_OPEN, /* BYTES say what the tunnel is for */
    TUNNEL_DATA,
    TUNNEL_TAKEN, /* COUNT more bytes have left the tunnel, so as many may be sent */
    TUNNEL_CLOSE,
};

struct message {
    enum message_type type;
    uint32_t world; /* or the job, as placement/world.h numbers them; 0 for the tree itself */
    uint32_t host;
    struct span hosts; /* see placement/host_set.h */
    bool numbered;     /* if set, SERIAL counts the sending host's messages on this lane */
    uint32_t serial;

    union {
        struct span payload;
        struct error_text error;
        struct rank_exit exit;
        struct rank_abort abort;
        uint32_t rank;
        uint8_t signal;
        struct msg_job_signal {
            uint8_t number;
            uint32_t
                serial; /* lets a host ignore a repeat; 0 for a signal that is never repeated */
        } job_signal;

        struct msg_world {
            struct span encoded;
            /* Within one process a world travels as itself, and ENCODED is unused. To another it is
             * sent as hosts FIRST to END - 1 need it. */
            struct world *plan;
            uint32_t first, end;
        } announced;
        struct msg_release {
            struct span name;
            uint32_t serial; /* if the launcher completed it, a number that no other fence has */
            struct span data;
        } release;
        struct msg_bye { /* how the job ended, for a host that joined */
            bool again;
            struct error_text verdict;
        } bye;
        struct msg_fence {
            struct span name;
            bool at_launcher; /* rather than at the members' lowest common parent */
            struct span data;
            uint32_t rank; /* of WORLD, for one rank's entry; not sent */
        } fence;
        struct msg_shutdown {
            bool at_once;     /* with no grace */
            uint32_t host_ms; /* from now on, how long a host may be silent; 0 is no change */
        } shutdown;
        struct msg_end {
            bool at_once;
            uint8_t signal; /* for the ranks, unless it is at once; 0 for SIGTERM */
        } end;
        struct msg_input {
            uint64_t offset;
            struct span bytes; /* none for end of file */
        } input;
        struct msg_pause {
            bool paused;
        } pause;
        struct msg_death {   /* of ranks of WORLD */
            uint32_t serial; /* the attempt's deaths count from 1 */
            uint32_t rank, count;
        } death;
        struct msg_progress {
            uint8_t news;      /* enum progress_news */
            uint32_t rank;     /* that has stalled */
            uint64_t quiet_ms; /* since that rank's last heartbeat */
        } progress;
        struct msg_query {
            uint32_t serial;
            bool stacks;
            uint32_t profile_ms; /* how long to sample the ranks; 0 for one look */
        } query;
        struct msg_hand_back {
            uint32_t spent_ms;
        } hand_back;
        struct msg_lost {
            uint8_t loss; /* enum loss */
            struct error_text why;
            uint32_t first;
            bool was_leaving; /* every lost host had announced it, so the user knows; not sent */
        } lost;
        struct msg_note {
            bool is_notice; /* rather than a step of the timeline */
            struct span text;
        } note;
        struct msg_request { /* see pmi/request.h */
            uint32_t rank, ticket;
            uint8_t kind; /* enum request_kind */
            struct span body;
        } request;
        struct msg_output {
            uint32_t rank;
            bool mid_line; /* the bytes are text, and their last line is unfinished */
            struct span bytes;
        } output;
        struct msg_status {
            uint32_t serial;
            struct span ranks;  /* struct rank_status, to the end */
            struct span stacks; /* the texts that RANKS refer to: see tree/stack_merge.h */
            bool is_promise;    /* the host is still at work, and its answer will follow */
        } status;
        struct msg_ack {
            uint32_t taken[UPWARD_LANES];
            bool replay;
        } ack;
        struct msg_reply {
            uint32_t ticket;
            bool success;
            struct span body;
        } reply;
        struct msg_fetched {
            uint32_t rank;
            struct span record; /* none if the rank exited without one */
        } fetched;
        struct msg_tunnel {
            uint32_t id;
            uint8_t step; /* enum tunnel_step */
            uint32_t count;
            struct span bytes;
        } tunnel;
    };
};

/* Where a part of the launcher or a daemon sends its messages. */
struct sender {
    void (*send)(void *ctx, const struct message *m);
    void *ctx;
};

void message_send(struct sender to, const struct message *m);

/* The MSG_WORLD that announces W, which it borrows. The caller sets HOSTS. */
struct message message_of_world(struct world *w);
/* The world that a MSG_WORLD announces, for the caller to free. NULL if it is malformed. */
struct world *message_world(const struct message *m);

enum lane message_lane(enum message_type type);
enum route message_route(enum message_type type);

/* On a lane, a message is a u32 length and then the bytes that message_decode takes. */
void message_encode(const struct message *m, struct buf *out);
bool message_decode(struct message *m, struct span bytes);

struct error_text error_text_of(const struct error *e);
struct error error_from_text(struct error_text text);

struct rank_pid {
    uint32_t rank, pid;
};

void rank_pid_encode(struct rank_pid started, struct buf *out);
struct rank_pid rank_pid_decode(struct reader *r);
