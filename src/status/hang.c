#include "status/hang.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "pmi/ops.h"
#include "status/groups.h"
#include "status/stack.h"

enum { GROUPS_NAMED = 4, STACKS_SHOWN = 8 };

/* What a rank may be doing. The earlier ones are more likely to be the cause of a hang. */
enum suspicion {
    SUSPECT_STOPPED,
    SUSPECT_BLOCKED, /* in the kernel, as on a file server that is down */
    SUSPECT_RAISED,
    SUSPECT_ELSEWHERE, /* in no call that waits for other ranks */
    /* From here on, ranks wait for other ranks. */
    SUSPECT_IN_EXCHANGE, /* one or two ranks, each waiting for a single peer */
    SUSPECT_FINALIZING,  /* ranks that have gone on to MPI_Finalize, unless they are most of the job
                          */
    SUSPECT_WAITING,
};

bool rank_has_raised(const struct rank_status *rank)
{
    return rank->exception.len && span_is(rank->call, "MPI_Finalize");
}

/* Adds what follows "is" or "waits" in a sentence about the rank. */
static unsigned describe_activity(const struct rank_status *r, struct buf *out)
{
    struct span where = r->stack ? buf_span(&r->stack->whereabouts) : NO_BYTES;
    struct span stack = r->stack ? buf_span(&r->stack->text) : NO_BYTES,
                wchan = stack_find(stack, "k").name;
    char state = (char)(r->stack_state ? r->stack_state : r->state);

    if (state == 'T' || state == 't') {
        buf_puts(out, state == 't'                   ? "stopped by a debugger"
                      : span_among(stack, "tchild*") ? "waiting for a stopped child"
                                                     : "stopped");
        return SUSPECT_STOPPED;
    }
    if (state == 'D') {
        buf_printf(out, "blocked in the kernel%s%.*s%s%s%.*s", wchan.len ? " (" : "",
                   SPAN_ARG(wchan), wchan.len ? ")" : "", where.len ? " " : "", SPAN_ARG(where));
        return SUSPECT_BLOCKED;
    }
    if (rank_has_raised(r)) {
        buf_printf(out, AFTER_EXCEPTION, SPAN_ARG(r->exception));
        return SUSPECT_RAISED;
    }
    if (!r->call.len && r->phase == PHASE_FENCE) {
        buf_puts(out, "for the other ranks");
        return SUSPECT_WAITING;
    }
    buf_add(out, where.len ? where : SPAN("running, with no stack to show where"));
    return !r->call.len                       ? SUSPECT_ELSEWHERE
           : span_is(r->call, "MPI_Finalize") ? SUSPECT_FINALIZING
           : span_among(r->call,
                        "MPI_Recv* MPI_Send* MPI_Ssend* MPI_Probe MPI_Mprobe MPI_Wait* recv send")
               ? SUSPECT_IN_EXCHANGE
               : SUSPECT_WAITING;
}

static void add_predicate(const struct group *g, struct buf *out)
{
    bool waits = g->precedence >= SUSPECT_IN_EXCHANGE || g->precedence == SUSPECT_RAISED;

    buf_printf(out, " %s %.*s",
               g->ranks.count == 1 ? (waits ? "waits" : "is") : (waits ? "wait" : "are"),
               SPAN_ARG(g->text));
}

/* IS_REST says that the sentence has named all the other ranks. */
static void add_subject(const struct survey *s, const struct ranks *ranks, bool is_rest,
                        struct buf *out)
{
    if (is_rest && ranks->count > 1 && ranks->count < s->count) {
        buf_printf(out, "the other %zu", ranks->count);
    } else if (is_rest && ranks->count > 2 && ranks->count == s->table->total) {
        buf_printf(out, "all %zu ranks", ranks->count);
    } else if (ranks->count == 2) {
        rank_add_name(s, ranks->v[0], out);
        buf_puts(out, " and ");
        rank_add_name(s, ranks->v[1], out);
    } else {
        ranks_add_who(s, ranks, out);
    }
}

static bool has_any_clue(const struct survey *s)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->ranks[i].state == 'D' || (s->ranks[i].stack && s->ranks[i].stack->place.len))
            return true;
    return false;
}

bool hang_explain(const struct survey *s, struct buf *out)
{
    if (!has_any_clue(s))
        return false;

    struct groups groups = groups_make(s, false, describe_activity);
    uint64_t exited = s->table->total - s->table->live;
    size_t unnamed = 0;

    for (size_t i = 0; i < groups.count; i++) {
        struct group *g = groups.v[i];

        if ((g->precedence == SUSPECT_IN_EXCHANGE && g->ranks.count > 2) ||
            (g->precedence == SUSPECT_FINALIZING && 2 * g->ranks.count > s->count))
            g->precedence = SUSPECT_WAITING;
    }
    groups_sort(&groups);
    /* The first groups are the suspects. The last is what they hold up, and is always named. */
    for (size_t i = 0; i < groups.count; i++) {
        bool is_last = i == groups.count - 1;

        if (i >= GROUPS_NAMED - 1 && !is_last) {
            unnamed += groups.v[i]->ranks.count;
            continue;
        }
        buf_puts(out, i == 0 ? "" : is_last && !unnamed ? ", and " : ", ");
        add_subject(s, &groups.v[i]->ranks, is_last && !unnamed, out);
        add_predicate(groups.v[i], out);
    }
    if (unnamed)
        buf_printf(out, ", and %zu %s elsewhere", unnamed, unnamed == 1 ? "is" : "are");
    if (exited)
        buf_printf(out, "; %" PRIu64 " rank%s exited", exited, exited == 1 ? " has" : "s have");
    groups_fini(&groups);
    return true;
}

/* "child" or "thread", unless the stack starts with the main thread. */
static struct span focus_kind(const struct rank_status *r)
{
    struct span stack = buf_span(&r->stack->text);
    struct frame label = frame_next(&stack);

    return label.kind == FRAME_THREAD && span_among(label.name, "child thread") ? label.name
                                                                                : NO_BYTES;
}

static unsigned describe_stack(const struct rank_status *r, struct buf *out)
{
    if (r->stack && r->stack->description.len) {
        buf_add(out, focus_kind(r));
        buf_add(out, buf_span(&r->stack->description));
    }
    return 0;
}

void hang_stacks_text(const struct survey *s, struct buf *out)
{
    struct groups groups = groups_make(s, true, describe_stack);

    for (size_t i = 0; i < groups.count; i++) {
        const struct ranks *ranks = &groups.v[i]->ranks;
        struct span kind = focus_kind(ranks->v[0]),
                    lines = buf_span(&ranks->v[0]->stack->description);

        if (i >= STACKS_SHOWN - 1 && i < groups.count - 1) /* the commonest is shown too */
            continue;
        buf_printf(out, "stack of %zu rank%s: ", ranks->count, plural(ranks->count));
        ranks_add_ranges(ranks, out);
        if (kind.len && ranks->count == 1)
            buf_printf(out, ", in its %.*s %u", SPAN_ARG(kind), ranks->v[0]->stack_tid);
        else if (kind.len)
            buf_printf(out, ", each in a %.*s", SPAN_ARG(kind));
        for (buf_u8(out, '\n'); lines.len; buf_u8(out, '\n'))
            text_printable(out, span_cut(&lines, '\n'));
    }
    if (groups.count > STACKS_SHOWN)
        buf_printf(out, "and %zu more stacks, which --json and --report have\n",
                   groups.count - STACKS_SHOWN);
    groups_fini(&groups);
}

static void add_span(const char *key, struct span text, struct buf *out)
{
    char *copy = text.len ? span_dup(text) : NULL;

    json_string(out, key, copy);
    free(copy);
}

static void add_threads_json(struct span stack, struct buf *out)
{
    json_open(out, "threads", '[');
    while (stack.len) {
        struct frame label = stack.ptr[0] == FRAME_THREAD
                                 ? frame_next(&stack)
                                 : (struct frame){.name = SPAN("main thread")};
        struct span frames = frames_of_thread(&stack);

        json_open(out, NULL, '{');
        add_span("kind", label.name, out);
        add_span("name", label.source, out);
        add_span("wchan", stack_find(frames, "k").name, out);
        add_span("note", stack_find(frames, "!").name, out);
        json_open(out, "frames", '[');
        while (frames.len) {
            struct frame f = frame_next(&frames);

            if (frame_is(f, "k!"))
                continue;
            json_open(out, NULL, '{');
            add_span("function", f.name, out);
            add_span("source", f.source, out);
            json_bool(out, "python", frame_is(f, "py"));
            json_close(out, '}');
        }
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}

static unsigned identify_stack(const struct rank_status *r, struct buf *out)
{
    if (r->stack)
        buf_u64(out, r->stack_id);
    return 0;
}

void hang_stacks_json(const struct survey *s, const char *key, struct buf *out)
{
    struct groups groups = groups_make(s, true, identify_stack);

    json_open(out, key, '[');
    for (size_t i = 0; i < groups.count; i++) {
        const struct ranks *ranks = &groups.v[i]->ranks;

        json_open(out, NULL, '{');
        add_span("place", buf_span(&ranks->v[0]->stack->place), out);
        json_open(out, "ranks", '[');
        for (size_t j = 0; j < ranks->count; j++) {
            json_open(out, NULL, '{');
            world_json(out, ranks->v[j]->world);
            json_integer(out, "rank", ranks->v[j]->rank);
            json_close(out, '}');
        }
        json_close(out, ']');
        add_threads_json(buf_span(&ranks->v[0]->stack->text), out);
        json_close(out, '}');
    }
    json_close(out, ']');
    groups_fini(&groups);
}
