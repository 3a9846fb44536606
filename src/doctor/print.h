/* The results of --doctor, and the two ways of showing them. */
#pragma once

#include "base/strv.h"
#include "doctor/findings.h"

struct checkup {
    const struct strv *names;
    struct findings *hosts;
    struct findings network;
    const char *sample; /* which pairs were tried, in words */
};

/* As many as are listed. The text lists a problem that several hosts share once, and JSON lists it
 * for each. */
size_t checkup_problems(const struct checkup *c, bool as_json);
void checkup_text(const struct checkup *c, struct buf *out);
void checkup_json(const struct checkup *c, struct buf *out);
