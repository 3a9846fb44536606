#include "blame/verdict.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "blame/words.h"
#include "placement/rank_list.h"

enum { LINES_SHOWN = 10, LINES_SHOWN_OF_SEVERAL = 6, LINES_IN_VIEW = 10, GIST_SHOWN = 160 };
enum { TWINS_LISTED = 16 };

static void add_name(const struct evidence *e, uint32_t world, uint32_t rank, uint32_t host,
                     struct buf *out)
{
    buf_printf(out, "%s on %s", rank_name(world, rank), e->ranks->hosts->v[host].name);
}

static void next_clause(struct buf *out)
{
    buf_puts(out, out->len ? "; " : "");
}

static bool add_oom(const struct observation *f, struct buf *out)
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

static void add_core(const struct observation *f, struct buf *out)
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

static void add_hint(const struct blame *b, struct buf *out)
{
    const struct observation *culprit = b->culprit;

    if (b->ncandidates) {
        const struct observation *first = b->candidates[0];
        struct span gist = words_gist(first->death.words);

        add_name(b->evidence, first->world, first->rank, first->host, out);
        buf_puts(out, " may have failed first: ");
        buf_add(out, span_take(&gist, GIST_SHOWN));
        buf_puts(out, gist.len ? "..." : "");
    }
    if (culprit->details)
        add_core(culprit, out);
    if (!add_oom(culprit, out) && culprit->error.hint[0]) {
        next_clause(out);
        buf_puts(out, culprit->error.hint);
    }
    if (span_has_text(culprit->death.words, "BdbQuit") && culprit->world == 0) {
        next_clause(out);
        buf_printf(out,
                   "Python's debugger was quit or found no input; --stdin %u gives that rank the "
                   "terminal, and "
                   "`muster --attach --stdin %u` types to it",
                   culprit->rank, culprit->rank);
    }
    if (b->ntwins) {
        next_clause(out);
        buf_puts(out, "muster cannot tell which of these ranks crashed first, since an MPI library "
                      "can crash when a peer dies");
    }
    if (b->rival) {
        next_clause(out);
        buf_printf(out, "this may have come first: %s", b->rival->error.cause);
    }
}

/* The evidence keeps only so many failures, so a long list may be incomplete. */
static void add_twins(const struct blame *b, struct buf *out)
{
    const struct observation *first = b->twins[0];
    struct rank_list list = {0};

    for (size_t i = 0; i < b->ntwins; i++)
        rank_list_add(&list, b->twins[i]->world, b->twins[i]->rank);
    if (b->ntwins > TWINS_LISTED) {
        buf_printf(out, ", and so were at least %zu other ranks", b->ntwins);
    } else if (b->ntwins > 1) {
        buf_printf(out, ", and so were ranks %s", buf_string(&list.text));
    } else if (b->ntwins) {
        buf_puts(out, ", and so was ");
        add_name(b->evidence, first->world, first->rank, first->host, out);
    }
    buf_fini(&list.text);
}

static void add_other_ranks(const struct blame *b, struct buf *out)
{
    const struct evidence *e = b->evidence;
    const struct observation *culprit = b->culprit;
    bool is_rank = culprit->rank != NO_RANK, was_ended = culprit->exit_flags & EXIT_PROVOKED;
    bool is_counted = is_rank && !culprit->is_survived;
    uint64_t ended = e->ranks_ended - (is_counted && was_ended);
    uint64_t failed = e->ranks_failed - (is_counted && !was_ended && culprit->wait_status);

    if (e->keep_going && failed > b->ntwins)
        buf_printf(out, "; %" PRIu64 " more failed after it", failed - b->ntwins);
    if (ended == 1 && is_rank && e->ranks->total == 2)
        buf_puts(out, "; ended the other rank");
    else if (ended && is_rank && ended + 1 == e->ranks->total)
        buf_printf(out, "; ended the other %" PRIu64 " ranks", ended);
    else if (ended)
        buf_printf(out, "; ended %" PRIu64 " %srank%s", ended, is_rank ? "other " : "",
                   plural(ended));
    if (e->unaccounted)
        buf_printf(out, "; %" PRIu64 " rank%s %s unaccounted for, %son %s", e->unaccounted,
                   plural(e->unaccounted), e->unaccounted > 1 ? "are" : "is",
                   e->unaccounted > 1 ? "the first " : "",
                   e->ranks->hosts->v[e->unaccounted_host].name);
}

static void add_outstayed(const struct evidence *e, struct buf *out)
{
    const struct rank_death *first = &e->first_outstayed;

    next_clause(out);
    add_name(e, first->world, first->rank, first->host, out);
    if (e->outstayed > 1)
        buf_printf(out, " and %" PRIu64 " more", e->outstayed - 1);
    buf_printf(out, " got SIGKILL at the end of --grace, so what %s writing may be incomplete",
               e->outstayed > 1 ? "they were" : "it was");
}

struct error verdict_of(const struct blame *b)
{
    struct error verdict = b->culprit ? b->culprit->error : (struct error){0};
    struct buf text = {0};

    if (!b->culprit || !verdict.cause[0]) /* a reader that has quit wants no remark */
        return verdict;
    buf_puts(&text, verdict.cause);
    add_twins(b, &text);
    add_other_ranks(b, &text);
    if (b->evidence->outstayed)
        add_outstayed(b->evidence, &text);
    snprintf(verdict.cause, sizeof verdict.cause, "%s", buf_string(&text));
    buf_clear(&text);
    add_hint(b, &text);
    hint(&verdict, "%s", buf_string(&text));
    buf_fini(&text);
    return verdict;
}

/* A traceback has been condensed already, and would lose its point if it were cut. */
static void add_words(const struct blame *b, const struct observation *o, const char *remark,
                      size_t most, struct buf *out)
{
    struct buf text = {0};

    if (!o->death.words.len)
        return;
    add_name(b->evidence, o->world, o->rank, o->host, &text);
    buf_puts(out, "  last words of ");
    text_printable(out, buf_span(&text));
    buf_printf(out, "%s:\n", remark);

    buf_clear(&text);
    last_lines(o->death.words, most, &text);
    if (words_own_frame(o->death.words).len && !words_own_frame(buf_span(&text)).len) {
        buf_clear(&text);
        last_lines(o->death.words, LAST_LINES_MAX, &text);
    }
    for (struct span rest = buf_span(&text); rest.len;) {
        struct span line = span_cut(&rest, '\n');

        for (buf_puts(out, "    "); line.len; buf_puts(out, line.len ? " " : ""))
            text_printable(out, span_cut(&line, '\t'));
        buf_u8(out, '\n');
    }
    buf_fini(&text);
}

/* Whether a reader of the end of muster's output sees what went wrong with that rank, and where. */
static bool is_in_view(const struct evidence *e, const struct observation *o)
{
    struct span gist = words_gist(o->death.words), frame = words_own_frame(o->death.words);
    struct buf view = {0};

    last_lines(buf_span(&e->shown), LINES_IN_VIEW, &view);
    bool seen = memmem(buf_string(&view), view.len, gist.ptr, gist.len) &&
                memmem(buf_string(&view), view.len, frame.ptr, frame.len);
    buf_fini(&view);
    return seen;
}

void verdict_add_culprits_words(const struct blame *b, struct buf *out)
{
    if (b->culprit && b->culprit->death.age_ms <= RECENT_MS)
        add_words(b, b->culprit, "", LINES_SHOWN, out);
}

void verdict_add_last_words(const struct blame *b, struct buf *out)
{
    if (b->ncandidates)
        add_words(b, b->culprit, ", whose failure was heard first", LINES_SHOWN_OF_SEVERAL, out);
    else if (b->culprit && !is_in_view(b->evidence, b->culprit))
        verdict_add_culprits_words(b, out);
    for (size_t i = b->ncandidates; i--;) /* the likeliest goes last, where it is read first */
        add_words(b, b->candidates[i], ", which may have failed before it", LINES_SHOWN_OF_SEVERAL,
                  out);
}
