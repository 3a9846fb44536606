/* muster's own exit statuses. */
#pragma once

enum {
    STATUS_DESERTED = 1,
    STATUS_TIMEOUT = 124,
    STATUS_MUSTER = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128, /* plus the signal's number */
};
