/* Where torchrun's --redirects, --tee and --local-ranks-filter send a rank's output. */
#pragma once

#include "cli/settings.h"

enum log_stream { LOG_STDOUT = 1, LOG_STDERR = 2 }; /* as those options number them */

struct log_route {
    bool to_file, to_console;
    bool tagged; /* on the console */
};

bool torchrun_check_logs(struct options *o, struct error *err);
struct log_route torchrun_route(const struct torchrun *t, uint32_t local_rank,
                                enum log_stream stream);
