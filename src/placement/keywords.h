/* What the values of options and the lines of host files are made of: keywords, which may be in
 * any letter case, and ranges of numbers. */
#pragma once

#include "base/span.h"

/* Whether WORD is one of the space-separated NAMES. */
bool keyword_among(struct span word, const char *names);
/* Removes PREFIX from the front of REST, if it is there. */
bool keyword_skip(struct span *rest, const char *prefix);

struct number_range {
    uint32_t first, last;
};

/* "7", or "3-7" with that SEPARATOR. False unless it ascends, and ends by MOST. */
bool number_range_parse(struct span text, char separator, uint32_t most, struct number_range *out);
