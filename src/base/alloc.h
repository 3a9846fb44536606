/* Allocation that cannot fail: running out of memory ends the process, here and nowhere else. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* A zeroed object of this type. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Adds a zeroed element to a heap array and yields its address. The count implies the capacity,
 * so the array must have been grown by PUSH alone, from NULL. */
#define PUSH(array, count)                                                                         \
    ((array) = xgrow((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
void *xgrow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
/* Replaces the string *FIELD with a copy of TEXT, and frees the old one. Either string may be
 * NULL. */
void xreplace(char **field, const char *text);
char *xformat(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
