/* The command lines by which an agent starts a daemon. No text of the user's is in them. */
#pragma once

#include "boot/agent/script.h"
#include "boot/agent/slurm.h"
#include "placement/config.h"

enum method {
    METHOD_INLINE, /* as METHOD_LOOK, but the script is in the command, for the login shell */
    METHOD_LOOK,   /* AGENT HOST sh, with a script that runs an installed muster, or else a copy */
    METHOD_COPY,   /* as METHOD_LOOK, but it always copies, and tests each directory in full */
    METHOD_DIRECT, /* AGENT HOST PATH WORD..., for where there is no stdin or no sh */
    METHOD_COUNT,
};

struct commands {
    const struct tree_config *config;
    char *agent;      /* the agent's path; NULL if it was not found */
    int agent_error;  /* the errno of that search */
    struct strv env;  /* the agent's environment */
    struct span file; /* this muster's own executable; empty if it cannot be read */
};

void commands_init(struct commands *c, const struct tree_config *config);
void commands_fini(struct commands *c);

enum method command_first_method(const struct tree_config *config);
/* Starts ARGV with the agent and its options. With DEBUGGING, ssh is told to print its progress. */
void command_begin(const struct commands *c, bool debugging, struct strv *argv);
/* Completes ARGV, and writes the SCRIPT for the agent's stdin. With METHOD_INLINE the script is to
 * be sent only if the other host asks for it. Only srun takes several HOSTS, and a STEP. */
bool command_build(const struct commands *c, enum method method, const struct strv *hosts,
                   const struct slurm_step *step, const struct contact *contact, struct strv *argv,
                   struct buf *script, struct error *err);
