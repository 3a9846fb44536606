/* Parses Open MPI 5's options that take a list of directives, as in --output tag,timestamp. */
#pragma once

#include "cli/option.h"

option_setter openmpi5_set_output, openmpi5_set_display, openmpi5_set_runtime_options;
