#include "console/usage.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "placement/rank_list.h"

enum {
    JUDGED_FROM_US = 1000000, /* in a shorter run, start-up hides how busy the ranks were */
    IDLE_PERCENT = 5,         /* of one CPU */
    EVEN_PERCENT = 80,        /* of the busiest rank's CPU time */
    LIST_SHOWN = 60,          /* bytes */
};

void usage_free(struct usage *u)
{
    if (!u)
        return;
    free(u->current.v);
    free(u->last.v);
    free(u);
}

static void stand_out(struct standout *s, uint64_t value, const struct rank_table *table,
                      const struct world_record *w, uint32_t rank)
{
    s->value = value;
    snprintf(s->name, sizeof s->name, "%s", rank_table_name(table, w, rank));
}

void usage_add_world(struct usage *u, const struct rank_table *table, const struct world_record *w)
{
    struct rank_usage *all = &u->current;

    for (uint32_t rank = 0; rank < w->plan->size; rank++) {
        const struct rank_record *r = &w->ranks[rank];

        if (r->state != RANK_EXITED)
            continue;
        if (!all->count || r->cpu_us < all->least_cpu.value)
            stand_out(&all->least_cpu, r->cpu_us, table, w, rank);
        if (!all->count || r->cpu_us > all->most_cpu.value)
            stand_out(&all->most_cpu, r->cpu_us, table, w, rank);
        if (!all->count || r->peak_bytes > all->most_memory.value)
            stand_out(&all->most_memory, r->peak_bytes, table, w, rank);
        all->cpu_us += r->cpu_us;
        all->peak_bytes += r->peak_bytes;
        *PUSH(all->v, all->count) =
            (struct rank_cpu){.world = w->plan->index, .rank = rank, .us = r->cpu_us};
    }
}

void usage_end_attempt(struct usage *u, uint64_t start_us, uint64_t end_us)
{
    if (!start_us)
        return;
    if (!u->attempts++)
        u->first_start_us = start_us;
    u->earlier_us += u->end_us - u->start_us;
    u->start_us = start_us;
    u->end_us = end_us;
    free(u->last.v);
    u->last = u->current;
    u->current = (struct rank_usage){0};
}

static void add_time(struct buf *out, const char *before, uint64_t us)
{
    unsigned minutes = (unsigned)(us / 60000000);

    if (minutes < 10)
        buf_printf(out, "%s%.1f s", before, (double)us / 1e6);
    else
        buf_printf(out, "%s%u:%02u:%02u", before, minutes / 60, minutes % 60,
                   (unsigned)(us / 1000000 % 60));
}

static void add_standouts(const struct rank_usage *all, uint64_t ran_us, struct buf *out)
{
    uint64_t idle_us = ran_us * IDLE_PERCENT / 100;
    struct rank_list idle = {0};
    size_t count = 0;

    if (all->most_cpu.value >= idle_us &&
        all->least_cpu.value < all->most_cpu.value * EVEN_PERCENT / 100) {
        add_time(out, "  uneven: from ", all->least_cpu.value);
        buf_printf(out, " (%s)", all->least_cpu.name);
        add_time(out, " to ", all->most_cpu.value);
        buf_printf(out, " (%s)\n", all->most_cpu.name);
    }

    bool is_cut = false;
    for (const struct rank_cpu *r = all->v; r < all->v + all->count; r++) {
        if (r->us >= idle_us)
            continue;
        count++;
        if (!(is_cut = idle.text.len > LIST_SHOWN))
            rank_list_add(&idle, r->world, r->rank);
    }
    if (count)
        buf_printf(out, "  idle: %zu rank%s used under %d%% of a CPU: %s%s\n", count, plural(count),
                   IDLE_PERCENT, buf_string(&idle.text), is_cut ? ",..." : "");
    buf_fini(&idle.text);
}

void usage_format(const struct usage *u, uint64_t began_us, struct buf *out)
{
    const struct rank_usage *all = &u->last;
    uint64_t ran_us = u->end_us - u->start_us;

    if (!u->attempts)
        return;
    add_time(out, "muster: summary: the job took ", clock_us() - began_us);
    add_time(out, u->attempts > 1 ? ", and its last attempt ran for " : ", and its ranks ran for ",
             ran_us);
    buf_u8(out, '\n');
    if (all->count) {
        add_time(out, "  CPU time: ", all->cpu_us);
        buf_printf(out, " in %zu rank%s, which kept %.1f CPUs busy\n", all->count,
                   plural(all->count), (double)all->cpu_us / (double)MAX(ran_us, 1));
        if (ran_us >= JUDGED_FROM_US)
            add_standouts(all, ran_us, out);
        buf_printf(out, "  peak memory: %.1f MB at most (%s), %.1f MB on average\n",
                   (double)all->most_memory.value / 1e6, all->most_memory.name,
                   (double)all->peak_bytes / 1e6 / (double)all->count);
    }
    if (u->attempts > 1) {
        buf_printf(out, "  restarts: %u", u->attempts - 1);
        add_time(out, "; earlier attempts ran for ", u->earlier_us);
        add_time(out, ", and restarting took ", u->start_us - u->first_start_us - u->earlier_us);
        buf_u8(out, '\n');
    }
}
