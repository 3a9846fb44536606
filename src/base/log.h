/* muster's own messages, other than errors. They go to stderr unless the process installs a sink,
 * as a daemon does to forward them to the launcher. */
#pragma once

#include "base/buf.h"

enum log_level {
    LOG_TRACE,  /* a step of the timeline that -v shows */
    LOG_NOTICE, /* always shown */
};

typedef void log_sink(void *ctx, enum log_level level, const char *text);

void log_to(log_sink *sink, void *ctx); /* a NULL SINK restores stderr */
void log_set_verbose(bool verbose);     /* also restarts the timeline's clock */
bool log_is_verbose(void);

void trace(const char *format, ...) PRINTF(1);
void notice(const char *format, ...) PRINTF(1);

/* Adds "muster: LABELTEXT\n", with TEXT made safe for a terminal. */
void log_line(struct buf *out, const char *label, const char *text);

/* As log_line. A LOG_TRACE line is labelled with the elapsed time, and with HOST unless that is
 * NULL. */
void log_format(struct buf *out, enum log_level level, const char *host, const char *text);
