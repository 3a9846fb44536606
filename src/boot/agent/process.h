/* One run of an agent such as ssh: its process, its pipes, and the last lines that it printed. */
#pragma once

#include "base/loop.h"
#include "base/strv.h"

/* Neither callback may free the agent. */
struct agent_ops {
    /* The agent has printed a line with SCRIPT_MARK. LINE is what follows the mark. */
    void (*said)(void *ctx, struct span line);
    /* The agent has failed, or has exited with 0 and its stdout has ended. An exit with 0 is not
     * enough, since some agents return at once and leave their command running. */
    void (*ended)(void *ctx, int wait_status);
};

/* Returns NULL on failure. For DETACHED, see boot/agent/spawner.h. */
struct agent *agent_start(struct loop *loop, const char *path, const struct strv *argv,
                          const struct strv *env, bool detached, const struct agent_ops *ops,
                          void *ctx, struct error *err);
void agent_free(struct agent *agent);               /* kills the process, if it still runs */
void agent_signal(struct agent *agent, int number); /* with its process group */
bool agent_is_running(const struct agent *agent);

/* Writes to the agent's stdin. BYTES is borrowed until all is written or the agent is freed. */
void agent_write(struct agent *agent, struct span bytes);
/* As agent_write, for a read-only mapping, whose bytes never change. */
void agent_write_file(struct agent *agent, struct span mapped);
void agent_close_input(struct agent *agent);
/* Gives the caller the pipes FROM the agent's stdout and TO its stdin. UNREAD is what has been read
 * from stdout beyond the line that is being handled. False if either pipe is closed. */
bool agent_hand_over(struct agent *agent, int *from, int *to, struct span *unread);

/* The agent's last few lines, from stderr if it has any, joined into one. May be empty. */
const char *agent_last_words(struct agent *agent);
void agent_forget_words(struct agent *agent);

/* How far an ssh got, according to its debugging output. */
enum ssh_progress {
    SSH_UNTOLD,      /* the agent has printed no such output */
    SSH_NOT_GREETED, /* the server has not sent its version */
    SSH_GREETED,
};

enum ssh_progress agent_ssh_progress(const struct agent *agent);
