/* A world's stdout and stderr on this host, sent up in whole lines and only as fast as they are
 * taken. */
#pragma once

#include "base/loop.h"
#include "placement/config.h"
#include "tree/node.h"

enum { LINE_HOLD_MAX = 1 << 20 }; /* a longer line is sent in pieces */

enum sink_state { SINK_IDLE, SINK_BUSY, SINK_FAILED /* returned only once */ };

/* Takes the ranks' output in place of the tree, on a host that keeps its own. */
struct output_sink {
    void (*add_world)(struct output_sink *s, struct loop *loop, const struct world *world,
                      uint32_t host);
    void (*take)(struct output_sink *s, const struct world *world, const struct message *m);
    void (*end_world)(struct output_sink *s,
                      const struct world *world); /* its streams are closed */
    bool (*is_congested)(struct output_sink *s, enum lane lane);
    /* Call before each wait. After the first call with IMPATIENT, output that a paused reader does
     * not take is dropped. */
    enum sink_state (*flush)(struct output_sink *s, bool impatient, struct error *failure);
};

/* The owner sets the fields from LOOP to HELD, and leaves the rest zero. */
struct streams {
    struct loop *loop;
    struct node *node;
    const struct job_config *config;
    const struct world *world;
    struct output_sink *sink; /* or NULL */
    bool *need_care;          /* is set when a stream pauses or sees a traceback */
    bool lone;                /* the job has one rank, so there is nothing to keep apart */
    bool held;                /* the launcher has asked for a pause */

    struct list reading, paused;
    uint64_t bytes;
    /* NULL, or shown all output in whole lines, as far as it has lines. */
    void (*observe_lines)(void *observer, struct span lines);
    void *observer;
    bool saw_traceback;      /* a rank has printed one; daemon/diagnosis resets this */
    struct table last_words; /* see daemon/last_words.h */
};

bool streams_want_terminal(const struct streams *all, bool program_expects_one); /* as stdout */
/* Returns the descriptor that the rank writes to, which the caller closes; or -1 and errno. It is a
 * pipe if no TERMINAL is to be had. */
int streams_open(struct streams *all, enum message_type type, uint32_t rank, bool terminal);
/* Reads what that rank has written, even if output is paused: its last words are wanted.
 */
void streams_catch_up(struct streams *all, uint32_t rank);
void streams_resume(struct streams *all); /* call before each wait */

bool streams_are_closed(const struct streams *all);
/* Stops waiting for the pipes' writers to close them: each stream ends as soon as it is empty. */
void streams_hurry(struct streams *all);

/* Answers MSG_END, behind all the output of that world or job. */
void streams_send_end(struct sender to, uint32_t world_or_job);
/* From now on, an unfinished line of RANK is sent after a pause, as it is for a terminal. */
void streams_show_prompts(struct streams *all, uint32_t rank);
