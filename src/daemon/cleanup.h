/* Removing what jobs leave in a host's file systems. */
#pragma once

#include "base/loop.h"
#include "base/tmpdir.h"
#include "daemon/segments.h"

/* A record in memory that the daemon shares with its guard, so that either can clean up after the
 * other. */
struct host_files {
    uint32_t host_ms; /* for the guard: how long the daemon may stay stopped */
    pid_t spared;     /* the child that base/sweep must not kill */
    struct segments segments;
    struct tmpdirs dirs;
};

struct host_files *host_files_new(void); /* NULL with errno */
/* Removes every recorded file, except results that ranks wrote among shipped files. It blocks, and
 * prints a notice about whatever stays. */
void host_files_remove(struct host_files *files);
/* Removes the temporary directories of this user's daemons that died together with their guards, as
 * when the kernel kills a whole cgroup. It blocks. Only a process's first call does anything. */
void host_files_remove_abandoned(const struct host_files *own);

/* As host_files_remove, but for these directories and on a worker. DONE gets the notices. DONE runs
 * exactly once, after this has returned, even if the file system never answers. */
typedef void cleanup_done(void *ctx, const struct strv *notices);
void cleanup_start_take(struct loop *loop, struct strv *directories, const char *host_name,
                        cleanup_done *done, void *ctx);

enum { CLEANUP_PATIENCE_MS = 30000 }; /* for a file system that makes no progress at all */
