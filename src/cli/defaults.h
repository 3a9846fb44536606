/* The files in which a site and a user set defaults: lines such as "bind-to = core". */
#pragma once

#include "cli/option.h"

/* $MUSTER_SITE_DEFAULTS, or /etc/muster/defaults.conf if that exists. */
bool defaults_read_site(struct options *o, struct error *err);
/* muster/defaults.conf in $XDG_CONFIG_HOME or ~/.config, if it exists. */
bool defaults_read_user(struct options *o, struct error *err);
