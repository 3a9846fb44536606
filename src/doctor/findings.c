#include "doctor/findings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void findings_fini(struct findings *f)
{
    for (size_t i = 0; i < f->count; i++) {
        free(f->v[i].check);
        free(f->v[i].value);
        free(f->v[i].remedy);
    }
    free(f->v);
    *f = (struct findings){0};
}

void findings_add(struct findings *f, const char *check, const char *remedy, const char *format,
                  ...)
{
    char value[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    *PUSH(f->v, f->count) = (struct finding){.check = xstrdup(check),
                                             .value = xstrdup(value),
                                             .remedy = remedy ? xstrdup(remedy) : NULL};
}

void findings_check_clock(struct findings *f, uint64_t asked_ms, uint64_t answered_ms)
{
    enum { CLOCK_SKEW_MS = 5000 };
    int64_t ahead = (int64_t)(f->clock_ms - answered_ms),
            behind = (int64_t)(asked_ms - f->clock_ms);

    if (MAX(ahead, behind) > CLOCK_SKEW_MS)
        findings_add(f, "clock", "set it by NTP; certificates and file times depend on it",
                     "%" PRId64 " s %s the launcher's", MAX(ahead, behind) / 1000,
                     ahead > behind ? "ahead of" : "behind");
    else
        findings_add(f, "clock", NULL, "within %d s of the launcher's", CLOCK_SKEW_MS / 1000);
}

void findings_encode(const struct findings *f, struct buf *out)
{
    buf_u32(out, (uint32_t)f->count);
    for (size_t i = 0; i < f->count; i++) {
        buf_text(out, f->v[i].check);
        buf_text(out, f->v[i].value);
        buf_text(out, f->v[i].remedy);
    }
    buf_u64(out, f->clock_ms);
    buf_u16(out, f->probe_port);
}

void findings_decode(struct findings *f, struct reader *r)
{
    for (uint32_t left = reader_count(r, 12); left; left--) {
        struct finding *each = PUSH(f->v, f->count);

        each->check = reader_text(r);
        each->value = reader_text(r);
        each->remedy = reader_optional(r);
    }
    f->clock_ms = reader_u64(r);
    f->probe_port = reader_u16(r);
}
