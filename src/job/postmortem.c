#include "job/postmortem.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
    SAME_MOMENT_MS = 20, /* what news from two hosts may differ by on its way */
    LINES_IN_VIEW = 10,
};

void postmortem_fini(struct postmortem *p)
{
    for (size_t i = 0; i < p->count; i++)
        free(p->v[i].details);
    free(p->v);
    buf_fini(&p->shown);
}

static void drop_latest(struct postmortem *p)
{
    size_t i = p->count - 1;

    while (i && p->v[i].is_culprit)
        i--;
    free(p->v[i].details);
    memmove(&p->v[i], &p->v[i + 1], (--p->count - i) * sizeof *p->v);
}

void postmortem_add(struct postmortem *p, struct failure who, struct span details)
{
    if (!death_decode(&who.death, details))
        return;
    who.details = memcpy(xcalloc(details.len, 1), details.ptr, details.len);
    death_decode(&who.death, (struct span){who.details, details.len});
    if (who.death.reads_as_error)
        who.at -= who.death.age_ms;
    if (!p->v)
        p->v = xcalloc(FAILURES_KEPT + 1, sizeof *p->v);

    size_t i = p->count++;
    for (; i && p->v[i - 1].at > who.at; i--)
        p->v[i] = p->v[i - 1];
    p->v[i] = who;
    if (p->count > FAILURES_KEPT)
        drop_latest(p);
}

const struct failure *postmortem_find(const struct postmortem *p, uint32_t world, uint32_t rank)
{
    for (size_t i = 0; i < p->count; i++)
        if (p->v[i].world == world && p->v[i].rank == rank)
            return &p->v[i];
    return NULL;
}

static struct span after_digits(struct span text)
{
    while (text.len && isdigit((unsigned char)text.ptr[0]))
        span_take(&text, 1);
    return text;
}

/* Ranks that fail alike differ in their numbers, addresses and ports. */
static bool say_the_same(const struct failure *a, const struct failure *b)
{
    struct span x = after_digits(words_gist(a->death.words));
    struct span y = after_digits(words_gist(b->death.words));

    while (x.len && y.len && x.ptr[0] == y.ptr[0]) {
        x = after_digits((struct span){x.ptr + 1, x.len - 1});
        y = after_digits((struct span){y.ptr + 1, y.len - 1});
    }
    return !x.len && !y.len;
}

/* As the C library, Gloo and NCCL put it. */
static bool misses_a_peer(const struct failure *f)
{
    static const char *const marks[] = {"by peer", "Broken pipe", "remote process exited",
                                        "remote peer"};
    struct span words = f->death.words;

    for (size_t i = 0; i < LENGTH(marks); i++)
        if (memmem(words.ptr, words.len, marks[i], strlen(marks[i])))
            return true;
    return false;
}

/* A SIGSEGV can be one too, but only in an MPI rank, and job/outcome weighs that. */
static bool may_be_an_effect(const struct failure *f)
{
    int status = (int)f->wait_status;

    return f->provoked || !WIFSIGNALED(status) || WTERMSIG(status) == SIGABRT ||
           WTERMSIG(status) == SIGPIPE;
}

size_t postmortem_candidates(const struct postmortem *p, const struct failure *culprit,
                             const struct failure *out[CANDIDATES_MAX])
{
    bool is_an_effect = misses_a_peer(culprit);
    size_t count = 0;

    for (size_t i = 0; may_be_an_effect(culprit) && i < p->count && count < CANDIDATES_MAX; i++) {
        const struct failure *f = &p->v[i];
        bool is_news = f != culprit && f->death.reads_as_error && !say_the_same(f, culprit);

        for (size_t j = 0; is_news && j < count; j++)
            is_news = !say_the_same(f, out[j]);
        if (is_news && !misses_a_peer(f) && (is_an_effect || f->at <= culprit->at + SAME_MOMENT_MS))
            out[count++] = f;
    }
    return count;
}

bool postmortem_is_in_view(const struct postmortem *p, const struct failure *f)
{
    struct span gist = words_gist(f->death.words);
    struct buf view = {0};

    last_lines(buf_span(&p->shown), LINES_IN_VIEW, &view);

    bool seen = memmem(buf_string(&view), view.len, gist.ptr, gist.len);
    buf_fini(&view);
    return seen;
}
