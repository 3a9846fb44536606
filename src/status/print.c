#include "status/print.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "pmi/ops.h"
#include "status/groups.h"
#include "status/hang.h"
#include "status/slow_rank.h"
#include "status/stack.h"

enum { RANKS_SHOWN = 4, HOSTS_SHOWN = 4, HELPERS_SHOWN = 16 };

/* The states that --status shows: those of enum pmi_phase, and two more. */
enum { STATE_STOPPED = PHASE_COUNT, STATE_IN_KERNEL, STATE_COUNT };

static const struct {
    const char *key;   /* in JSON */
    const char *words; /* in text */
} states[STATE_COUNT] = {
    [PHASE_ABSENT] = {.key = "running", .words = "running"},
    [PHASE_JOINED] = {.key = "joined", .words = "running"},
    [PHASE_FENCE] = {.key = "fence", .words = "waiting for the other ranks"},
    [PHASE_WAITING] = {.key = "waiting", .words = "waiting for another rank's data"},
    [PHASE_FINALIZED] = {.key = "finalized", .words = "past MPI_Finalize"},
    [STATE_STOPPED] = {.key = "stopped", .words = "stopped"},
    [STATE_IN_KERNEL] = {.key = "blocked", .words = "blocked in the kernel"},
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

static void add_count(size_t count, struct buf *out)
{
    buf_printf(out, "%zu rank%s %s ", count, plural(count), count == 1 ? "is" : "are");
}

static bool awaits_init(const struct ranks g[STATE_COUNT])
{
    return g[PHASE_ABSENT].count &&
           g[PHASE_JOINED].count + g[PHASE_FENCE].count + g[PHASE_WAITING].count;
}

/* The MPI call in which ranks wait for each other through muster; empty if it is not known. */
static struct span fence_call(const struct ranks g[STATE_COUNT])
{
    struct span call = g[PHASE_FENCE].count ? g[PHASE_FENCE].v[0]->call : NO_BYTES;

    return span_among(call, "MPI_*") ? call : awaits_init(g) ? SPAN("MPI_Init") : NO_BYTES;
}

static void add_state(const struct ranks g[STATE_COUNT], size_t state, struct buf *out)
{
    struct span call = fence_call(g);

    if (state == PHASE_FENCE && call.len)
        buf_printf(out, "in %.*s", SPAN_ARG(call));
    else
        buf_puts(out, states[state].words);
    if (state == PHASE_ABSENT && awaits_init(g))
        buf_puts(out, ", before MPI_Init");
}

static const struct rank_status *find_raised(const struct survey *s)
{
    for (size_t i = 0; i < s->count; i++)
        if (rank_has_raised(&s->ranks[i]))
            return &s->ranks[i];
    return NULL;
}

static void add_silent(const struct survey *s, struct buf *out)
{
    size_t shown = 0;

    for (size_t host = 0; host < s->nhosts && shown < HOSTS_SHOWN; host++)
        if (s->replies[host] != HOST_ANSWERED)
            buf_printf(out, "%s%s", shown++ ? ", " : "", survey_host_name(s, host));
    if (s->silent > shown)
        buf_printf(out, " and %zu more", s->silent - shown);
    buf_puts(out, s->silent == 1 ? " does not answer" : " do not answer");
}

static void diagnose_ranks(const struct survey *s, const struct ranks g[STATE_COUNT],
                           struct buf *out)
{
    const struct rank_status *raised = find_raised(s);
    size_t fenced = g[PHASE_FENCE].count;
    struct span call = fence_call(g);

    if (s->silent) {
        add_silent(s, out);
    } else if (s->job.output_is_stuck) {
        buf_puts(out, "waiting for the reader of muster's output");
    } else if (g[STATE_STOPPED].count) {
        ranks_add_who(s, &g[STATE_STOPPED], out);
        buf_puts(out, g[STATE_STOPPED].count == 1 ? " is stopped" : " are stopped");
    } else if (raised) {
        rank_add_name(s, raised, out);
        buf_printf(out, " waits " AFTER_EXCEPTION, SPAN_ARG(raised->exception));
        return;
    } else if (awaits_init(g)) {
        buf_puts(out, "waiting for ");
        ranks_add_who(s, &g[PHASE_ABSENT], out);
        buf_puts(out, " to call MPI_Init");
    } else if (fenced && fenced < s->count) {
        unsigned late = g[STATE_IN_KERNEL].count ? STATE_IN_KERNEL
                        : g[PHASE_JOINED].count  ? PHASE_JOINED
                        : g[PHASE_WAITING].count ? PHASE_WAITING
                                                 : PHASE_FINALIZED;

        buf_puts(out, "waiting for ");
        ranks_add_who(s, &g[late], out);
        buf_printf(out, "%s%.*s", call.len ? " to call " : "", SPAN_ARG(call));
    } else if (s->ranks && s->count < s->table->total && !fenced) {
        struct ranks all = {&(const struct rank_status *){s->ranks}, s->count};

        buf_puts(out, "waiting for ");
        ranks_add_who(s, &all, out);
        buf_puts(out, " to exit");
    } else {
        add_count(s->count ? s->count : s->table->live, out);
        buf_puts(out, s->count ? "running" : "starting");
    }
    if (fenced) {
        buf_puts(out, "; ");
        add_count(fenced, out);
        add_state(g, PHASE_FENCE, out);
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

bool diagnosis_verdict(const struct survey *s, struct buf *out)
{
    struct ranks groups[STATE_COUNT] = {0};

    group_by_state(s, groups);

    bool is_plain = !s->job.running || s->silent || s->job.output_is_stuck ||
                    (awaits_init(groups) && !groups[STATE_STOPPED].count);
    bool explained = !is_plain && hang_explain(s, out);
    if (!explained)
        diagnosis_line(s, out);
    free_groups(groups);
    return explained;
}

static void add_rank(const struct survey *s, const struct rank_status *r, const char *remark,
                     struct buf *out)
{
    buf_puts(out, "    ");
    rank_add_name(s, r, out);
    buf_printf(out, ": pid %u, %.2f s of CPU, %.1f MB%s\n", r->pid, (double)r->cpu_us / 1e6,
               (double)r->resident_bytes / 1e6, remark);
}

/* A large group shows only its extremes, since the odd rank is likely to be one of them. */
static void add_group(const struct survey *s, const struct ranks *groups, size_t state,
                      struct buf *out)
{
    const struct ranks *g = &groups[state];
    const struct rank_status *idlest = g->v[0], *busiest = g->v[0], *largest = g->v[0];

    buf_printf(out, "  %zu ", g->count);
    add_state(groups, state, out);
    buf_puts(out, ": ");
    ranks_add_ranges(g, out);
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

static void add_groups(const struct survey *s, struct buf *out)
{
    struct ranks groups[STATE_COUNT] = {0};
    bool is_shown[STATE_COUNT] = {0};

    group_by_state(s, groups);
    for (size_t round = 0; round < STATE_COUNT; round++) {
        size_t rarest = STATE_COUNT;

        for (size_t i = 0; i < STATE_COUNT; i++)
            if (!is_shown[i] && (rarest == STATE_COUNT || groups[i].count < groups[rarest].count))
                rarest = i;
        is_shown[rarest] = true;
        if (groups[rarest].count)
            add_group(s, groups, rarest, out);
    }
    free_groups(groups);
}

/* Moves SENTENCE to OUT, as a line that is safe for a terminal. */
static void add_line(struct buf *sentence, struct buf *out)
{
    text_printable(out, buf_span(sentence));
    buf_u8(out, '\n');
    buf_fini(sentence);
}

void diagnosis_text(const struct survey *s, struct buf *out)
{
    const struct rank_table *table = s->table;
    struct buf sentence = {0};

    if (s->query.profile_ms && s->job.running) {
        slow_rank_text(s, out);
        if (s->silent) {
            add_silent(s, &sentence);
            add_line(&sentence, out);
        }
        return;
    }
    diagnosis_line(s, &sentence);
    add_line(&sentence, out);
    add_groups(s, out);
    if (table->live > s->count)
        buf_printf(out, "  %" PRIu64 " not heard of\n", table->live - s->count);
    if (table->total > table->live)
        buf_printf(out, "  %" PRIu64 " exited\n", table->total - table->live);
    if (s->helpers)
        buf_printf(out, "  %zu helper%s\n", s->helpers, plural(s->helpers));
    for (size_t i = 0; i < MIN(s->helpers, HELPERS_SHOWN); i++)
        add_rank(s, &s->ranks[s->count + i], "", out);
    history_text(s->job.history, table, &s->job.spares, out);
    if (s->query.stacks && s->count) {
        buf_u8(out, '\n');
        if (hang_explain(s, &sentence))
            add_line(&sentence, out);
        hang_stacks_text(s, out);
    }
}

static void add_rank_json(const struct survey *s, const struct rank_status *r, struct buf *out)
{
    bool has_stack = r->stack && r->stack->place.len;
    struct buf text = {0};

    json_open(out, NULL, '{');
    world_json(out, r->world);
    json_integer(out, "rank", r->rank);
    json_string(out, "host", survey_host_name(s, r->host));
    json_integer(out, "pid", r->pid);
    json_string(out, "state", states[state_of(r)].key);
    json_seconds(out, "cpu_seconds", r->cpu_us);
    json_integer(out, "memory_bytes", (int64_t)r->resident_bytes);
    if (has_stack)
        stack_names(buf_span(&r->stack->text), &text);
    json_string(out, "stack", has_stack ? buf_string(&text) : NULL);
    buf_clear(&text);
    if (has_stack)
        buf_add(&text, buf_span(&r->stack->place));
    json_string(out, "place", has_stack ? buf_string(&text) : NULL);
    if (s->query.profile_ms)
        slow_rank_json_of_rank(r, out);
    json_close(out, '}');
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
        if (s->replies[host] != HOST_ANSWERED)
            json_string(out, NULL, survey_host_name(s, host));
    json_close(out, ']');
    if (s->query.stacks) {
        buf_clear(&line);
        diagnosis_verdict(s, &line);
        json_string(out, "verdict", buf_string(&line));
        hang_stacks_json(s, "stacks", out);
    }
    if (s->query.profile_ms)
        slow_rank_json(s, out);
    json_open(out, "ranks", '[');
    for (size_t i = 0; i < s->count; i++)
        add_rank_json(s, &s->ranks[i], out);
    json_close(out, ']');
    json_open(out, "helpers", '[');
    for (size_t i = 0; i < s->helpers; i++)
        add_rank_json(s, &s->ranks[s->count + i], out);
    json_close(out, ']');
    json_close(out, '}');
    buf_u8(out, '\n');
    buf_fini(&line);
}
