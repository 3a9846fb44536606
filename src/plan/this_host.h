/* Which names mean the host that the launcher runs on. */
#pragma once

#include <stdbool.h>

const char *plan_own_name(void);

/* Whether NAME is localhost, this host's own name, one of its addresses, or a name that
 * this_host_look_up has found to be this host's. It never blocks. */
bool this_host_is(const char *name);

/* On a host called n1, the name n1.example.org may be this host or another; and so may n1 on a
 * host called n1.example.org. This asks the resolver about such a NAME, and about no other. Blocks.
 */
void this_host_look_up(const char *name);
