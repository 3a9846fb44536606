/* What --doctor learns of one host. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

struct findings {
    struct finding {
        char *check, *value;
        char *remedy; /* NULL if all is well */
    } * v;
    size_t count;
    uint64_t clock_ms;   /* since 1970 */
    uint16_t probe_port; /* where other hosts test their connection to this one */
};

void findings_fini(struct findings *f);
void findings_add(struct findings *f, const char *check, const char *remedy, const char *format,
                  ...) PRINTF(4);
/* The host read its clock between these two readings of the launcher's. */
void findings_check_clock(struct findings *f, uint64_t asked_ms, uint64_t answered_ms);
void findings_encode(const struct findings *f, struct buf *out);
void findings_decode(struct findings *f, struct reader *r);
