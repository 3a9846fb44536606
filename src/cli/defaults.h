/* Reads the files in which a site and a user set defaults, with lines such as "bind-to = core". */
#pragma once

#include "cli/option.h"

/* Reads the file that $MUSTER_SITE_DEFAULTS names, or else /etc/muster/defaults.conf if it
 * exists. */
bool defaults_read_site(struct options *o, struct error *err);
/* Reads muster/defaults.conf in $XDG_CONFIG_HOME or ~/.config, if it exists. */
bool defaults_read_user(struct options *o, struct error *err);
