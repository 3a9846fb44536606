/* Telling the launcher how a rank ended, and for a failure all that is known of why. */
#pragma once

#include "daemon/state.h"

#define ERROR_FILE_VARIABLE "TORCHELASTIC_ERROR_FILE"

/* An entry that sets that variable to a file of the rank's own, for PyTorch to write an exception
 * to. The caller frees it. NULL if the world has no directory for such files. */
char *rank_error_file_entry(const struct rank *r);

/* R has been reaped, and its exit filled in. */
void rank_exit_send(struct rank *r);
