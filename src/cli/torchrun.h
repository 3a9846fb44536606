/* torchrun's command line and PET_* variables, as muster's options. */
#pragma once

#include "cli/settings.h"

/* Parses ARGV and ENV into O, as options_parse does for muster's own syntax. NAME is argv[0]. */
bool torchrun_parse(struct options *o, const char *name, char *const *argv, const struct strv *env,
                    struct error *err);
