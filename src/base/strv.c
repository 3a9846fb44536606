#include "base/strv.h"

#include <ctype.h>
#include <string.h>

#include "base/table.h"

struct strv strv_view(char **texts)
{
    struct strv view = {texts, 0};

    while (texts[view.count])
        view.count++;
    return view;
}

void strv_fini(struct strv *s)
{
    for (size_t i = 0; i < s->count; i++)
        free(s->v[i]);
    free(s->v);
    *s = (struct strv){0};
}

void strv_add_take(struct strv *s, char *text)
{
    if (!s->v)
        s->v = xgrow(NULL, 0, sizeof *s->v);
    s->v[s->count++] = text;
    s->v = xgrow(s->v, s->count, sizeof *s->v);
}

void strv_add(struct strv *s, const char *text)
{
    strv_add_take(s, xstrdup(text));
}

void strv_add_all(struct strv *s, char *const *texts)
{
    for (; texts && *texts; texts++)
        strv_add(s, *texts);
}

void strv_add_words(struct strv *s, struct span text)
{
    struct buf word = {0};

    while ((text = span_trim(text)).len) {
        while (text.len && !isspace((unsigned char)text.ptr[0])) {
            struct span next = span_take(&text, 1);
            char c = next.ptr[0];

            buf_add(&word, c == '"' || c == '\'' ? span_cut(&text, c) : next);
        }
        strv_add(s, buf_string(&word));
        buf_clear(&word);
    }
    buf_fini(&word);
}

void strv_join(const struct strv *s, const char *separator, struct buf *out)
{
    for (size_t i = 0; i < s->count; i++)
        buf_printf(out, "%s%s", i ? separator : "", s->v[i]);
}

char **strv_pack(const struct strv *s, struct buf *room)
{
    size_t size = (s->count + 1) * sizeof(char *);

    for (size_t i = 0; i < s->count; i++)
        size += strlen(s->v[i]) + 1;
    buf_clear(room);

    char **copy = (char **)buf_reserve(room, size), *text = (char *)(copy + s->count + 1);
    for (size_t i = 0; i < s->count; i++)
        text = stpcpy(copy[i] = text, s->v[i]) + 1;
    copy[s->count] = NULL;
    return copy;
}

void strv_encode(const struct strv *s, struct buf *out)
{
    buf_u32(out, (uint32_t)s->count);
    for (size_t i = 0; i < s->count; i++)
        buf_text(out, s->v[i]);
}

void strv_decode(struct strv *s, struct reader *r)
{
    for (uint32_t left = reader_count(r, 4); left; left--)
        strv_add_take(s, reader_text(r));
}

struct span env_name(const char *entry)
{
    return (struct span){entry, (size_t)(strchrnul(entry, '=') - entry)};
}

static char **find(const struct strv *env, struct span name)
{
    for (size_t i = 0; i < env->count; i++)
        if (strncmp(env->v[i], name.ptr, name.len) == 0 && env->v[i][name.len] == '=')
            return &env->v[i];
    return NULL;
}

const char *env_get(const struct strv *env, const char *name)
{
    char **entry = find(env, span_of(name));

    return entry ? *entry + strlen(name) + 1 : NULL;
}

void env_put_take(struct strv *env, char *entry)
{
    char **old = find(env, env_name(entry));

    if (old) {
        free(*old);
        *old = entry;
    } else {
        strv_add_take(env, entry);
    }
}

void env_put(struct strv *env, const char *entry)
{
    env_put_take(env, xstrdup(entry));
}

void env_put_all(struct strv *env, const struct strv *entries)
{
    struct table replaced = {0};
    struct strv merged = {0};

    if (entries->count == 0)
        return;
    for (size_t i = 0; i < entries->count; i++)
        table_put(&replaced, env_name(entries->v[i]), entries->v[i]);
    for (size_t i = 0; i < env->count; i++)
        if (!table_get(&replaced, env_name(env->v[i])))
            strv_add(&merged, env->v[i]);
    for (size_t i = 0; i < entries->count; i++)
        if (table_get(&replaced, env_name(entries->v[i])) == entries->v[i])
            strv_add(&merged, entries->v[i]);
    table_fini(&replaced, NULL);
    strv_fini(env);
    *env = merged;
}

void env_set(struct strv *env, const char *name, const char *value)
{
    env_put_take(env, xformat("%s=%s", name, value));
}

void env_default(struct strv *env, const char *name, const char *value)
{
    if (!env_get(env, name))
        strv_add_take(env, xformat("%s=%s", name, value));
}

size_t env_find(const struct strv *env, const char *name)
{
    return (size_t)(find(env, span_of(name)) - env->v);
}
