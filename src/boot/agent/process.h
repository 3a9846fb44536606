/* One run of ssh, or whatever stands in for it: its process, its pipes and its last words. */
#pragma once

#include "base/loop.h"
#include "base/strv.h"

/* Neither may free the agent. */
struct agent_ops {
    void (*said)(void *ctx, struct span line); /* what followed SCRIPT_MARK */
    /* It has failed, or it has exited and its stdout has ended. Some return at once and leave the
     * command running, so the exit alone means nothing. */
    void (*ended)(void *ctx, int wait_status);
};

struct agent *agent_start(struct loop *loop, const char *path, const struct strv *argv,
                          const struct strv *env, const struct agent_ops *ops, void *ctx,
                          struct error *err);
void agent_free(struct agent *agent); /* kills it, if it still runs */
void agent_kill(struct agent *agent);
bool agent_is_running(const struct agent *agent);

/* Writes to its stdin. BYTES is borrowed until all is written or the agent is freed. */
void agent_write(struct agent *agent, struct span bytes);
void agent_close_input(struct agent *agent);
/* Gives up its stdout and stdin. UNREAD is what came after the line being handled. */
bool agent_hand_over(struct agent *agent, int *from, int *to, struct span *unread);

void agent_forget_words(struct agent *agent);
const char *agent_last_words(struct agent *agent); /* one line; empty if it has said nothing */
