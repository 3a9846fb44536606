/* Removing what jobs leave in a host's file systems. */
#pragma once

#include "base/loop.h"
#include "base/tmpdir.h"
#include "daemon/segments.h"

/* In memory that the daemon shares with its guard, so that either can clean up after the other. */
struct host_files {
    uint32_t host_ms; /* for the guard: how long the daemon may stay stopped */
    pid_t spared;     /* for base/sweep */
    struct tmpdirs dirs;
    struct segments segments;
};

struct host_files *host_files_new(void); /* NULL with errno */
/* Removes everything, but for results among shipped files. It blocks, and says what stays. */
void host_files_remove(struct host_files *files);

/* The same for these directories, on a worker. DONE gets what there is to say of them. It runs
 * once, later, even if the file system never answers. */
typedef void cleanup_done(void *ctx, const struct strv *notices);
void cleanup_start_take(struct loop *loop, struct strv *directories, const char *host_name,
                        cleanup_done *done, void *ctx);

enum { CLEANUP_PATIENCE_MS = 30000 }; /* for a file system that makes no progress at all */
