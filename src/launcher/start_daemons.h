/* Gets a daemon on every host of a run: by a fork, an agent, a call, or from the lobby. */
#pragma once

#include "launcher/run.h"

void launch_begin(struct run *run);
void launch_adopt_joiners(struct run *run); /* once the lobby is full */
void launch_forget_guards(struct run *run); /* stops waiting for those on this host */
