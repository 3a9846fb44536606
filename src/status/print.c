#include "status/print.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "pmi/ops.h"
#include "status/stack.h"

enum { RANGES_SHOWN = 8, RANKS_SHOWN = 4, HOSTS_SHOWN = 4, STACKS_SHOWN = 8, PLACES_SHOWN = 4 };

/* The first are those of enum pmi_phase. */
enum { STATE_STOPPED = PHASE_COUNT, STATE_IN_KERNEL, STATE_COUNT };

static const struct {
    const char *key, *words;
} states[STATE_COUNT] = {
    [PHASE_ABSENT] = {"running", "running, without MPI so far"},
    [PHASE_JOINED] = {"joined", "running, joined to the job"},
    [PHASE_FENCE] = {"fence", "in the fence"},
    [PHASE_WAITING] = {"waiting", "waiting for another rank's data"},
    [PHASE_FINALIZED] = {"finalized", "past MPI_Finalize"},
    [STATE_STOPPED] = {"stopped", "stopped"},
    [STATE_IN_KERNEL] = {"blocked", "blocked in the kernel"},
};

struct ranks {
    const struct rank_status **v;
    size_t count;
};

static unsigned state_of(const struct rank_status *r)
{
    return r->state == 'T' || r->state == 't' ? STATE_STOPPED
           : r->state == 'D'                  ? STATE_IN_KERNEL
                                              : r->phase;
}

static void group_by_state(const struct survey *s, struct ranks groups[STATE_COUNT])
{
    for (const struct rank_status *r = s->ranks; r && r < s->ranks + s->count; r++)
        *PUSH(groups[state_of(r)].v, groups[state_of(r)].count) = r;
}

static void free_groups(struct ranks groups[STATE_COUNT])
{
    for (size_t i = 0; i < STATE_COUNT; i++)
        free(groups[i].v);
}

static void add_ranges(const struct ranks *ranks, struct buf *out)
{
    size_t i = 0;

    for (unsigned shown = 0; i < ranks->count && shown < RANGES_SHOWN; shown++) {
        const struct rank_status *first = ranks->v[i++], *last = first;

        while (i < ranks->count && ranks->v[i]->world == first->world &&
               ranks->v[i]->rank == last->rank + 1)
            last = ranks->v[i++];
        buf_puts(out, shown ? "," : "");
        if (first->world)
            buf_printf(out, "%u.", first->world);
        buf_decimal(out, first->rank);
        if (last != first)
            buf_printf(out, "-%u", last->rank);
    }
    if (i < ranks->count)
        buf_puts(out, ",...");
}

static const char *host_name(const struct survey *s, size_t host)
{
    return s->table->hosts->v[host].name;
}

static void add_name(const struct survey *s, const struct rank_status *r, struct buf *out)
{
    buf_printf(out, "%s on %s", rank_name(r->world, r->rank), host_name(s, r->host));
}

static void add_who(const struct survey *s, const struct ranks *ranks, struct buf *out)
{
    if (ranks->count == 0)
        return;
    add_name(s, ranks->v[0], out);
    if (ranks->count > 1)
        buf_printf(out, " and %zu other%s", ranks->count - 1, plural(ranks->count - 1));
}

static void add_count(size_t count, const char *what, struct buf *out)
{
    buf_printf(out, "%zu rank%s %s %s", count, plural(count), count == 1 ? "is" : "are", what);
}

static void add_silent(const struct survey *s, struct buf *out)
{
    size_t shown = 0;

    for (size_t host = 0; host < s->nhosts && shown < HOSTS_SHOWN; host++)
        if (!s->answered[host])
            buf_printf(out, "%s%s", shown++ ? ", " : "", host_name(s, host));
    if (s->silent > shown)
        buf_printf(out, " and %zu more", s->silent - shown);
    buf_puts(out, s->silent == 1 ? " does not answer" : " do not answer");
}

static void diagnose_ranks(const struct survey *s, const struct ranks g[STATE_COUNT],
                           struct buf *out)
{
    size_t fenced = g[PHASE_FENCE].count, joined = g[PHASE_JOINED].count + g[PHASE_WAITING].count;

    if (s->silent) {
        add_silent(s, out);
    } else if (s->job.output_is_stuck) {
        buf_puts(out, "waiting for the reader of muster's output");
    } else if (g[STATE_STOPPED].count) {
        add_who(s, &g[STATE_STOPPED], out);
        buf_puts(out, g[STATE_STOPPED].count == 1 ? " is stopped" : " are stopped");
    } else if (g[PHASE_ABSENT].count && fenced + joined) {
        buf_puts(out, "waiting for ");
        add_who(s, &g[PHASE_ABSENT], out);
        buf_puts(out, " to call MPI_Init");
    } else if (fenced && fenced < s->count) {
        unsigned late = g[STATE_IN_KERNEL].count ? STATE_IN_KERNEL
                        : g[PHASE_JOINED].count  ? PHASE_JOINED
                        : g[PHASE_WAITING].count ? PHASE_WAITING
                                                 : PHASE_FINALIZED;

        buf_puts(out, "waiting for ");
        add_who(s, &g[late], out);
        buf_puts(out, " to reach the fence");
    } else if (s->ranks && s->count < s->table->total && !fenced) {
        struct ranks all = {&(const struct rank_status *){s->ranks}, s->count};

        buf_puts(out, "waiting for ");
        add_who(s, &all, out);
        buf_puts(out, " to exit");
    } else {
        add_count(s->count ? s->count : s->table->live, s->count ? "running" : "starting", out);
    }
    if (fenced) {
        buf_puts(out, "; ");
        add_count(fenced, "in the fence", out);
    }
}

void diagnosis_line(const struct survey *s, struct buf *out)
{
    struct ranks groups[STATE_COUNT] = {0};

    group_by_state(s, groups);
    if (s->job.running)
        diagnose_ranks(s, groups, out);
    else if (s->job.output_is_stuck)
        buf_puts(out, "waiting for the reader of muster's output");
    else
        buf_add(out, buf_span(&s->job.activity));
    free_groups(groups);
}

static void add_rank(const struct survey *s, const struct rank_status *r, const char *remark,
                     struct buf *out)
{
    buf_puts(out, "    ");
    add_name(s, r, out);
    buf_printf(out, ": pid %u, %.2f s of CPU, %.1f MB%s\n", r->pid, (double)r->cpu_us / 1e6,
               (double)r->resident_bytes / 1e6, remark);
}

/* Of a large group only the extremes are shown, since that is where the odd one is. */
static void add_group(const struct survey *s, const struct ranks *g, const char *words,
                      struct buf *out)
{
    const struct rank_status *idlest = g->v[0], *busiest = g->v[0], *largest = g->v[0];

    buf_printf(out, "  %zu %s: ", g->count, words);
    add_ranges(g, out);
    buf_u8(out, '\n');
    for (size_t i = 0; i < g->count; i++) {
        const struct rank_status *r = g->v[i];

        if (g->count <= RANKS_SHOWN)
            add_rank(s, r, "", out);
        idlest = r->cpu_us < idlest->cpu_us ? r : idlest;
        busiest = r->cpu_us >= busiest->cpu_us ? r : busiest;
        largest = r->resident_bytes > largest->resident_bytes ? r : largest;
    }
    if (g->count > RANKS_SHOWN) {
        add_rank(s, idlest, " (least CPU)", out);
        add_rank(s, busiest, " (most CPU)", out);
        add_rank(s, largest, " (most memory)", out);
    }
}

/* Ranks whose stacks give the same text. */
struct alike {
    struct ranks ranks;
    struct buf text;
};

struct merged {
    struct alike **v; /* the rarest first */
    size_t count;
};

static int by_size(const void *a, const void *b)
{
    const struct ranks *x = &(*(struct alike *const *)a)->ranks;
    const struct ranks *y = &(*(struct alike *const *)b)->ranks;

    if (x->count != y->count)
        return x->count < y->count ? -1 : 1;
    return x->v[0] < y->v[0] ? -1 : 1;
}

static struct merged merge_stacks(const struct survey *s, void (*word)(struct span, struct buf *))
{
    struct merged merged = {0};
    struct table by_text = {0};
    struct buf text = {0};

    for (const struct rank_status *r = s->ranks; r && r < s->ranks + s->count; r++) {
        if (!r->stack.len)
            continue;
        buf_clear(&text);
        word(r->stack, &text);

        struct alike *same = table_get(&by_text, buf_span(&text));
        if (!same) {
            same = *PUSH(merged.v, merged.count) = NEW(struct alike);
            buf_add(&same->text, buf_span(&text));
            table_put(&by_text, buf_span(&same->text), same);
        }
        *PUSH(same->ranks.v, same->ranks.count) = r;
    }
    table_fini(&by_text, NULL);
    buf_fini(&text);
    if (merged.count)
        qsort(merged.v, merged.count, sizeof(struct alike *), by_size);
    return merged;
}

static void merged_fini(struct merged *merged)
{
    for (size_t i = 0; i < merged->count; i++) {
        buf_fini(&merged->v[i]->text);
        free(merged->v[i]->ranks.v);
        free(merged->v[i]);
    }
    free(merged->v);
}

void diagnosis_places(const struct survey *s, struct buf *out)
{
    struct merged places = merge_stacks(s, stack_place);
    size_t elsewhere = 0;

    for (size_t i = 0; i < places.count; i++) {
        const struct alike *same = places.v[places.count - 1 - i];
        size_t count = same->ranks.count;

        if (i == 0)
            buf_printf(out, "%zu rank%s in %.*s", count, plural(count), SPAN_ARG(same->text));
        else if (i < PLACES_SHOWN)
            buf_printf(out, ", %zu in %.*s", count, SPAN_ARG(same->text));
        else
            elsewhere += count;
    }
    if (elsewhere)
        buf_printf(out, ", %zu elsewhere", elsewhere);
    merged_fini(&places);
}

void diagnosis_stacks(const struct survey *s, struct buf *out)
{
    struct merged stacks = merge_stacks(s, stack_describe);
    struct ranks unseen = {0};

    for (size_t i = 0; i < MIN(stacks.count, STACKS_SHOWN); i++) {
        const struct ranks *ranks = &stacks.v[i]->ranks;

        buf_printf(out, "stack of %zu rank%s: ", ranks->count, plural(ranks->count));
        add_ranges(ranks, out);
        buf_printf(out, "\n%.*s", SPAN_ARG(stacks.v[i]->text));
    }
    if (stacks.count > STACKS_SHOWN)
        buf_printf(out, "and %zu more stacks, which --status --json shows\n",
                   stacks.count - STACKS_SHOWN);
    merged_fini(&stacks);

    for (const struct rank_status *r = s->ranks; r && r < s->ranks + s->count; r++)
        if (!r->stack.len)
            *PUSH(unseen.v, unseen.count) = r;
    if (unseen.count) {
        buf_printf(out, "no stack (gdb or eu-stack gives one) of %zu rank%s: ", unseen.count,
                   plural(unseen.count));
        add_ranges(&unseen, out);
        buf_u8(out, '\n');
    }
    free(unseen.v);
}

void diagnosis_text(const struct survey *s, struct buf *out)
{
    const struct rank_table *table = s->table;
    struct ranks groups[STATE_COUNT] = {0}, *rarest;
    struct buf line = {0};

    diagnosis_line(s, &line);
    text_printable(out, buf_span(&line));
    buf_u8(out, '\n');
    buf_fini(&line);

    group_by_state(s, groups);
    do {
        rarest = NULL;
        for (struct ranks *g = groups; g < groups + STATE_COUNT; g++)
            if (g->count && (!rarest || g->count < rarest->count))
                rarest = g;
        if (rarest) {
            add_group(s, rarest, states[rarest - groups].words, out);
            rarest->count = 0;
        }
    } while (rarest);
    free_groups(groups);
    if (table->live > s->count)
        buf_printf(out, "  %" PRIu64 " not heard of\n", table->live - s->count);
    if (table->total > table->live)
        buf_printf(out, "  %" PRIu64 " exited\n", table->total - table->live);
    history_text(s->job.history, table, &s->job.spares, out);
    if (s->stacks) {
        diagnosis_places(s, &line);
        buf_printf(out, "\n%s%s", buf_string(&line), line.len ? "\n" : "");
        diagnosis_stacks(s, out);
    }
    buf_fini(&line);
}

static void add_stack_json(const char *key, struct span stack,
                           void (*word)(struct span, struct buf *), struct buf *out)
{
    struct buf text = {0};

    if (stack.len)
        word(stack, &text);
    json_string(out, key, stack.len ? buf_string(&text) : NULL);
    buf_fini(&text);
}

void diagnosis_json(const struct survey *s, struct buf *out)
{
    struct buf line = {0};

    diagnosis_line(s, &line);
    json_open(out, NULL, '{');
    json_integer(out, "version", 1);
    json_integer(out, "pid", getpid());
    json_string(out, "diagnosis", buf_string(&line));
    json_string(out, "phase", s->job.phase);
    json_integer(out, "restart", s->job.restart);
    json_integer(out, "exited", (int64_t)(s->table->total - s->table->live));
    history_json(s->job.history, s->table, &s->job.spares, out);
    json_open(out, "silent_hosts", '[');
    for (size_t host = 0; s->silent && host < s->nhosts; host++)
        if (!s->answered[host])
            json_string(out, NULL, host_name(s, host));
    json_close(out, ']');
    json_open(out, "ranks", '[');
    for (const struct rank_status *r = s->ranks; r && r < s->ranks + s->count; r++) {
        json_open(out, NULL, '{');
        json_integer(out, "world", r->world);
        json_integer(out, "rank", r->rank);
        json_string(out, "host", host_name(s, r->host));
        json_integer(out, "pid", r->pid);
        json_string(out, "state", states[state_of(r)].key);
        json_seconds(out, "cpu_seconds", r->cpu_us);
        json_integer(out, "memory_bytes", (int64_t)r->resident_bytes);
        add_stack_json("stack", r->stack, stack_names, out);
        add_stack_json("place", r->stack, stack_place, out);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
    buf_u8(out, '\n');
    buf_fini(&line);
}
