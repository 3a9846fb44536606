/* The source that calls standing daemons (--connect). Each is a child of the launcher. */
#include "hosts/source.h"

static void open_source(struct source *s)
{
    const struct options *o = s->plan->options;

    s->offered = (uint32_t)s->plan->hosts.count - o->spares;
    s->state = connections_new(s->loop, s->access.credentials, (uint16_t)o->connect,
                               &overlay_arrivals, s->overlay);
}

static bool forms_levels(const struct source *s)
{
    return false;
}

static void start(struct source *s, uint32_t host, uint32_t patience_ms)
{
    connections_add(s->state, host, s->roster->names.v[host], patience_ms);
}

static void start_all(struct source *s)
{
    for (uint32_t host = 0; host < roster_size(s->roster); host++)
        start(s, host, s->plan->tree.launch_ms);
}

static void cancel(struct source *s)
{
    connections_cancel(s->state);
}

static void close_source(struct source *s)
{
    connections_free(s->state);
}

const struct source_ops source_connect = {.open = open_source,
                                          .forms_levels = forms_levels,
                                          .start_all = start_all,
                                          .start = start,
                                          .cancel = cancel,
                                          .close = close_source};
