#include "placement/keywords.h"

#include <string.h>
#include <strings.h>

bool keyword_among(struct span word, const char *names)
{
    for (struct span rest = span_of(names), name; (name = span_word(&rest)).len;)
        if (name.len == word.len && strncasecmp(name.ptr, word.ptr, name.len) == 0)
            return true;
    return false;
}

bool keyword_skip(struct span *rest, const char *prefix)
{
    struct span after = *rest;
    bool matches = span_is_nocase(span_take(&after, strlen(prefix)), prefix);

    if (matches)
        *rest = after;
    return matches;
}

bool number_range_parse(struct span text, char separator, uint32_t most, struct number_range *out)
{
    bool single = !span_has(text, separator);
    struct span first = span_cut(&text, separator);

    return span_u32(first, most, &out->first) &&
           span_u32(single ? first : text, most, &out->last) && out->first <= out->last;
}
