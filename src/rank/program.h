/* One program of a world, as this host will run it: its environment, directory and file. */
#pragma once

#include "placement/config.h"
#include "rank/variables.h"

/* It borrows nothing, so a worker may go on with it after its job has ended. */
struct program {
    struct strv argv;
    struct rank_env env;
    struct strv guesses; /* settings for its libraries, for steering_apply to add */
    char *directory;
    char *search_path;
    char *launch_directory;
    char *shipped;                /* the directory of the shipped files, or NULL */
    bool may_start_among_shipped; /* if DIRECTORY is missing */
    bool is_shell_line;   /* ARGV is `/bin/sh -c` and a line of --tasks, until it is located */
    bool follows_another; /* it is not the first program of the user's line */
    bool wants_lines;     /* the user has not chosen bulk output with --pty never */
    bool sets_threads; /* GROMACS's -ntomp is given, and any other OMP_NUM_THREADS would be fatal */

    char *path; /* NULL until it is found */
    int directory_error, path_error;
};

/* Where APP is looked for. It ends with the directory, as Open MPI's does. The caller frees it. */
char *program_search_path(const struct app *app, const struct strv *env);

/* SHIPPED may be NULL. */
void program_init(struct program *p, const struct job_config *job, const struct app *app,
                  const char *shipped);
void program_fini(struct program *p);

/* Looks at the file system, so it belongs on a worker. */
void program_locate(struct program *p);
/* False, with the reason, if it was not located; or for the ERRNUM of a failed start. */
bool program_check(const struct program *p, const char *host, struct error *err);
void program_explain(const struct program *p, const char *host, int errnum, struct error *err);
