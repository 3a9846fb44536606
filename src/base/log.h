/* muster's own words, other than errors. They go to stderr, unless the role has a better way. */
#pragma once

#include "base/buf.h"

enum log_level {
    LOG_TRACE,  /* a step of the timeline that -v shows */
    LOG_NOTICE, /* always shown */
};

typedef void log_sink(void *ctx, enum log_level level, const char *text);

void log_to(log_sink *sink, void *ctx); /* NULL is stderr */
void log_set_verbose(bool verbose);     /* and starts the timeline */
bool log_is_verbose(void);

void trace(const char *format, ...) PRINTF(1);
void notice(const char *format, ...) PRINTF(1);

/* Adds "muster: LABELTEXT\n", with TEXT made safe for a terminal. */
void log_line(struct buf *out, const char *label, const char *text);

/* The same, with the time and the HOST, if any, before a step of the timeline. */
void log_format(struct buf *out, enum log_level level, const char *host, const char *text);
