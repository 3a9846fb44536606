#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

static struct {
    log_sink *sink;
    void *ctx;
    bool verbose;
    uint64_t began_us; /* the time that trace lines count from */
} logger;

void log_to(log_sink *sink, void *ctx)
{
    logger.sink = sink;
    logger.ctx = ctx;
}

void log_set_verbose(bool verbose)
{
    logger.verbose = verbose;
    logger.began_us = clock_us();
}

void log_line(struct buf *out, const char *label, const char *text)
{
    buf_printf(out, "muster: %s", label);
    text_printable(out, span_of(text));
    buf_u8(out, '\n');
}

void log_format(struct buf *out, enum log_level level, const char *host, const char *text)
{
    char *label = xformat("%8.3f %s%s", (double)(clock_us() - logger.began_us) / 1e6,
                          host ? host : "", host ? ": " : "");

    log_line(out, level == LOG_TRACE ? label : "", text);
    free(label);
}

static void __attribute__((format(printf, 2, 0)))
emit(enum log_level level, const char *format, va_list args)
{
    char text[2048];
    struct buf line = {0};

    vsnprintf(text, sizeof text, format, args);
    if (logger.sink) {
        logger.sink(logger.ctx, level, text);
        return;
    }
    log_format(&line, level, NULL, text);
    fputs(buf_string(&line), stderr);
    buf_fini(&line);
}

bool log_is_verbose(void)
{
    return logger.verbose;
}

void trace(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (logger.verbose)
        emit(LOG_TRACE, format, args);
    va_end(args);
}

void notice(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit(LOG_NOTICE, format, args);
    va_end(args);
}
