/* --status: a launcher answers its own user on an abstract socket, which leaves no file behind. */
#pragma once

#include "launcher/run.h"

struct status_desk {
    struct watch listener;
    struct run *const *run; /* where the current attempt is kept */
    size_t askers;
};

void status_desk_open(struct status_desk *desk, struct loop *loop, struct run *const *run);

/* The asking side. PID is NULL for the only job. Returns the exit status. */
int status_ask(const char *pid, bool json, bool stacks);
