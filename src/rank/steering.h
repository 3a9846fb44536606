/* Tells a program's libraries which networks to use, unless the user or the site has. */
#pragma once

#include "job/host_info.h"

/* CHOSEN comes from networks_choose. PROGRAM may be NULL. With no interface chosen this does
 * nothing; otherwise it blocks. */
void steering_apply(const struct interfaces *chosen, const char *program, const char *directory,
                    struct strv *env);
