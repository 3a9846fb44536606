/* Call frame information: the rules in .eh_frame that lead from a function to its caller. The
 * section survives stripping, since C++ exceptions need it. */
#pragma once

#include "stack/image.h"
#include "stack/registers.h"

/* As the base of a rule: the canonical frame address, which is the caller's stack pointer. */
enum { REGISTER_CFA = REGISTER_COUNT };

enum rule_kind {
    RULE_UNCHANGED,
    RULE_UNDEFINED, /* for the return address, this marks a thread's outermost frame */
    RULE_UNSUPPORTED,
    RULE_SUM,    /* the value is register BASE plus OFFSET */
    RULE_STORED, /* the value is in memory at that sum */
};

struct rule {
    uint8_t kind, base;
    int32_t offset;
};

/* How to find the caller's registers, at one address of a function. */
struct cfi_row {
    struct rule rules[REGISTER_COUNT + 1]; /* by register, REGISTER_CFA included */
    bool is_signal_frame;                  /* the "caller" was interrupted, and made no call */
};

bool cfi_find(const struct image *image, uint64_t address, struct cfi_row *out); /* it blocks */
