#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static struct {
    log_sink *sink;
    void *ctx;
    bool verbose;
} logger;

void log_to(log_sink *sink, void *ctx)
{
    logger.sink = sink;
    logger.ctx = ctx;
}

void log_set_verbose(bool verbose)
{
    logger.verbose = verbose;
}

void log_line(struct buf *out, const char *label, const char *text)
{
    buf_printf(out, "muster: %s", label);
    text_printable(out, span_of(text));
    buf_u8(out, '\n');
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
    log_line(&line, "", text);
    fputs(buf_string(&line), stderr);
    buf_fini(&line);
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
