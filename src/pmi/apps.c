#include "pmi/apps.h"

void pmi_describe_apps(const struct apps *apps, struct buf *sizes, struct buf *firsts)
{
    uint32_t first = 0;

    for (size_t i = 0; i < apps->count; first += apps->v[i++].count) {
        buf_printf(sizes, "%s%u", i ? " " : "", apps->v[i].count);
        buf_printf(firsts, "%s%u", i ? " " : "", first);
    }
}
