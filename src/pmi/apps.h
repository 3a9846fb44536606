/* Describes a world's programs in the form that Open MPI expects. */
#pragma once

#include "placement/world.h"

/* Appends each program's number of ranks to SIZES, and its first rank to FIRSTS, separated by
 * spaces. */
void pmi_describe_apps(const struct apps *apps, struct buf *sizes, struct buf *firsts);
