/* Telling the launcher how a rank ended, and for a failure all that is known of why. */
#pragma once

#include "daemon/state.h"

#define ERROR_FILE_VARIABLE "TORCHELASTIC_ERROR_FILE"

/* Sets that variable to a file of the rank's own, for PyTorch to write an exception to. */
void rank_name_error_file(const struct rank *r, struct strv *env);

/* R has been reaped, and its exit filled in. */
void rank_exit_send(struct rank *r);
