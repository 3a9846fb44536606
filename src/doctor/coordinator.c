#include "doctor/coordinator.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "blame/words.h"
#include "doctor/net_probe.h"
#include "doctor/print.h"
#include "placement/host_set.h"
#include "placement/networks.h"

enum {
    EVERY_PAIR_UP_TO = 32, /* hosts; beyond that each tries SAMPLED_PEERS others */
    SAMPLED_PEERS = 8,
    ADDRESSES_TRIED = 16,
    PAIRS_NAMED = 10,
    NETWORKS_NAMED = 16,
};

enum doctor_stage { DOCTOR_WAITING, DOCTOR_EXAMINING, DOCTOR_PROBING, DOCTOR_DONE };

struct examined_host {
    bool awaited;
    struct probe *probes;
    size_t nprobes;
};

struct network {
    struct address address;
    size_t tried, failed;
    char *example;
};

struct doctor {
    struct loop *loop;
    const struct options *options;
    const struct hosts *hosts;
    struct strv names;
    struct sender to;
    const struct host_info *info;
    enum doctor_stage stage;
    struct checkup checkup;
    struct examined_host *examined;
    size_t awaited;
    uint64_t asked_ms;
    struct timer deadline;
    struct network *networks;
    size_t nnetworks;
};

struct doctor *doctor_new(struct loop *loop, const struct plan *plan)
{
    struct doctor *d = NEW(struct doctor);
    size_t hosts = MAX(plan->hosts.count, plan->options->nodes);

    *d = (struct doctor){.loop = loop, .options = plan->options, .hosts = &plan->hosts};
    d->checkup =
        (struct checkup){.names = &d->names, .hosts = xcalloc(hosts, sizeof(struct findings))};
    d->examined = xcalloc(hosts, sizeof *d->examined);
    return d;
}

void doctor_free(struct doctor *d)
{
    if (!d)
        return;
    for (size_t host = 0; host < d->hosts->count; host++) {
        findings_fini(&d->checkup.hosts[host]);
        free(d->examined[host].probes);
    }
    for (size_t i = 0; i < d->nnetworks; i++)
        free(d->networks[i].example);
    findings_fini(&d->checkup.network);
    timer_stop(&d->deadline);
    free(d->checkup.hosts);
    free(d->examined);
    strv_fini(&d->names);
    free(d->networks);
    free(d);
}

void doctor_note_unreached(struct doctor *d, uint32_t host, const struct error *why)
{
    findings_add(&d->checkup.hosts[host], "login", why->hint[0] ? why->hint : "see the cause", "%s",
                 why->cause);
}

void doctor_note_check(struct doctor *d, uint32_t host, const struct error *why, struct span words)
{
    struct span gist = words_gist(words);

    if (why)
        findings_add(&d->checkup.hosts[host], "check", "mend the host, or give the job --spares",
                     "%s%s%.*s", why->cause, gist.len ? ": " : "", SPAN_ARG(gist));
    else
        findings_add(&d->checkup.hosts[host], "check", NULL, "passes");
}

static void out_of_time(void *ctx)
{
    struct doctor *d = ctx;

    for (size_t host = 0; host < d->names.count; host++) {
        if (d->examined[host].awaited)
            findings_add(&d->checkup.hosts[host], "examination",
                         "look for a hung file system there", "no answer within --launch-timeout");
        d->examined[host].awaited = false;
    }
    d->awaited = 0;
}

static void await(struct doctor *d, uint32_t host)
{
    uint32_t patience_ms = d->options->launch_ms;

    d->examined[host].awaited = true;
    d->awaited++;
    if (patience_ms)
        timer_start(&d->deadline, d->loop, patience_ms, out_of_time, d);
}

static void note_link(struct doctor *d, uint32_t host)
{
    const struct host_info *facts = &d->info[host];
    struct findings *f = &d->checkup.hosts[host];
    struct buf networks = {0};

    findings_add(f, "login", NULL, "works");
    findings_add(f, "link", NULL, "%s",
                 facts->link.size         ? "TCP"
                 : facts->unreached.count ? "over the agent, since TCP did not get through"
                                          : "none needed");
    for (size_t i = 0; i < facts->interfaces.count; i++)
        buf_printf(&networks, "%s%s %s", i ? ", " : "", facts->interfaces.v[i].name,
                   address_format_network(&facts->interfaces.v[i].address).text);
    if (networks.len)
        findings_add(f, "networks", NULL, "%s", buf_string(&networks));
    buf_fini(&networks);
}

/* What is shipped need not be on the hosts yet. The job checks that it is on this one. */
static void encode_examined_programs(const struct options *o, struct buf *out)
{
    bool ships_program = o->ship || o->ship_env || o->ship_dir;
    struct apps apps = {0};

    apps_copy(&apps, &o->apps);
    for (struct app *app = apps.v; app < apps.v + apps.count; app++) {
        if (ships_program || strstr(app->argv.v[0], SHIP_PLACEHOLDER))
            xreplace(&app->argv.v[0], "");
        if (o->ship_dir || (app->directory && strstr(app->directory, SHIP_PLACEHOLDER)))
            xreplace(&app->directory, "/");
    }
    apps_encode(&apps, out);
    apps_fini(&apps);
}

void doctor_begin(struct doctor *d, struct sender to, uint32_t job, struct span hosts,
                  const struct host_info *info)
{
    struct host_cursor at = host_set_all(hosts);
    struct buf apps = {0};

    d->to = to;
    d->info = info;
    d->stage = DOCTOR_EXAMINING;
    for (size_t host = 0; host < d->hosts->count; host++)
        strv_add(&d->names, d->hosts->v[host].name);
    for (uint32_t host; host_set_next(&at, &host);) {
        note_link(d, host);
        await(d, host);
    }
    d->asked_ms = clock_wall_ms();
    encode_examined_programs(d->options, &apps);
    message_send(
        to, &(struct message){
                .type = MSG_EXAMINE, .world = job, .hosts = hosts, .payload = buf_span(&apps)});
    buf_fini(&apps);
}

bool doctor_take(struct doctor *d, const struct message *m)
{
    struct examined_host *h = &d->examined[m->host];
    struct reader r = reader_of(m->payload);

    if (!h->awaited || (m->type == MSG_FINDINGS) != (d->stage == DOCTOR_EXAMINING))
        return true;
    h->awaited = false;
    d->awaited--;
    if (m->type == MSG_FINDINGS) {
        findings_decode(&d->checkup.hosts[m->host], &r);
        findings_check_clock(&d->checkup.hosts[m->host], d->asked_ms, clock_wall_ms());
    }
    for (size_t i = 0; m->type == MSG_PROBED && i < h->nprobes; i++)
        h->probes[i].error = probe_decode(&r).error;
    return reader_done(&r);
}

static void send_probes(struct doctor *d, uint32_t host)
{
    struct examined_host *h = &d->examined[host];
    size_t count = d->names.count, peers = count <= EVERY_PAIR_UP_TO ? count - 1 : SAMPLED_PEERS;
    struct buf payload = {0};

    for (size_t i = 0; i < peers; i++) {
        uint32_t to = (uint32_t)((host + 1 + i * (count - 1) / peers) % count);
        const struct interfaces *theirs = &d->info[to].interfaces;
        uint16_t port = d->checkup.hosts[to].probe_port;

        for (size_t j = 0; port && j < MIN(theirs->count, ADDRESSES_TRIED); j++) {
            struct probe *p = PUSH(h->probes, h->nprobes);

            *p = (struct probe){.address = theirs->v[j].address, .port = port, .host = to};
            probe_encode(p, &payload);
        }
    }
    await(d, host);
    message_send(d->to,
                 &(struct message){.type = MSG_PROBE, .host = host, .payload = buf_span(&payload)});
    buf_fini(&payload);
}

static char *describe_failure(const struct doctor *d, uint32_t from, const struct probe *p)
{
    return xformat("%s cannot reach %s at %s: %s", d->names.v[from], d->names.v[p->host],
                   address_format(&p->address).text,
                   p->error == EADDRINUSE ? "another host answers there" : strerror((int)p->error));
}

static void tally(struct doctor *d, uint32_t from, const struct probe *p)
{
    struct network *n = d->networks;

    while (n < d->networks + d->nnetworks && !address_within(&p->address, &n->address))
        n++;
    if (n == d->networks + d->nnetworks) {
        if (d->nnetworks == NETWORKS_NAMED)
            return;
        n = PUSH(d->networks, d->nnetworks);
        n->address = p->address;
    }
    n->tried++;
    if (p->error && !n->failed++)
        n->example = describe_failure(d, from, p);
}

/* A pair of hosts that cannot connect over any network is reported by name, and is not counted
 * against any one network. */
static void judge_pairs(struct doctor *d)
{
    size_t cut = 0;

    for (uint32_t from = 0; from < d->names.count; from++) {
        const struct examined_host *p = &d->examined[from];

        for (size_t first = 0, end = 0; first < p->nprobes; first = end) {
            bool connected = false;

            for (; end < p->nprobes && p->probes[end].host == p->probes[first].host; end++)
                connected |= p->probes[end].error == 0;
            for (size_t i = first; connected && i < end; i++)
                tally(d, from, &p->probes[i]);
            if (connected || cut++ >= PAIRS_NAMED)
                continue;

            char *text = describe_failure(d, from, &p->probes[first]);
            findings_add(&d->checkup.network, "cut pair",
                         "ranks talk to each other directly, on any port; check the firewalls and "
                         "routes of both",
                         "%s", text);
            free(text);
        }
    }
    if (cut > PAIRS_NAMED)
        findings_add(&d->checkup.network, "cut pair", "as above", "and %zu more",
                     cut - PAIRS_NAMED);
}

static void judge_networks(struct doctor *d)
{
    struct addresses good = {0}, bad = {0};
    const char *pinned = d->options->net;

    networks_judge(d->info, d->names.count, &good, &bad);
    for (const struct network *n = d->networks; n && n < d->networks + d->nnetworks; n++) {
        struct address_text name = address_format_network(&n->address);
        struct interface example = {.name = "", .address = n->address};
        bool avoided = pinned ? strcmp(pinned, "none") != 0 && !interface_matches(&example, pinned)
                              : addresses_cover(&bad, &n->address);

        if (!n->failed)
            findings_add(&d->checkup.network, "network", NULL, "%s connects all %zu pair%s tried",
                         name.text, n->tried, plural(n->tried));
        else
            findings_add(&d->checkup.network, "network",
                         avoided ? NULL : "keep the ranks to a network that works, with --net",
                         "%s fails for %zu of %zu pairs%s (%s)", name.text, n->failed, n->tried,
                         avoided ? ", so muster keeps the ranks off it" : "", n->example);
    }
    addresses_fini(&good);
    addresses_fini(&bad);
}

static void conclude(struct doctor *d, struct buf *text)
{
    judge_pairs(d);
    judge_networks(d);
    d->checkup.sample = d->names.count <= EVERY_PAIR_UP_TO
                            ? "every pair"
                            : "each host and 8 others, spread evenly over the list";
    (d->options->json ? checkup_json : checkup_text)(&d->checkup, text);
}

bool doctor_advance(struct doctor *d, struct buf *text, size_t *problems)
{
    if (d->stage == DOCTOR_EXAMINING && d->awaited == 0) {
        d->stage = DOCTOR_PROBING;
        for (uint32_t host = 0; host < d->names.count; host++)
            if (d->checkup.hosts[host].clock_ms)
                send_probes(d, host);
    }
    if (d->stage != DOCTOR_PROBING || d->awaited)
        return false;
    d->stage = DOCTOR_DONE;
    timer_stop(&d->deadline);
    conclude(d, text);
    *problems = checkup_problems(&d->checkup, d->options->json);
    return true;
}
