#include "attach/exec_hosts.h"

#include <ctype.h>
#include <string.h>

#include "attach/exec.h"
#include "base/log.h"
#include "base/text.h"

enum { AT_ONCE = 32 };

struct answer {
    struct buf text; /* the output, and then one byte: the exit status */
    uint32_t hosts;
    bool shown;
};

struct asked_host {
    uint32_t number;
    char *name;
    struct visit *visit;   /* while its command runs */
    struct answer *answer; /* after that */
};

struct round {
    struct asked_host *hosts;
    size_t count, begun, running;
    struct table answers; /* by their texts */
};

static bool list_hosts(struct visitor *v, struct round *round, struct error *err)
{
    struct visit visit;

    visit_begin(&visit, v, VISIT_LIST_HOSTS, 0);
    while (!visit.over && !visitor_must_leave(v))
        visitor_turn(v);
    visit_end(&visit);
    for (struct reader r = reader_of(buf_span(&visit.kept)); reader_more(&r);) {
        struct asked_host *host = PUSH(round->hosts, round->count);

        host->number = reader_u32(&r);
        host->name = reader_text(&r);
    }
    buf_fini(&visit.kept);
    *err = visit.refusal;
    return round->count || (!err->status && fail(err, "no rank is running at present"));
}

static void take_answer(struct round *round, struct asked_host *host)
{
    struct visit *visit = host->visit;
    struct buf *text = &visit->kept;

    visit_end(visit);
    if (text->len && text->ptr[text->len - 1] != '\n')
        buf_u8(text, '\n');
    if (visit->received > VISIT_KEPT_MAX)
        log_line(text, "", "the output is cut off here, at the limit of 16 MiB");
    if (!exec_check(visit))
        error_format(&visit->refusal, text);
    buf_u8(text, visit->status >= 0 ? (unsigned)visit->status : visit->refusal.status);
    if ((host->answer = table_get(&round->answers, buf_span(text)))) {
        buf_fini(text);
    } else {
        host->answer = NEW(struct answer);
        host->answer->text = *text;
        table_put(&round->answers, buf_span(text), host->answer);
    }
    host->answer->hosts++;
    host->visit = NULL;
    round->running--;
    free(visit);
}

static void ask(struct visitor *v, struct asked_host *host, const struct strv *argv)
{
    host->visit = NEW(struct visit);
    visit_begin(host->visit, v, VISIT_EXEC_HOST, host->number);
    host->visit->keeps_output = true;
    exec_send_command(host->visit, argv, false);
    visit_send(host->visit, FRAME_INPUT, NO_BYTES);
}

/* After an interrupt, the hosts that are still at work are shown with what they have said so far.
 */
static void ask_all(struct visitor *v, struct round *round, const struct strv *argv)
{
    for (size_t oldest = 0;;) {
        for (struct asked_host *h = round->hosts + oldest; h < round->hosts + round->begun; h++) {
            if (h->visit && !h->visit->over && v->signal)
                fail(&h->visit->refusal, "interrupted");
            if (h->visit && (h->visit->over || v->signal))
                take_answer(round, h);
        }
        while (oldest < round->begun && !round->hosts[oldest].visit)
            oldest++;
        if (round->running < AT_ONCE && round->begun < round->count && !v->signal) {
            round->running++;
            ask(v, &round->hosts[round->begun++], argv);
        } else if (round->running) {
            visitor_turn(v);
        } else {
            return;
        }
    }
}

/* The length of NAME without the digits at its end. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name);

    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

/* Whether NEXT is NAME with the next number, as n10 is of n9, and n010 of n009. */
static bool follows(const char *name, const char *next)
{
    size_t stem = stem_length(name);
    uint32_t number;

    if (!span_u32(span_of(name + stem), INT32_MAX, &number))
        return false;

    char *expected = xformat("%.*s%0*u", (int)stem, name, (int)strlen(name + stem), number + 1);
    bool same = strcmp(expected, next) == 0;
    free(expected);
    return same;
}

/* Adds, as in "n[1-3],n5", the hosts from FIRST on that gave the same answer as FIRST. */
static void name_hosts(const struct asked_host *first, const struct asked_host *end,
                       struct buf *out)
{
    for (const struct asked_host *h = first; h < end; h++) {
        const char *name = h->name;
        size_t stem = stem_length(name);

        if (h->answer != first->answer)
            continue;
        while (h + 1 < end && h[1].answer == h->answer && follows(h->name, h[1].name))
            h++;
        buf_puts(out, name == first->name ? "" : ",");
        if (h->name == name)
            buf_puts(out, name);
        else
            buf_printf(out, "%.*s[%s-%s]", (int)stem, name, name + stem, h->name + stem);
    }
}

/* Returns the answer's exit status. */
static int show_answer(struct visitor *v, const struct asked_host *first,
                       const struct asked_host *end)
{
    static const char rule[] = "---------------\n";
    const struct answer *answer = first->answer;
    struct span text = {answer->text.ptr, answer->text.len - 1};
    uint8_t status = (uint8_t)text.ptr[text.len];
    struct buf names = {0}, heading = {0};

    name_hosts(first, end, &names);
    buf_puts(&heading, rule);
    text_printable(&heading, buf_span(&names));
    if (answer->hosts > 1)
        buf_printf(&heading, " (%u)", answer->hosts);
    if (status)
        buf_printf(&heading, ": status %u", status);
    buf_printf(&heading, "\n%s", rule);
    output_print(&v->output, buf_span(&heading));
    output_print(&v->output, text);
    buf_fini(&names);
    buf_fini(&heading);
    return status;
}

int exec_on_hosts(struct visitor *v, const struct strv *argv)
{
    static struct round round; /* lasts as long as the process */
    struct error err;
    int highest = 0;

    if (!list_hosts(v, &round, &err))
        return v->signal ? visitor_finish(v, 0) : error_print(&err);
    ask_all(v, &round, argv);
    for (struct asked_host *h = round.hosts, *end = h + round.begun; h < end; h++) {
        int status = h->answer->shown ? 0 : show_answer(v, h, end);

        h->answer->shown = true;
        highest = MAX(highest, status);
    }
    return visitor_finish(v, highest);
}
