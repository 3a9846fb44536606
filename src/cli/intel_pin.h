/* Intel MPI's pinning, which its launcher carries out: I_MPI_PIN_* and -binding. */
#pragma once

#include "cli/option.h"

option_setter intel_pin_set_switch, intel_pin_set_domain, intel_pin_set_list, intel_pin_set_binding;

/* Turns them into a binding once all options are known, unless one from as near a source is given.
 */
void intel_pin_settle(struct options *o);
