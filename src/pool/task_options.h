/* The options at the start of a task's line, laid over the pool's command line. Lines that begin
 * alike share the result. */
#pragma once

#include "base/list.h"
#include "pool/request.h"

struct task_options {
    struct list_link link;
    char *text;
    size_t users;
    struct options options;
    struct plan plan;
    struct demand demand;
    bool has_own_files; /* the line itself says where its output goes */
};

/* The owner sets ARGV and ENV, and zeroes the rest. */
struct task_options_cache {
    char *const *argv; /* the pool's command line, from argv[0] */
    const struct strv *env;
    struct table by_text;
    struct list all;
    size_t unused;
};

void task_options_cache_fini(struct task_options_cache *cache);

/* Finds where the COMMAND of a trimmed LINE starts. NULL if the line is bad. */
struct task_options *task_options_get(struct task_options_cache *cache, struct span line,
                                      struct span *command, struct error *err);
void task_options_put_back(struct task_options_cache *cache, struct task_options *t);
