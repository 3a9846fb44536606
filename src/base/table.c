#include "base/table.h"

#include <string.h>

#include "base/alloc.h"

struct table_entry {
    struct table_entry *next;
    void *value;
    uint32_t hash, key_len;
    char key[];
};

uint32_t fnv1a(struct span bytes)
{
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < bytes.len; i++)
        hash = (hash ^ (uint8_t)bytes.ptr[i]) * 16777619U;
    return hash;
}

void table_fini(struct table *t, void (*free_value)(void *))
{
    for (size_t i = 0; i < t->size; i++) {
        for (struct table_entry *e = t->buckets[i], *next; e; e = next) {
            next = e->next;
            if (free_value)
                free_value(e->value);
            free(e);
        }
    }
    free(t->buckets);
    *t = (struct table){0};
}

static struct table_entry **bucket(const struct table *t, uint32_t hash)
{
    return &t->buckets[(hash ^ hash >> 16) & (t->size - 1)];
}

/* The pointer that leads to KEY's entry, or the NULL at which it would be added. */
static struct table_entry **find(const struct table *t, struct span key, uint32_t hash)
{
    struct table_entry **at = bucket(t, hash);

    while (*at &&
           !((*at)->hash == hash && span_equal(key, (struct span){(*at)->key, (*at)->key_len})))
        at = &(*at)->next;
    return at;
}

static void grow(struct table *t)
{
    struct table old = *t;

    t->size = old.size ? 2 * old.size : 4;
    t->buckets = xcalloc(t->size, sizeof(struct table_entry *));
    for (size_t i = 0; i < old.size; i++) {
        for (struct table_entry *e = old.buckets[i], *next; e; e = next) {
            next = e->next;
            e->next = *bucket(t, e->hash);
            *bucket(t, e->hash) = e;
        }
    }
    free(old.buckets);
}

void *table_get(const struct table *t, struct span key)
{
    struct table_entry *e = t->count ? *find(t, key, fnv1a(key)) : NULL;

    return e ? e->value : NULL;
}

void *table_put(struct table *t, struct span key, void *value)
{
    uint32_t hash = fnv1a(key);

    if (t->count == t->size)
        grow(t);

    struct table_entry **at = find(t, key, hash);
    if (!*at) {
        *at = xrealloc(NULL, sizeof **at + key.len);
        **at = (struct table_entry){.hash = hash, .key_len = (uint32_t)key.len};
        if (key.len)
            memcpy((*at)->key, key.ptr, key.len);
        t->count++;
    }
    void *old = (*at)->value;
    (*at)->value = value;
    return old;
}

void *table_remove(struct table *t, struct span key)
{
    struct table_entry **at = t->count ? find(t, key, fnv1a(key)) : NULL;

    if (!at || !*at)
        return NULL;

    struct table_entry *e = *at;
    void *value = e->value;
    *at = e->next;
    t->count--;
    free(e);
    return value;
}
