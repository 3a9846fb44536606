/* A list of owned strings, NULL-terminated once it has any: an argv or an environment. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

struct strv {
    char **v;
    size_t count;
};

struct strv strv_view(char **texts); /* borrows TEXTS; do not change or free the result */
void strv_fini(struct strv *s);
void strv_add(struct strv *s, const char *text);
void strv_add_take(struct strv *s, char *text);
void strv_add_all(struct strv *s, char *const *texts); /* TEXTS may be NULL */
/* Splits at white space, except inside single or double quotes. Nothing is expanded. */
void strv_add_words(struct strv *s, struct span text);
void strv_join(const struct strv *s, const char *separator, struct buf *out);

/* Copies the pointers and the strings into ROOM, replacing its contents, and returns the copy as a
 * NULL-terminated array. */
char **strv_pack(const struct strv *s, struct buf *room);

void strv_encode(const struct strv *s, struct buf *out);
void strv_decode(struct strv *s, struct reader *r);
