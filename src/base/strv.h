/* A list of owned strings, NULL-terminated once it has any: an argv or an environment. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

struct strv {
    char **v;
    size_t count;
};

struct strv strv_view(char **texts); /* borrowed: only to be read */
void strv_fini(struct strv *s);
void strv_add(struct strv *s, const char *text);
void strv_add_take(struct strv *s, char *text);
void strv_add_all(struct strv *s, char *const *texts); /* TEXTS may be NULL */
/* Splits at white space, except inside single or double quotes. Nothing is expanded. */
void strv_add_words(struct strv *s, struct span text);
void strv_join(const struct strv *s, const char *separator, struct buf *out);

/* A copy that takes the place of whatever ROOM held. */
char **strv_pack(const struct strv *s, struct buf *room);

void strv_encode(const struct strv *s, struct buf *out);
void strv_decode(struct strv *s, struct reader *r);

/* As an environment, of NAME=VALUE entries. */
struct span env_name(const char *entry);
const char *env_get(const struct strv *env, const char *name); /* NULL if unset */
size_t env_find(const struct strv *env, const char *name);     /* the index of one that is set */
void env_put(struct strv *env, const char *entry);
void env_put_take(struct strv *env, char *entry);
void env_put_all(struct strv *env, const struct strv *entries);
void env_set(struct strv *env, const char *name, const char *value);
void env_default(struct strv *env, const char *name, const char *value); /* unless it is set */
