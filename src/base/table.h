/* A hash table from bytes to pointers. It copies keys and borrows values. A zeroed table is
 * empty. */
#pragma once

#include "base/span.h"

struct table {
    struct table_slot *slots;
    size_t size, count;
};

void table_fini(struct table *t, void (*free_value)(void *)); /* FREE_VALUE may be NULL */
void *table_get(const struct table *t, struct span key);
void *table_put(struct table *t, struct span key, void *value); /* returns the old value */
void *table_remove(struct table *t, struct span key);

uint32_t fnv1a(struct span bytes);
