#include "doctor/coordinator.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "doctor/print.h"
#include "job/networks.h"

enum {
    EVERY_PAIR_UP_TO = 32, /* hosts; beyond that each tries SAMPLED_PEERS others */
    SAMPLED_PEERS = 8,
    ADDRESSES_TRIED = 16,

    PAIRS_NAMED = 10,
    NETWORKS_NAMED = 16,
};

enum doctor_stage { DOCTOR_EXAMINING, DOCTOR_PROBING, DOCTOR_DONE };

struct probe {
    uint32_t to;
    const struct interface *interface;
    int error;
};

struct patient {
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
    struct run *run;
    enum doctor_stage stage;
    struct checkup checkup;
    struct patient *patients;
    size_t awaited;
    uint64_t asked_ms;
    struct timer deadline;
    struct network *networks;
    size_t nnetworks;
};

struct doctor *doctor_new(struct run *run)
{
    struct doctor *d = NEW(struct doctor);
    size_t hosts = MAX(run->job->plan->hosts.count, run->job->options->nodes);

    d->run = run;
    d->checkup = (struct checkup){&run->names, .hosts = xcalloc(hosts, sizeof(struct findings))};
    d->patients = xcalloc(hosts, sizeof *d->patients);
    return d;
}

void doctor_free(struct doctor *d)
{
    if (!d)
        return;
    for (size_t host = 0; host < d->run->names.count; host++) {
        findings_fini(&d->checkup.hosts[host]);
        free(d->patients[host].probes);
    }
    for (size_t i = 0; i < d->nnetworks; i++)
        free(d->networks[i].example);
    findings_fini(&d->checkup.network);
    timer_stop(&d->deadline);
    free(d->checkup.hosts);
    free(d->patients);
    free(d->networks);
    free(d);
}

void doctor_note_unreached(struct doctor *d, uint32_t host, const struct error *why)
{
    findings_add(&d->checkup.hosts[host], "login", why->hint[0] ? why->hint : "see the cause", "%s",
                 why->cause);
}

static void out_of_time(void *ctx)
{
    struct doctor *d = ctx;

    for (size_t host = 0; host < d->run->names.count; host++) {
        if (d->patients[host].awaited)
            findings_add(&d->checkup.hosts[host], "examination",
                         "look for a hung file system there", "no answer within --launch-timeout");
        d->patients[host].awaited = false;
    }
    d->awaited = 0;
}

static void await(struct doctor *d, uint32_t host)
{
    uint32_t patience_ms = d->run->job->options->launch_ms;

    d->patients[host].awaited = true;
    d->awaited++;
    if (patience_ms)
        timer_start(&d->deadline, d->run->job->loop, patience_ms, out_of_time, d);
}

static void note_link(struct doctor *d, uint32_t host)
{
    const struct host_info *facts = &d->run->facts[host];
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

void doctor_begin(struct doctor *d)
{
    struct run *run = d->run;
    struct buf apps = {0};

    for (uint32_t host = 0; host < run->names.count; host++) {
        if (run->states[host] == HOST_READY) {
            note_link(d, host);
            await(d, host);
        }
    }
    d->asked_ms = clock_wall_ms();
    apps_encode(&run->job->options->apps, &apps);
    relay_send(&run->relay, MSG_EXAMINE, &apps);
}

bool doctor_take(struct doctor *d, enum message type, uint32_t host, struct reader *r)
{
    struct patient *p = &d->patients[host];

    if (r->failed || !p->awaited || (type == MSG_FINDINGS) != (d->stage == DOCTOR_EXAMINING))
        return !r->failed;
    p->awaited = false;
    d->awaited--;
    if (type == MSG_FINDINGS) {
        findings_decode(&d->checkup.hosts[host], r);
        findings_check_clock(&d->checkup.hosts[host], d->asked_ms, clock_wall_ms());
    }
    for (size_t i = 0; type == MSG_PROBED && i < p->nprobes; i++)
        p->probes[i].error = (int)reader_u32(r);
    return reader_done(r);
}

static void send_probes(struct doctor *d, uint32_t host)
{
    struct run *run = d->run;
    struct patient *p = &d->patients[host];
    size_t count = run->names.count, peers = count <= EVERY_PAIR_UP_TO ? count - 1 : SAMPLED_PEERS;
    struct buf message = {0};

    buf_u32(&message, host);
    for (size_t i = 0; i < peers; i++) {
        uint32_t to = (uint32_t)((host + 1 + i * (count - 1) / peers) % count);
        const struct interfaces *theirs = &run->facts[to].interfaces;
        uint16_t port = d->checkup.hosts[to].probe_port;

        for (size_t j = 0; port && j < MIN(theirs->count, ADDRESSES_TRIED); j++) {
            *PUSH(p->probes, p->nprobes) = (struct probe){to, &theirs->v[j], 0};
            address_encode(&theirs->v[j].address, &message);
            buf_u16(&message, port);
            buf_u32(&message, to);
        }
    }
    await(d, host);
    relay_send(&run->relay, MSG_PROBE, &message);
}

static char *describe_failure(const struct doctor *d, uint32_t from, const struct probe *p)
{
    return xformat("%s cannot reach %s at %s: %s", d->run->names.v[from], d->run->names.v[p->to],
                   address_format(&p->interface->address).text,
                   p->error == EADDRINUSE ? "another host answers there" : strerror(p->error));
}

static void tally(struct doctor *d, uint32_t from, const struct probe *p)
{
    struct network *n = d->networks;

    while (n < d->networks + d->nnetworks && !address_within(&p->interface->address, &n->address))
        n++;
    if (n == d->networks + d->nnetworks) {
        if (d->nnetworks == NETWORKS_NAMED)
            return;
        n = PUSH(d->networks, d->nnetworks);
        n->address = p->interface->address;
    }
    n->tried++;
    if (p->error && !n->failed++)
        n->example = describe_failure(d, from, p);
}

/* A pair with no way at all is named itself, and not held against any one network. */
static void judge_pairs(struct doctor *d)
{
    size_t cut = 0;

    for (uint32_t from = 0; from < d->run->names.count; from++) {
        const struct patient *p = &d->patients[from];

        for (size_t first = 0, end = 0; first < p->nprobes; first = end) {
            bool connected = false;

            for (; end < p->nprobes && p->probes[end].to == p->probes[first].to; end++)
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
    const char *pinned = d->run->job->options->net;

    networks_judge(d->run->facts, d->run->names.count, &good, &bad);
    for (const struct network *n = d->networks; n && n < d->networks + d->nnetworks; n++) {
        struct address_text name = address_format_network(&n->address);
        struct interface example = {"", n->address};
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

static void conclude(struct doctor *d)
{
    struct run *run = d->run;
    struct buf text = {0};
    struct error why;

    judge_pairs(d);
    judge_networks(d);
    d->checkup.sample = run->names.count <= EVERY_PAIR_UP_TO
                            ? "every pair"
                            : "each host and 8 others, spread evenly over the list";
    (run->job->options->json ? checkup_json : checkup_text)(&d->checkup, &text);
    output_print(&run->job->output, buf_span(&text));
    buf_fini(&text);

    size_t problems = checkup_problems(&d->checkup);
    fail(&why, "found %zu problem%s", problems, plural(problems));
    if (problems)
        run_fail(run, CAUSE_START, &why);
}

bool doctor_advance(struct doctor *d)
{
    if (d->stage == DOCTOR_EXAMINING && d->awaited == 0) {
        d->stage = DOCTOR_PROBING;
        for (uint32_t host = 0; host < d->run->names.count; host++)
            if (d->checkup.hosts[host].clock_ms)
                send_probes(d, host);
    }
    if (d->stage == DOCTOR_PROBING && d->awaited == 0) {
        d->stage = DOCTOR_DONE;
        timer_stop(&d->deadline);
        conclude(d);
    }
    return d->stage == DOCTOR_DONE;
}
