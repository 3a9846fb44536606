/* Everything that the launcher shows while a job runs: the ranks' output, tagged or sent to files
 * as asked, muster's own lines, and a line of progress. */
#pragma once

#include "base/log.h"
#include "console/writer.h"
#include "plan/plan.h"
#include "tree/message.h"

/* A place that text goes, and the state of its last line. */
struct outlet {
    struct writer *writer;
    uint64_t source; /* whose text came last */
    bool mid_line;
    bool needs_newline; /* before another source's text */
};

struct output {
    struct outlet outlets[2], *out, *err; /* one and the same if both lead to one place */
    struct writer *files;
    struct table file_lines; /* the files whose last line is unfinished */
    struct table job_files;  /* by job, for those that share this output: a strv of paths */
    bool on_terminal, showing_progress, ranks_used_stderr;
    uint32_t own_host; /* 0, but in the daemon of a host that joined */
    struct buf prefix, path;
};

void output_init(struct output *o, struct loop *loop);
/* Creates the files for a world's ranks, so that none is left from an earlier run. */
void output_add_world(struct output *o, const struct plan *plan, const struct world *world);
/* For a job that shared this output. If it had its FILES_TO_ITSELF, their names are forgotten too;
 * the others are remembered, so that no later job empties them. */
void output_forget_job(struct output *o, uint32_t job, bool files_to_itself);
/* Returns whether it was shown, and not only saved. */
bool output_take(struct output *o, const struct plan *plan, const struct world *world,
                 const struct message *m);

void output_say(struct output *o, struct span lines);  /* muster's own, to stderr */
void output_print(struct output *o, struct span text); /* to stdout */
void output_log(struct output *o, enum log_level level, const char *host, const char *text);
void output_note(struct output *o, const char *host, const struct msg_note *note);
void output_error(struct output *o, const struct error *e);
/* Replaces the line of progress, which only a terminal shows. NULL takes it away. */
void output_progress(struct output *o, const char *text);

/* Stands for all that one job has written so far, so that its owner can wait for that. */
struct output_mark {
    uint64_t out, err, files;
};

struct output_mark output_mark(const struct output *o, bool used_stdout, bool used_stderr);
enum delivery output_delivery(const struct output *o, struct output_mark mark);

void output_flush(struct output *o); /* call before each wait */
size_t output_backlog(const struct output *o, enum lane lane);
bool output_is_idle(const struct output *o);
int output_failure(const struct output *o, struct error *why); /* 0 or an errno */
bool output_is_stuck(const struct output *o);
void output_abandon_if_stuck(struct output *o);
