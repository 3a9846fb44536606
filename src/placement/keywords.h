/* Parsers for the small parts of option values and host file lines: keywords, which match in any
 * letter case, and ranges of numbers. */
#pragma once

#include "base/span.h"

/* Whether WORD is one of the space-separated NAMES. */
bool keyword_among(struct span word, const char *names);
/* Removes PREFIX from the front of REST, if it is there. */
bool keyword_skip(struct span *rest, const char *prefix);

struct number_range {
    uint32_t first, last;
};

/* Parses one number, such as "7", or two around SEPARATOR, such as "3-7". Returns false if the
 * range descends or a number is greater than MOST. */
bool number_range_parse(struct span text, char separator, uint32_t most, struct number_range *out);
