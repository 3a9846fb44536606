#include "base/table.h"

#include <string.h>

#include "base/alloc.h"

/* The table uses linear probing. Most keys are numbers, which fit in their slots, so a lookup in a
 * large table costs one cache miss, and an entry no allocation. */
struct table_slot {
    void *value;
    uint32_t hash; /* 0 in a free slot */
    uint32_t key_len;
    union {
        char short_key[sizeof(char *)];
        char *long_key;
    };
};

uint32_t fnv1a(struct span bytes)
{
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < bytes.len; i++)
        hash = (hash ^ (uint8_t)bytes.ptr[i]) * 16777619U;
    return hash;
}

static uint32_t hash_of(struct span key)
{
    uint32_t hash = fnv1a(key);

    return (hash ^ hash >> 16) | 1U << 31;
}

static bool has_long_key(const struct table_slot *s)
{
    return s->key_len > sizeof s->short_key;
}

static struct span key_of(const struct table_slot *s)
{
    return (struct span){has_long_key(s) ? s->long_key : s->short_key, s->key_len};
}

void table_fini(struct table *t, void (*free_value)(void *))
{
    for (size_t i = 0; i < t->size; i++) {
        if (t->slots[i].hash && free_value)
            free_value(t->slots[i].value);
        if (has_long_key(&t->slots[i]))
            free(t->slots[i].long_key);
    }
    free(t->slots);
    *t = (struct table){0};
}

/* KEY's slot, or the free one in which it would be added. */
static struct table_slot *find(const struct table *t, struct span key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct table_slot *s = &t->slots[at & (t->size - 1)];

        if (!s->hash || (s->hash == hash && span_equal(key, key_of(s))))
            return s;
    }
}

static void grow(struct table *t)
{
    struct table old = *t;

    t->size = old.size ? 2 * old.size : 2;
    t->slots = xcalloc(t->size, sizeof *t->slots);
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].hash)
            *find(t, key_of(&old.slots[i]), old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void *table_get(const struct table *t, struct span key)
{
    return t->count ? find(t, key, hash_of(key))->value : NULL;
}

void *table_put(struct table *t, struct span key, void *value)
{
    uint32_t hash = hash_of(key);

    if (4 * (t->count + 1) > 3 * t->size)
        grow(t);

    struct table_slot *s = find(t, key, hash);
    if (!s->hash) {
        *s = (struct table_slot){.hash = hash, .key_len = (uint32_t)key.len};
        if (has_long_key(s))
            s->long_key = span_dup(key);
        else if (key.len)
            memcpy(s->short_key, key.ptr, key.len);
        t->count++;
    }

    void *old = s->value;
    s->value = value;
    return old;
}

/* Frees slot GAP. Each later entry that a search would reach through the gap moves back into it. */
static void close_gap(struct table *t, size_t gap)
{
    size_t mask = t->size - 1;

    for (size_t at = (gap + 1) & mask; t->slots[at].hash; at = (at + 1) & mask) {
        if (((at - t->slots[at].hash) & mask) >= ((at - gap) & mask)) {
            t->slots[gap] = t->slots[at];
            gap = at;
        }
    }
    t->slots[gap] = (struct table_slot){0};
}

void *table_remove(struct table *t, struct span key)
{
    struct table_slot *s = t->count ? find(t, key, hash_of(key)) : NULL;

    if (!s || !s->hash)
        return NULL;

    void *value = s->value;
    if (has_long_key(s))
        free(s->long_key);
    close_gap(t, (size_t)(s - t->slots));
    t->count--;
    return value;
}
