#include "cli/torchrun_logs.h"

#include "placement/rank_list.h"

enum { BOTH_STREAMS = LOG_STDOUT | LOG_STDERR };

/* Finds the streams that TEXT picks for one rank. TEXT is NULL for none, one number for all ranks,
 * or a list of RANK:STREAMS. False if TEXT is malformed. */
static bool streams_of(const char *text, uint32_t local_rank, uint32_t *streams)
{
    struct span rest = span_of(text ? text : "0");

    *streams = 0;
    if (!span_has(rest, ':'))
        return span_u32(span_trim(rest), BOTH_STREAMS, streams);
    while (rest.len) {
        struct span pair = span_cut(&rest, ',');
        uint32_t rank, its_streams;

        if (!span_u32(span_trim(span_cut(&pair, ':')), MAX_RANKS, &rank) ||
            !span_u32(span_trim(pair), BOTH_STREAMS, &its_streams))
            return false;
        if (rank == local_rank)
            *streams = its_streams;
    }
    return true;
}

static bool check_streams(const char *option, const char *text, struct error *err)
{
    return streams_of(text, 0, &(uint32_t){0}) ||
           fail(err,
                "%s: '%s' is not 0, 1 (stdout), 2 (stderr), 3 (both), or a list such as 0:1,1:3",
                option, text);
}

bool torchrun_check_logs(struct options *o, struct error *err)
{
    struct torchrun *t = &o->torchrun;

    if (!t->tag || !*t->tag)
        xreplace(&t->tag, options_getenv(o, "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE"));
    return check_streams("--redirects", t->redirects, err) && check_streams("--tee", t->tee, err) &&
           (!t->shown_ranks || rank_list_is_valid(span_of(t->shown_ranks)) ||
            fail(err, "--local-ranks-filter: '%s' is not a list such as 0,1", t->shown_ranks));
}

struct log_route torchrun_route(const struct torchrun *t, uint32_t local_rank,
                                enum log_stream stream)
{
    uint32_t redirected, copied;
    bool shown = !t->shown_ranks || rank_list_has(span_of(t->shown_ranks), local_rank);

    streams_of(t->redirects, local_rank, &redirected);
    streams_of(t->tee, local_rank, &copied);

    bool to_file = (redirected | copied) & stream, tagged = copied & stream;
    return (struct log_route){to_file, shown && (tagged || !to_file), tagged};
}
