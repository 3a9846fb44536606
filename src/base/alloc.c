#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/status.h"

static void *checked(void *memory)
{
    if (memory)
        return memory;
    fputs("muster: out of memory (the limit is `ulimit -v`, or the host's own)\n", stderr);
    _exit(STATUS_MUSTER);
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t size)
{
    return checked(realloc(old, size ? size : 1));
}

void *xgrow(void *array, size_t count, size_t size)
{
    size_t least = size <= sizeof(void *) ? 4 : 1; /* many arrays only ever have one element */

    if (count == 0 || (count >= least && (count & (count - 1)) == 0))
        array = xrealloc(array, MAX(2 * count, least) * size);
    memset((char *)array + count * size, 0, size);
    return array;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

void xreplace(char **field, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;

    free(*field);
    *field = copy;
}

char *xformat(const char *format, ...)
{
    char start[256]; /* most texts fit, and are formatted only once */
    va_list args;

    va_start(args, format);
    int length = vsnprintf(start, sizeof start, format, args);
    va_end(args);

    size_t size = (size_t)length + 1;
    char *text = checked(length < 0 ? NULL : malloc(size));
    if (size <= sizeof start)
        return memcpy(text, start, size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}
