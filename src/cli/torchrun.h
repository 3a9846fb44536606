/* torchrun's command line and PET_* variables, as muster's options. */
#pragma once

#include "cli/settings.h"

/* As options_parse_as. NAME is what muster was called by. */
bool torchrun_parse(struct options *o, const char *name, char *const *argv, const struct strv *env,
                    struct error *err);
