#include "job/shipping.h"

#include "console/progress.h"
#include "placement/host_set.h"
#include "ship/fetch.h"
#include "ship/send.h"

bool shipping_is_wanted(const struct options *o)
{
    return (o->ship || o->ship_files.count || o->ship_dir || o->ship_env) && !o->doctor;
}

void shipping_init(struct shipping *s, struct job_context *job)
{
    const struct options *o = job->plan->options;

    *s = (struct shipping){.job = job};
    if (!shipping_is_wanted(o))
        return;
    s->shipment = shipment_new(job->loop, o, plan_apps(job->plan), &job->plan->job);
    if (o->fetch.count)
        s->fetcher = fetcher_new(job->loop, job->tree, &job->id, &job->plan->hosts,
                                 o->ship_dir ? o->ship_dir : ".", &o->fetch);
}

void shipping_fini(struct shipping *s)
{
    shipment_free(s->shipment);
    fetcher_free(s->fetcher);
    awaited_fini(&s->lacking);
    awaited_fini(&s->unanswered);
    buf_fini(&s->has_files);
}

bool shipping_begin(struct shipping *s)
{
    struct host_cursor at = host_set_all(buf_span(&s->job->hosts));

    awaited_fini(&s->lacking);
    for (uint32_t host; s->shipment && host_set_next(&at, &host);) {
        while (s->has_files.len <= host)
            buf_u8(&s->has_files, false);
        if (!s->has_files.ptr[host])
            awaited_add(&s->lacking, host, 1);
    }
    s->round = 0;
    return s->lacking.hosts;
}

bool shipping_advance(struct shipping *s, bool congested)
{
    struct job_context *job = s->job;
    const struct apps *apps = shipment_apps(s->shipment);
    struct buf hosts = {0};

    if (apps && !s->round) {
        job->plan->other_apps = apps;
        for (uint32_t host = 0; host < s->has_files.len; host++)
            host_set_add(&hosts, host, awaited_has(&s->lacking, host));
        awaited_fini(&s->unanswered);
        awaited_add_all(&s->unanswered, buf_span(&hosts), 1);
        s->round = shipment_start(s->shipment, job->tree, job->id, buf_span(&hosts));
        buf_fini(&hosts);
    }
    if (s->round && !congested)
        shipment_advance(s->shipment, !s->unanswered.hosts);
    return s->lacking.hosts;
}

void shipping_rewind(struct shipping *s)
{
    s->round = 0;
    if (s->fetcher)
        fetcher_repeat(s->fetcher);
}

bool shipping_is_listing(const struct shipping *s)
{
    return s->shipment && !shipment_apps(s->shipment);
}

bool shipping_has_failed(const struct shipping *s, struct error *why)
{
    return s->shipment && shipment_has_failed(s->shipment, why);
}

bool shipping_take_fetch_failure(struct shipping *s, struct error *why)
{
    return s->fetcher && fetcher_take_failure(s->fetcher) &&
           !fail(why, "not all the files that --fetch names were fetched");
}

bool shipping_take(struct shipping *s, const struct message *m)
{
    struct reader r = reader_of(m->payload);
    struct ship_step step = ship_step_decode(&r);

    if (r.failed || m->host >= s->has_files.len)
        return !r.failed;
    if (step.kind != SHIP_WANT && step.kind != SHIP_WRITTEN) {
        if (s->fetcher)
            fetcher_take(s->fetcher, m->host, m->payload);
    } else if (!s->round || step.number != s->round) {
        return true; /* the host will start over with the next round */
    } else if (step.kind == SHIP_WANT) {
        shipment_note_wanted(s->shipment, step.bytes);
        awaited_take(&s->unanswered, m->host);
    } else {
        s->has_files.ptr[m->host] = true;
        awaited_take(&s->lacking, m->host);
        if (s->fetcher)
            fetcher_expect(s->fetcher, m->host);
    }
    return true;
}

void shipping_lose_hosts(struct shipping *s, struct span hosts)
{
    struct host_cursor at = host_set_between(hosts, 0, (uint32_t)s->has_files.len);

    for (uint32_t host; host_set_next(&at, &host);) {
        s->has_files.ptr[host] = false;
        if (s->fetcher)
            fetcher_lose(s->fetcher, host);
    }
    awaited_drop(&s->lacking, hosts);
    awaited_drop(&s->unanswered, hosts);
}

static bool lacks_files(const void *ctx, uint32_t host)
{
    return awaited_has(ctx, host);
}

void shipping_describe(const struct shipping *s, struct buf *out)
{
    buf_puts(out, "the shipped files (");
    shipment_describe(s->shipment, out);
    buf_puts(out, ") to reach ");
    progress_name_hosts(&s->job->plan->hosts, lacks_files, &s->lacking, out);
}
