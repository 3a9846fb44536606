/* The command lines by which an agent starts a daemon. No text of the user's is in them. */
#pragma once

#include "boot/agent/script.h"
#include "boot/agent/slurm.h"
#include "placement/config.h"

enum method {
    METHOD_INLINE, /* as METHOD_LOOK, but the script is in the command, for the login shell */
    METHOD_LOOK,   /* AGENT HOST sh, with a script that runs an installed muster, or else a copy */
    METHOD_COPY, /* the same, when the installed one or a quick copy has turned out to be no good */
    METHOD_DIRECT, /* AGENT HOST PATH WORD..., for where there is no stdin or no sh */
    METHOD_COUNT,
};

struct commands {
    const struct tree_config *config;
    char *agent; /* its path; NULL if it was not found */
    int agent_error;
    struct strv env;
    struct span file; /* this program; empty if it cannot be read */
};

void commands_init(struct commands *c, const struct tree_config *config);
void commands_fini(struct commands *c);

enum method command_first_method(const struct tree_config *config);
/* SCRIPT is for the agent's stdin; with METHOD_INLINE, only if it is asked for. Only srun has
 * several HOSTS, and a STEP. */
bool command_build(const struct commands *c, enum method method, const struct strv *hosts,
                   const struct slurm_step *step, const struct contact *contact, struct strv *argv,
                   struct buf *script, struct error *err);
