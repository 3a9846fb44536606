/* Parses and checks the options that say what happens when ranks or hosts fail. */
#pragma once

#include "cli/option.h"

option_setter failures_set_nodes, failures_set_warn_signal, failures_set_final_statuses;

/* Checks those options against each other, and fills in the settings that they imply. */
bool failures_settle(struct options *o, struct error *err);
bool failures_set_progress(struct options *o, char *const *values, struct error *err);
