/* The values of the options that say what happens when things fail. */
#pragma once

#include "cli/option.h"

option_setter failures_set_nodes, failures_set_warn_signal, failures_set_final_statuses;

/* Checks them against each other, and fills in what follows from them. */
bool failures_settle(struct options *o, struct error *err);
