#include "pool/task_numbers.h"

enum { STEP = 1000000 };

static int by_value(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

    return x < y ? -1 : x > y;
}

void task_numbers_init(struct task_numbers *n, const struct successes *s, bool file_is_known)
{
    *n = (struct task_numbers){0};
    for (size_t i = 0, first = 0; i < s->count; i++) {
        if (s->v[i].id != s->v[first].id)
            first = i;
        if (!s->v[i].failed && (!file_is_known || s->v[first].in_file))
            *PUSH(n->taken, n->count) = s->v[i].number;
    }
    if (n->count)
        qsort(n->taken, n->count, sizeof *n->taken, by_value);
}

void task_numbers_fini(struct task_numbers *n)
{
    free(n->taken);
    table_fini(&n->given, NULL);
}

static bool is_taken(const struct task_numbers *n, uint32_t number)
{
    return n->count && (bsearch(&number, n->taken, n->count, sizeof number, by_value) ||
                        table_get(&n->given, BYTES_OF(number)));
}

uint32_t task_numbers_give(struct task_numbers *n, uint32_t line)
{
    uint32_t number = line;

    while (is_taken(n, number))
        number += STEP;
    if (number != line)
        table_put(&n->given, BYTES_OF(number), n);
    return number;
}
