#include "console/local_output.h"

#include "console/output.h"

enum { BACKLOG_MAX = 1 << 20, STUCK_CHECK_MS = 2000 };

struct local_output {
    struct output_sink sink;
    const struct plan *plan;
    struct loop *loop; /* NULL until the first world is added */
    struct output output;
    struct timer stuck_check;
    bool failed;
};

static struct local_output *of(struct output_sink *sink)
{
    return (struct local_output *)sink;
}

static void add_world(struct output_sink *sink, struct loop *loop, const struct world *world,
                      uint32_t host)
{
    struct local_output *l = of(sink);

    if (!l->loop)
        output_init(&l->output, l->loop = loop);
    l->output.own_host = host;
    output_add_world(&l->output, l->plan, world);
}

static void take(struct output_sink *sink, const struct world *world, const struct message *m)
{
    output_take(&of(sink)->output, of(sink)->plan, world, m);
}

static void end_world(struct output_sink *sink, const struct world *world)
{
    output_end_world(&of(sink)->output, world->id);
}

static bool is_congested(struct output_sink *sink, enum lane lane)
{
    return output_backlog(&of(sink)->output, lane) >= BACKLOG_MAX;
}

static void drop_stuck_output(void *ctx)
{
    struct local_output *l = ctx;

    output_abandon_if_stuck(&l->output);
    timer_start(&l->stuck_check, l->loop, STUCK_CHECK_MS, drop_stuck_output, l);
}

static enum sink_state flush(struct output_sink *sink, bool impatient, struct error *failure)
{
    struct local_output *l = of(sink);

    if (!l->loop)
        return SINK_IDLE;
    if (impatient && !timer_running(&l->stuck_check))
        timer_start(&l->stuck_check, l->loop, STUCK_CHECK_MS, drop_stuck_output, l);
    output_flush(&l->output);
    if (!l->failed && (l->failed = output_failure(&l->output, failure)))
        return SINK_FAILED;
    return output_is_idle(&l->output) ? SINK_IDLE : SINK_BUSY;
}

struct output_sink *local_output_new(const struct plan *plan)
{
    struct local_output *l = NEW(struct local_output);

    *l = (struct local_output){.sink = {.add_world = add_world,
                                        .take = take,
                                        .end_world = end_world,
                                        .is_congested = is_congested,
                                        .flush = flush},
                               .plan = plan};
    return &l->sink;
}
