#include "status/slow_rank.h"

#include "base/json.h"
#include "base/text.h"
#include "status/groups.h"
#include "status/profile.h"

enum { FUNCTIONS_SHOWN = 8, SAMPLES_LEAST = 10 };
enum { GAP_LEAST_PERCENT = 5 }; /* a smaller difference in waiting is not worth a user's time */

struct tally {
    const struct rank_status *rank;
    uint64_t samples, waiting;
    struct profile_entry busiest; /* among the functions that are no wait */
};

struct balance {
    struct tally *tallies; /* of the ranks with enough samples; the one that waits least is first */
    size_t count;
    struct tally typical; /* the median rank, and those next to it, added up */
    size_t slow;          /* how many of the first tallies are slow ranks' */
};

struct function {
    struct span name;
    uint64_t samples, in_slowest;
};

struct functions {
    struct function **v; /* the busiest first */
    size_t count;
    uint64_t samples;
};

static struct reader profile_of(const struct rank_status *r)
{
    return reader_of(r->stack ? buf_span(&r->stack->text) : NO_BYTES);
}

static struct tally tally_of(const struct rank_status *rank)
{
    struct tally t = {.rank = rank, .busiest.function = NO_BYTES};

    for (struct reader r = profile_of(rank); reader_more(&r);) {
        struct profile_entry entry = profile_entry_decode(&r);

        t.samples += entry.samples;
        t.waiting += entry.is_wait ? entry.samples : 0;
        if (!entry.is_wait && entry.samples > t.busiest.samples)
            t.busiest = entry;
    }
    return t;
}

static double waiting_share(const struct tally *t)
{
    return (double)t->waiting / (double)t->samples;
}

static unsigned percent(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)((200 * part + whole) / (2 * whole)) : 0;
}

static int by_waiting(const void *a, const void *b)
{
    const struct tally *x = a, *y = b;

    if (waiting_share(x) != waiting_share(y))
        return waiting_share(x) < waiting_share(y) ? -1 : 1;
    return x->rank < y->rank ? -1 : 1;
}

/* Whether T waits less than the typical rank by more than chance explains. This is the z-test for
 * two proportions. Among many ranks some will look odd by chance, so the bar rises with their
 * number. */
static bool is_slow(const struct balance *b, const struct tally *t)
{
    const struct tally *usual = &b->typical;
    double gap = waiting_share(usual) - waiting_share(t);
    double pooled = (double)(t->waiting + usual->waiting) / (double)(t->samples + usual->samples);
    double variance = pooled * (1 - pooled) * (1 / (double)t->samples + 1 / (double)usual->samples);
    double least_z_squared = 7;

    for (size_t n = b->count; n > 1; n /= 2)
        least_z_squared += 1.4; /* 2 ln n in all */
    return 100 * gap >= GAP_LEAST_PERCENT && gap * gap > least_z_squared * variance;
}

static struct balance weigh(const struct survey *s)
{
    struct balance b = {0};

    for (size_t i = 0; i < s->count; i++) {
        struct tally t = tally_of(&s->ranks[i]);

        if (t.samples >= SAMPLES_LEAST)
            *PUSH(b.tallies, b.count) = t;
    }
    if (b.count < 2)
        return b;
    qsort(b.tallies, b.count, sizeof *b.tallies, by_waiting);
    for (size_t i = MAX(b.count / 4, 1); i < b.count - (b.count - 1) / 4; i++) {
        b.typical.samples += b.tallies[i].samples;
        b.typical.waiting += b.tallies[i].waiting;
    }
    while (b.slow < b.count / 2 && is_slow(&b, &b.tallies[b.slow]))
        b.slow++;
    return b;
}

static void add_verdict(const struct survey *s, const struct balance *b, struct buf *out)
{
    const struct tally *first = b->tallies;

    if (b->count == 0) {
        buf_puts(out, "no rank gave enough samples; --profile may need longer, and --stacks tells "
                      "if a rank cannot be read");
    } else if (b->count == 1) {
        buf_puts(out, "only ");
        rank_add_name(s, first->rank, out);
        buf_puts(out, " was sampled, so there is nothing to compare");
    } else if (!b->slow) {
        const struct tally *last = &first[b->count - 1];

        buf_printf(out,
                   "the job is balanced, as far as %u samples of each rank show: they wait for "
                   "each other for %u%% to %u%% of the time",
                   (unsigned)first->samples, percent(first->waiting, first->samples),
                   percent(last->waiting, last->samples));
    } else {
        ranks_add_who(
            s, &(struct ranks){.v = &(const struct rank_status *){first->rank}, .count = b->slow},
            out);
        buf_printf(
            out, " %s slow: the others wait for %u%% of the time, and %s spends %u%% in %.*s",
            b->slow == 1 ? "is" : "are", percent(b->typical.waiting, b->typical.samples),
            b->slow == 1 ? "it" : rank_name(first->rank->world, first->rank->rank),
            percent(first->busiest.samples, first->samples), SPAN_ARG(first->busiest.function));
    }
}

static int by_samples(const void *a, const void *b)
{
    const struct function *x = *(struct function *const *)a, *y = *(struct function *const *)b;

    return x->samples > y->samples ? -1 : x->samples < y->samples;
}

static struct functions add_up_functions(const struct balance *b)
{
    struct functions all = {0};
    struct table by_name = {0};

    for (size_t i = 0; i < b->count; i++) {
        for (struct reader r = profile_of(b->tallies[i].rank); reader_more(&r);) {
            struct profile_entry entry = profile_entry_decode(&r);
            struct function *f = table_get(&by_name, entry.function);

            if (!f) {
                f = *PUSH(all.v, all.count) = NEW(struct function);
                f->name = entry.function;
                table_put(&by_name, f->name, f);
            }
            f->samples += entry.samples;
            f->in_slowest += i == 0 ? entry.samples : 0;
            all.samples += entry.samples;
        }
    }
    table_fini(&by_name, NULL);
    if (all.count)
        qsort(all.v, all.count, sizeof(struct function *), by_samples);
    return all;
}

void slow_rank_text(const struct survey *s, struct buf *out)
{
    struct balance b = weigh(s);
    struct functions all = add_up_functions(&b);
    struct buf line = {0};

    add_verdict(s, &b, &line);
    text_printable(out, buf_span(&line));
    buf_puts(out, !all.count ? "\n"
                  : b.slow   ? "\n  all ranks  slow rank  function\n"
                             : "\n  all ranks  function\n");
    for (size_t i = 0; i < all.count; i++) {
        unsigned in_slowest = percent(all.v[i]->in_slowest, b.tallies->samples);

        /* In a large job, what only the slow rank does is a tiny part of the whole. */
        if (i < FUNCTIONS_SHOWN || (b.slow && in_slowest >= 10)) {
            buf_printf(out, "%10u%%  ", percent(all.v[i]->samples, all.samples));
            if (b.slow)
                buf_printf(out, "%8u%%  ", in_slowest);
            text_printable(out, all.v[i]->name);
            buf_u8(out, '\n');
        }
        free(all.v[i]);
    }
    buf_fini(&line);
    free(all.v);
    free(b.tallies);
}

void slow_rank_json(const struct survey *s, struct buf *out)
{
    struct balance b = weigh(s);
    struct buf line = {0};

    add_verdict(s, &b, &line);
    json_open(out, "profile", '{');
    json_seconds(out, "seconds", 1000 * (uint64_t)s->query.profile_ms);
    json_string(out, "verdict", buf_string(&line));
    json_open(out, "slow_ranks", '[');
    for (size_t i = 0; i < b.slow; i++) {
        const struct rank_status *r = b.tallies[i].rank;

        json_open(out, NULL, '{');
        world_json(out, r->world);
        json_integer(out, "rank", r->rank);
        json_string(out, "host", survey_host_name(s, r->host));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
    buf_fini(&line);
    free(b.tallies);
}

void slow_rank_json_of_rank(const struct rank_status *rank, struct buf *out)
{
    struct tally t = tally_of(rank);

    json_integer(out, "samples", (int64_t)t.samples);
    json_integer(out, "waiting_samples", (int64_t)t.waiting);
    json_open(out, "functions", '[');
    for (struct reader r = profile_of(rank); reader_more(&r);) {
        struct profile_entry entry = profile_entry_decode(&r);
        char *name = span_dup(entry.function);

        json_open(out, NULL, '{');
        json_string(out, "name", name);
        json_integer(out, "samples", entry.samples);
        json_bool(out, "waiting", entry.is_wait);
        json_close(out, '}');
        free(name);
    }
    json_close(out, ']');
}
