/* A span is a borrowed run of bytes. These functions compare spans and split them into words and
 * numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    const char *ptr;
    size_t len;
};

#define SPAN(literal) ((struct span){(literal), sizeof(literal) - 1})
#define NO_BYTES SPAN("")
#define BYTES_OF(object) ((struct span){(const char *)&(object), sizeof(object)})
/* The arguments for "%.*s". */
#define SPAN_ARG(s) (int)(s).len, (s).ptr

struct span span_of(const char *text);
char *span_dup(struct span s); /* as a string that the caller frees */

bool span_equal(struct span a, struct span b);
bool span_is(struct span s, const char *text);
bool span_is_nocase(struct span s, const char *text);
bool span_has(struct span s, char c);
bool span_has_text(struct span s, const char *text);
/* Whether S is one of the space-separated NAMES; a name that ends in '*' is a prefix. */
bool span_among(struct span s, const char *names);

struct span span_trim(struct span s);
/* These remove what they return, or match, from the front of REST. */
struct span span_take(struct span *rest, size_t count);
struct span span_cut(struct span *rest, char separator); /* drops the separator too */
struct span span_word(struct span *rest);                /* empty when none is left */
bool span_skip(struct span *rest, const char *prefix);

/* Parses decimal digits, with no sign or white space. Returns false if the number exceeds MAX. */
bool span_number(struct span s, uint64_t max, uint64_t *value);
bool span_u32(struct span s, uint32_t max, uint32_t *value);
