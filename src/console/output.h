/* Writes everything that the launcher shows while a job runs: the ranks' output, tagged or sent to
 * files as the user asked, muster's own messages, and a line of progress. */
#pragma once

#include "base/log.h"
#include "console/bars.h"
#include "console/fold.h"
#include "console/writer.h"
#include "plan/plan.h"
#include "tree/message.h"

/* The launcher's stdout or stderr, and the state of the last line written there. */
struct outlet {
    struct writer *writer;
    uint64_t source; /* the world and rank that wrote last, or MUSTER_ITSELF */
    bool mid_line;
    bool needs_newline; /* end the unfinished line before another source writes */
};

/* A piece of a rank's output, or with NO_RANK of muster's own text, for --attach. */
struct tapped {
    uint32_t rank;
    bool is_stderr;
    struct span prefix, text;
};

struct output {
    void (*tap)(void *ctx, const struct tapped *piece); /* gets hidden output too; may be NULL */
    void *tap_ctx;
    struct outlet outlets[2], *out, *err; /* OUT and ERR are equal if both streams are one file */
    struct outlet *screen; /* the outlet that is a terminal, and so shows the bars; or NULL */
    struct bars bars;
    struct fold folds[2]; /* of stdout and of stderr */
    struct writer *files;
    struct table file_lines; /* the paths of the files whose last line is unfinished */
    struct table job_files;  /* maps a task's job number to a strv of its files' paths */
    bool on_terminal, showing_progress, showing_bars, ranks_used_stderr;
    uint32_t own_host; /* 0 in the launcher; with --local-output, the daemon's host index */
    struct buf prefix, path;
};

void output_init(struct output *o, struct loop *loop);
/* Creates the output files of a world's ranks, so that no file keeps the text of an earlier run. */
void output_add_world(struct output *o, const struct plan *plan, const struct world *world);
/* Shows what is still held back of a world's output: its bars, and lines that wait to be folded. */
void output_end_world(struct output *o, uint32_t world);
/* Forgets a finished job that shared this output with other jobs. FILES_TO_ITSELF says that no
 * other job writes to the job's files, so their paths can be forgotten too. Otherwise the paths are
 * remembered, so that a later job does not empty those files. */
void output_forget_job(struct output *o, uint32_t job, bool files_to_itself);
/* Shows or saves the rank's output in M. Returns whether the text goes to the console. */
bool output_take(struct output *o, const struct plan *plan, const struct world *world,
                 const struct message *m);

void output_say(struct output *o, struct span lines);  /* muster's own text, to stderr */
void output_print(struct output *o, struct span text); /* muster's own text, to stdout */
void output_log(struct output *o, enum log_level level, const char *host, const char *text);
void output_note(struct output *o, const char *host, const struct msg_note *note);
void output_error(struct output *o, const struct error *e);
/* Replaces the line of progress, which only a terminal shows. A NULL TEXT erases the line. */
void output_progress(struct output *o, const char *text);

/* A position in each writer's queue. A job's owner takes a mark when the job ends, and
 * output_delivery tells when everything before the mark has been written. */
struct output_mark {
    uint64_t out, err, files;
};

struct output_mark output_mark(const struct output *o, bool used_stdout, bool used_stderr);
enum delivery output_delivery(const struct output *o, struct output_mark mark);

void output_flush(struct output *o); /* call before the event loop waits */
size_t output_backlog(const struct output *o, enum lane lane);
bool output_is_idle(const struct output *o);
int output_failure(const struct output *o, struct error *why); /* 0, or a failed write's errno */
bool output_is_stuck(const struct output *o);
void output_abandon_if_stuck(struct output *o);
