/* The values of the options that say what happens when things fail. */
#pragma once

#include "cli/option.h"

option_setter set_nodes, set_warn_signal, set_final_statuses;

/* Checks them against each other, and fills in what follows from them. */
bool failures_settle(struct options *o, struct error *err);
