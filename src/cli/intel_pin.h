/* Implements Intel MPI's pinning settings, I_MPI_PIN_* and -binding, which are the launcher's job
 * to carry out. */
#pragma once

#include "cli/option.h"

option_setter intel_pin_set_switch, intel_pin_set_domain, intel_pin_set_list, intel_pin_set_binding;

/* Turns the pinning settings into a binding, once all options are known. An option such as
 * --bind-to overrides them if its source has the same or a higher precedence. */
void intel_pin_settle(struct options *o);
