#include "base/span.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

char *span_dup(struct span s)
{
    char *text = xrealloc(NULL, s.len + 1);

    if (s.len)
        memcpy(text, s.ptr, s.len);
    text[s.len] = '\0';
    return text;
}

bool span_equal(struct span a, struct span b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

bool span_is(struct span s, const char *text)
{
    return span_equal(s, span_of(text));
}

bool span_is_nocase(struct span s, const char *text)
{
    return s.len == strlen(text) && (s.len == 0 || strncasecmp(s.ptr, text, s.len) == 0);
}

bool span_has(struct span s, char c)
{
    return s.len && memchr(s.ptr, c, s.len);
}

bool span_has_text(struct span s, const char *text)
{
    return s.len && memmem(s.ptr, s.len, text, strlen(text));
}

bool span_among(struct span s, const char *names)
{
    for (const char *at = names; *at; at += *at == ' ') {
        size_t same = 0;

        while (same < s.len && *at == s.ptr[same] && *at && *at != ' ' && *at != '*')
            same++, at++;
        if (*at == '*' || (same == s.len && (!*at || *at == ' ')))
            return true;
        while (*at && *at != ' ') /* words are too short for strchr to pay */
            at++;
    }
    return false;
}

static bool is_space(char c)
{
    return isspace((unsigned char)c);
}

struct span span_trim(struct span s)
{
    while (s.len && is_space(s.ptr[0]))
        span_take(&s, 1);
    while (s.len && is_space(s.ptr[s.len - 1]))
        s.len--;
    return s;
}

struct span span_take(struct span *rest, size_t count)
{
    struct span head = {rest->ptr, MIN(count, rest->len)};

    if (head.len) {
        rest->ptr += head.len;
        rest->len -= head.len;
    }
    return head;
}

struct span span_cut(struct span *rest, char separator)
{
    const char *end = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;
    struct span head = span_take(rest, end ? (size_t)(end - rest->ptr) : rest->len);

    span_take(rest, 1);
    return head;
}

struct span span_word(struct span *rest)
{
    size_t length = 0;

    *rest = span_trim(*rest);
    while (length < rest->len && !is_space(rest->ptr[length]))
        length++;
    return span_take(rest, length);
}

bool span_skip(struct span *rest, const char *prefix)
{
    struct span after = *rest;

    if (!span_is(span_take(&after, strlen(prefix)), prefix))
        return false;
    *rest = after;
    return true;
}

bool span_number(struct span s, uint64_t max, uint64_t *value)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < s.len; i++) {
        unsigned digit = (unsigned)(s.ptr[i] - '0');

        if (digit > 9 || digit > max || sum > (max - digit) / 10)
            return false;
        sum = sum * 10 + digit;
    }
    if (s.len)
        *value = sum;
    return s.len > 0;
}

bool span_u32(struct span s, uint32_t max, uint32_t *value)
{
    uint64_t wide;

    if (!span_number(s, max, &wide))
        return false;
    *value = (uint32_t)wide;
    return true;
}
