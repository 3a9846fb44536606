#include "cli/suggest.h"

#include <ctype.h>

struct letters {
    char v[OPTION_NAME_MAX];
    size_t count;
};

static struct letters letters_of(struct span name)
{
    struct letters letters = {0};

    for (size_t i = 0; i < name.len && letters.count < sizeof letters.v; i++)
        if (name.ptr[i] != '-' && name.ptr[i] != '_')
            letters.v[letters.count++] = (char)tolower((unsigned char)name.ptr[i]);
    return letters;
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static int edit_distance(const struct letters *a, const struct letters *b)
{
    int d[OPTION_NAME_MAX + 1][OPTION_NAME_MAX + 1];

    for (size_t i = 0; i <= a->count; i++) {
        for (size_t j = 0; j <= b->count; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = (int)(i + j);
                continue;
            }
            d[i][j] = MIN(d[i - 1][j], d[i][j - 1]) + 1;
            d[i][j] = MIN(d[i][j], d[i - 1][j - 1] + (a->v[i - 1] != b->v[j - 1]));
            if (i > 1 && j > 1 && a->v[i - 1] == b->v[j - 2] && a->v[i - 2] == b->v[j - 1])
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[a->count][b->count];
}

struct span suggest_option(const struct option *const *tables, struct span name)
{
    struct letters given = letters_of(name);
    /* The shorter the name, the fewer typing errors are allowed, since unrelated short names differ
     * in only a letter or two. */
    int allowed = given.count < 2 ? -1 : given.count < 5 ? 0 : given.count < 12 ? 1 : 2;
    struct span nearest = NO_BYTES;

    for (; *tables; tables++) {
        for (const struct option *option = *tables; option->names; option++) {
            for (struct span rest = span_of(option->names); rest.len;) {
                struct span each = span_word(&rest);
                struct letters known = letters_of(each);
                int distance = edit_distance(&given, &known);

                if (distance <= allowed && option->kind != OPTION_REFUSED) {
                    allowed = distance - 1;
                    nearest = each;
                }
            }
        }
    }
    return nearest;
}
