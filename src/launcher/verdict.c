#include "launcher/verdict.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/text.h"

enum { LINES_SHOWN = 10, LINES_SHOWN_OF_SEVERAL = 6, GIST_SHOWN = 160 };

bool verdict_blames(const struct outcome *o, uint32_t world_index, uint32_t rank)
{
    return o->cause && o->culprit.world == world_index && o->culprit.rank == rank;
}

const struct failure *verdict_culprit(const struct outcome *o)
{
    if (!o->cause || o->culprit.rank == NO_RANK)
        return NULL;
    return postmortem_find(&o->ranks->postmortem, o->culprit.world, o->culprit.rank);
}

static void add_name(const struct outcome *o, const struct failure *f, struct buf *out)
{
    buf_printf(out, "%s on %s", rank_name(f->world, f->rank), o->ranks->hosts->v[f->host].name);
}

static void next_clause(struct buf *out)
{
    buf_puts(out, out->len ? "; " : "");
}

static void add_candidate(const struct outcome *o, const struct failure *culprit, struct buf *out)
{
    const struct failure *candidates[CANDIDATES_MAX];

    if (!postmortem_candidates(&o->ranks->postmortem, culprit, candidates))
        return;

    struct span gist = words_gist(candidates[0]->death.words);
    add_name(o, candidates[0], out);
    buf_puts(out, " may have failed first: ");
    buf_add(out, span_take(&gist, GIST_SHOWN));
    buf_puts(out, gist.len ? "..." : "");
}

static bool add_oom(const struct failure *f, struct buf *out)
{
    static const char *const words[] = {
        [OOM_NO] = "neither muster nor the kernel's out-of-memory killer sent it",
        [OOM_LIKELY] = "the kernel's out-of-memory killer probably did it, since it killed a "
                       "process on that host meanwhile",
        [OOM_YES] = "the kernel's out-of-memory killer did it"};

    if (f->death.oom == OOM_UNKNOWN || (f->death.oom == OOM_NO && !WIFSIGNALED(f->wait_status)))
        return false;
    next_clause(out);
    buf_printf(out, "%s; the rank was pid %u, and its peak memory was %.1f MB", words[f->death.oom],
               f->death.pid, (double)f->peak_bytes / 1e6);
    return true;
}

static bool is_crash(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    return number && (WCOREDUMP(status) || number == SIGSEGV || number == SIGBUS ||
                      number == SIGFPE || number == SIGILL || number == SIGABRT);
}

static void add_core(const struct failure *f, struct buf *out)
{
    const struct death_details *d = &f->death;

    if (!is_crash((int)f->wait_status))
        return;
    next_clause(out);
    buf_printf(out, "the rank was pid %u, and ", d->pid);
    if (d->core_kind == CORE_FILE)
        buf_printf(out, "its core file on that host is %.*s", SPAN_ARG(d->core));
    else if (d->core_kind == CORE_PIPED)
        buf_printf(out, "its core dump went to %.*s on that host", SPAN_ARG(d->core));
    else if (d->core_kind == CORE_DISABLED)
        buf_puts(out, "left no core file; `ulimit -c unlimited` before muster allows one");
    else
        buf_puts(out, "left no core file");
}

static void extend_hint(const struct outcome *o, const struct failure *culprit, struct error *e)
{
    struct buf text = {0};

    add_candidate(o, culprit, &text);
    add_core(culprit, &text);
    if (!add_oom(culprit, &text) && e->hint[0]) {
        next_clause(&text);
        buf_puts(&text, e->hint);
    }
    hint(e, "%s", buf_string(&text));
    buf_fini(&text);
}

static void mention_grace(const struct outcome *o, struct error *e)
{
    const struct postmortem *p = &o->ranks->postmortem;
    struct buf text = {0};

    buf_printf(&text, "%s; ", e->cause);
    add_name(o, &p->first_outstayed, &text);
    if (p->outstayed > 1)
        buf_printf(&text, " and %" PRIu64 " more", p->outstayed - 1);
    buf_printf(&text, " got SIGKILL at the end of --grace, so what %s writing may be incomplete",
               p->outstayed > 1 ? "they were" : "it was");
    snprintf(e->cause, sizeof e->cause, "%s", buf_string(&text));
    buf_fini(&text);
}

struct error verdict_of(const struct outcome *o)
{
    const struct failure *culprit = verdict_culprit(o);
    struct error verdict = outcome_verdict(o);

    if (culprit)
        extend_hint(o, culprit, &verdict);
    if (o->cause && verdict.cause[0] && o->ranks->postmortem.outstayed)
        mention_grace(o, &verdict);
    return verdict;
}

static void add_words(const struct outcome *o, const struct failure *f, const char *remark,
                      size_t most, struct buf *out)
{
    struct buf text = {0};

    if (!f->death.words.len)
        return;
    add_name(o, f, &text);
    buf_puts(out, "  last words of ");
    text_printable(out, buf_span(&text));
    buf_printf(out, "%s:\n", remark);
    buf_clear(&text);
    last_lines(f->death.words, most, &text);
    for (struct span rest = buf_span(&text); rest.len;) {
        struct span line = span_cut(&rest, '\n');

        for (buf_puts(out, "    "); line.len; buf_puts(out, line.len ? " " : ""))
            text_printable(out, span_cut(&line, '\t'));
        buf_u8(out, '\n');
    }
    buf_fini(&text);
}

void verdict_add_last_words(const struct outcome *o, struct buf *out)
{
    const struct failure *culprit = verdict_culprit(o), *candidates[CANDIDATES_MAX];
    const struct postmortem *p = &o->ranks->postmortem;
    size_t count = culprit ? postmortem_candidates(p, culprit, candidates) : 0;

    if (count)
        add_words(o, culprit, ", whose failure was heard first", LINES_SHOWN_OF_SEVERAL, out);
    else if (culprit && culprit->death.age_ms <= RECENT_MS && !postmortem_is_in_view(p, culprit))
        add_words(o, culprit, "", LINES_SHOWN, out);
    while (count--) /* the likeliest goes last, where it is read first */
        add_words(o, candidates[count], ", which may have failed before it", LINES_SHOWN_OF_SEVERAL,
                  out);
}

void verdict_add_culprits_words(const struct outcome *o, struct buf *out)
{
    const struct failure *culprit = verdict_culprit(o);

    if (culprit && culprit->death.age_ms <= RECENT_MS)
        add_words(o, culprit, "", LINES_SHOWN, out);
}
