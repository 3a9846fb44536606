#include "base/env.h"

#include <string.h>

#include "base/table.h"

struct span env_name(const char *entry)
{
    return (struct span){entry, (size_t)(strchrnul(entry, '=') - entry)};
}

static char **find(const struct strv *env, struct span name)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *entry = env->v[i];
        size_t same = 0;

        while (same < name.len && entry[same] == name.ptr[same])
            same++;
        if (same == name.len && entry[same] == '=')
            return &env->v[i];
    }
    return NULL;
}

const char *env_get(const struct strv *env, const char *name)
{
    char **entry = find(env, span_of(name));

    return entry ? *entry + strlen(name) + 1 : NULL;
}

static void remove_all(struct strv *env, struct span name)
{
    for (char **entry; (entry = find(env, name));) {
        free(*entry);
        *entry = env->v[--env->count];
        env->v[env->count] = NULL;
    }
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
    enum { FEW = 4 }; /* so few are quicker to look for than to index */
    struct table replaced = {0};
    struct strv merged = {0};

    if (entries->count <= FEW) {
        for (size_t i = 0; i < entries->count; i++) {
            remove_all(env, env_name(entries->v[i]));
            strv_add(env, entries->v[i]);
        }
        return;
    }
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

static char *new_entry(const char *name, const char *value)
{
    char *entry = xrealloc(NULL, strlen(name) + strlen(value) + 2);

    stpcpy(stpcpy(stpcpy(entry, name), "="), value);
    return entry;
}

void env_set(struct strv *env, const char *name, const char *value)
{
    env_put_take(env, new_entry(name, value));
}

void env_default(struct strv *env, const char *name, const char *value)
{
    if (!env_get(env, name))
        strv_add_take(env, new_entry(name, value));
}

void env_unset(struct strv *env, const char *name)
{
    remove_all(env, span_of(name));
}
