/* One program of a world, as this host will run it: its environment, directory and file. */
#pragma once

#include "daemon/host.h"
#include "rank/variables.h"

struct program {
    struct strv argv;
    struct rank_env env;
    char *directory;
    char *search_path; /* ends with the directory, as Open MPI's does */
    const char *launch_directory;
    const char *fallback_directory; /* NULL, or where to start if DIRECTORY is missing */

    char *path; /* NULL until it is found */
    int directory_error, path_error;
};

void program_init(struct program *p, const struct local_host *host, const struct app *app);
void program_fini(struct program *p);

/* Looks at the file system, so it belongs on a worker. */
void program_locate(struct program *p);
/* False, with the reason, if it was not located; or for the ERRNUM of a failed start. */
bool program_check(const struct program *p, const char *host, struct error *err);
void program_explain(const struct program *p, const char *host, int errnum, struct error *err);
