#include "hosts/membership.h"

#include "base/log.h"
#include "placement/host_set.h"

enum {
    FIRST_SETTLE_MS = 3000, /* how long to wait for more hosts, once there are enough */
    SETTLE_MS = 1000,       /* the same, at a restart or a growth */
    RETRY_MS = 10000,       /* between tries to reach lost hosts while the job runs */
};

void membership_init(struct membership *m, struct fleet *fleet, struct checks *checks)
{
    *m = (struct membership){.fleet = fleet, .checks = checks};
    lineup_init(&m->lineup, fleet->most);
}

void membership_fini(struct membership *m)
{
    membership_rest(m);
    lineup_fini(&m->lineup);
}

static void enter(struct membership *m, enum membership_phase phase)
{
    m->phase = phase;
    m->settling = false;
    timer_stop(&m->settle);
    timer_stop(&m->retry);
    timer_stop(&m->deadline);
}

void membership_rest(struct membership *m)
{
    enter(m, MEMBERSHIP_IDLE);
}

static void hosts_are_late(void *ctx)
{
    fleet_give_up_waiting(ctx);
}

/* The machine that takes a lost host's number is not to blame for that host's failures. Spares wait
 * outside the fleet, so one must be let in to take a suspect's ranks. */
static void review_volunteers(struct membership *m)
{
    struct fleet *f = m->fleet;

    for (uint32_t host = 0; host < roster_size(&f->roster); host++)
        if (f->roster.states[host] != HOST_UP)
            lineup_clear_blame(&m->lineup, host);
    fleet_restore(f);
    if (lineup_has_suspect(&m->lineup))
        fleet_add_waiting(f);
    if (f->plan->tree.launch_ms)
        timer_start(&m->deadline, f->loop, f->plan->tree.launch_ms, hosts_are_late, f);
}

void membership_await(struct membership *m, uint32_t blamed_host)
{
    enter(m, MEMBERSHIP_WAITING);
    if (m->fleet->stage == FLEET_GATHERING)
        return;
    lineup_blame(&m->lineup, blamed_host);
    for (uint32_t host = 0; m->checks && host < roster_size(&m->fleet->roster); host++)
        checks_doubt(m->checks, host);
    if (fleet_hosts_volunteer(m->fleet))
        review_volunteers(m);
    else
        fleet_restore(m->fleet);
}

/* True once MS have passed since the first call. */
static bool has_settled(struct membership *m, uint32_t ms)
{
    if (!m->settling)
        timer_start(&m->settle, m->fleet->loop, ms, NULL, NULL);
    m->settling = true;
    return !timer_running(&m->settle);
}

static size_t sick_hosts(const struct membership *m)
{
    return checks_count(m->checks, HEALTH_SICK);
}

static size_t usable_hosts(const struct membership *m)
{
    return m->fleet->roster.up - MIN(sick_hosts(m), m->fleet->roster.up);
}

/* A sick host keeps its number, so a volunteer that is to replace it needs a new one. */
static void let_in_volunteers(struct membership *m)
{
    struct fleet *f = m->fleet;

    fleet_restore(f);
    for (uint32_t size = 0; size != roster_size(&f->roster) && sick_hosts(m) &&
                            roster_size(&f->roster) < f->most + sick_hosts(m);) {
        size = roster_size(&f->roster);
        fleet_add_waiting(f);
    }
}

/* Whether the job is meant to go on with hosts that have yet to join. */
static bool expects_volunteers(const struct membership *m)
{
    const struct options *o = m->fleet->plan->options;

    return fleet_hosts_volunteer(m->fleet) && (o->spares || o->elastic);
}

bool membership_is_too_sick(const struct membership *m)
{
    const struct roster *r = &m->fleet->roster;
    size_t hopeful = fleet_hosts_volunteer(m->fleet) ? roster_size(r) : roster_size(r) - r->failed;

    return sick_hosts(m) && !checks_count(m->checks, HEALTH_TESTING) && !expects_volunteers(m) &&
           hopeful < m->fleet->least + sick_hosts(m);
}

static bool has_enough_hosts(struct membership *m)
{
    struct fleet *f = m->fleet;
    const struct roster *r = &f->roster;

    if (usable_hosts(m) < f->least)
        return false;
    if (r->starting + r->detached == 0)
        return true;
    /* A restart does not wait for slow logins that it can do without. Volunteers need no login. */
    if (m->is_restart && usable_hosts(m) >= f->most && !r->detached && !fleet_hosts_volunteer(f))
        return true;
    return has_settled(m, m->is_restart ? SETTLE_MS : FIRST_SETTLE_MS);
}

bool membership_is_ready(struct membership *m)
{
    struct fleet *f = m->fleet;

    /* The hosts are checked together, and so only once enough of them are up. */
    if ((checks_count(m->checks, HEALTH_TESTING) || has_enough_hosts(m)) &&
        checks_advance(m->checks))
        return false;
    if (fleet_hosts_volunteer(f))
        let_in_volunteers(m);
    if (sick_hosts(m) && expects_volunteers(m) && f->plan->tree.launch_ms &&
        !timer_running(&m->deadline))
        timer_start(&m->deadline, f->loop, f->plan->tree.launch_ms, hosts_are_late, f);
    return has_enough_hosts(m) && !checks_advance(m->checks);
}

static void tell_replacement(void *ctx, struct replacement r)
{
    const struct roster *roster = ctx;
    char *const *names = roster->names.v;

    if (r.set_aside)
        notice("%s is set aside, having been blamed again and again; %s takes its place",
               names[r.old], names[r.new]);
    else if (roster->states[r.old] == HOST_ABSENT)
        return;
    else if (r.new != NO_HOST)
        notice("%s takes the place of %s", names[r.new], names[r.old]);
    else
        notice("going on without %s", names[r.old]);
}

void membership_choose(struct membership *m, struct buf *up)
{
    struct fleet *f = m->fleet;

    enter(m, MEMBERSHIP_CHOSEN);
    m->is_restart = true;
    for (uint32_t host = 0; host < roster_size(&f->roster); host++)
        host_set_add(up, host,
                     f->roster.states[host] == HOST_UP &&
                         checks_health(m->checks, host) != HEALTH_SICK);
    m->has_lineup = f->plan->tree.resilient || roster_size(&f->roster) > f->most;
    if (m->has_lineup)
        lineup_choose(&m->lineup, buf_span(up), tell_replacement, &f->roster);
}

static void retry_lost_hosts(void *ctx)
{
    fleet_restore(ctx);
}

bool membership_should_grow(struct membership *m, struct error *why)
{
    struct fleet *f = m->fleet;
    size_t active = m->lineup.nactive;

    if (fleet_hosts_volunteer(f))
        let_in_volunteers(m);
    else if (f->roster.failed && !timer_running(&m->retry))
        timer_start(&m->retry, f->loop, RETRY_MS, retry_lost_hosts, f);
    if (active == f->most || usable_hosts(m) <= active) {
        m->settling = false;
        return false;
    }
    if (usable_hosts(m) < f->most && !has_settled(m, SETTLE_MS))
        return false;
    fail(why, "more hosts have come, so the job grows from %zu to %zu", active,
         MIN(usable_hosts(m), f->most));
    return true;
}

bool membership_may_lack_hosts(const struct membership *m)
{
    return m->fleet->least < roster_size(&m->fleet->roster);
}

void membership_list_spares(const struct membership *m,
                            bool (*is_used)(const void *ctx, uint32_t host), const void *ctx,
                            struct strv *names)
{
    const struct roster *r = &m->fleet->roster;
    bool *is_active = xcalloc(roster_size(r), sizeof *is_active);

    for (size_t i = 0; i < m->lineup.nactive; i++)
        is_active[m->lineup.active[i]] = true;
    for (uint32_t host = 0; m->has_lineup && host < roster_size(r); host++)
        if (r->states[host] == HOST_UP && !is_active[host] && !is_used(ctx, host) &&
            checks_health(m->checks, host) != HEALTH_SICK)
            strv_add(names, r->names.v[host]);
    fleet_list_waiting(m->fleet, names);
    free(is_active);
}
