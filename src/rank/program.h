/* Prepares one program of a world to run on this host: its environment, its working directory and
 * its executable file. */
#pragma once

#include "placement/config.h"
#include "rank/variables.h"

/* The struct owns all that it points to, so a worker thread may still use it after the job has
 * ended. */
struct program {
    struct strv argv;
    struct rank_env env;
    struct strv guesses; /* variables that muster suggests to its libraries; see steering_apply */
    char *directory;
    char *search_path;
    char *launch_directory;
    char *shipped;                /* the directory of the shipped files, or NULL */
    bool may_start_among_shipped; /* if DIRECTORY is missing, start in SHIPPED */
    bool is_shell_line; /* ARGV is `/bin/sh -c LINE` from --tasks, for program_locate to resolve */
    bool has_own_search_path; /* --path comes before PATH in it */
    bool follows_another;     /* a ':' comes before this program on the command line */
    bool wants_lines;         /* the user has not chosen bulk output with --pty never */
    /* The arguments include GROMACS's -ntomp, and GROMACS fails if OMP_NUM_THREADS differs from
     * it. */
    bool sets_threads;

    char *path; /* the executable; NULL until program_locate finds it */
    int directory_error, path_error;
};

/* Returns the directories in which APP is looked for. As under Open MPI, the working directory
 * comes last. The caller frees the result. */
char *program_search_path(const struct app *app, const struct strv *env);

/* SHIPPED is the directory of the files that --ship sent, or NULL. */
void program_init(struct program *p, const struct job_config *job, const struct app *app,
                  const char *shipped);
void program_fini(struct program *p);

/* Checks the working directory and finds the executable. Blocks, so call it on a worker thread. */
void program_locate(struct program *p);
/* Returns false, with the reason in ERR, if program_locate failed. */
bool program_check(const struct program *p, const char *host, struct error *err);
/* Whether ERRNUM says that the host is short of descriptors, processes or memory. */
bool program_error_is_shortage(int errnum);
/* Fills in ERR for a program that failed to start with the errno ERRNUM. */
void program_explain(const struct program *p, const char *host, int errnum, struct error *err);
