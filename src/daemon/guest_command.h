/* Gives the command of --exec its surroundings: variables, working directory, CPUs and limits. */
#pragma once

#include "daemon/state.h"

struct guest_command {
    const struct rank *rank; /* a running one */
    bool is_for_host;        /* the command gets the job's surroundings, and not RANK's own */
    bool on_terminal;        /* descriptor 0 is a terminal, which is to control the command */
    char *term;              /* the visitor's TERM, or NULL */
    struct strv argv;
};

/* Becomes the command, in a new process. A failure is printed, and gives a shell's exit status. */
_Noreturn void guest_command_exec(const struct guest_command *command);
