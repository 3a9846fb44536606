/* Decides which names mean the host that the launcher runs on. */
#pragma once

#include <stdbool.h>

/* This host's name, or "localhost" if the name is not safe to use in a command. */
const char *plan_own_name(void);

/* Whether NAME is localhost, this host's own name, one of its addresses, or a name that
 * this_host_look_up has found to be this host's. It never blocks. */
bool this_host_is(const char *name);

/* On a host called n1, the name n1.example.org may be this host or another; and so may n1 on a host
 * called n1.example.org. Asks the resolver about such an ambiguous NAME, and remembers the answer
 * for this_host_is. Other names are not looked up. Blocks. */
void this_host_look_up(const char *name);
