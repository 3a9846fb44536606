#include "hosts/checks.h"

#include "blame/words.h"
#include "placement/host_set.h"

enum {
    LINES_KEPT = 10,
    /* If no pair passes, other pairs are tried: three ways find the good pair among three hosts. */
    PAIRINGS_MAX = 3,
};

enum round { ROUND_NONE, ROUND_ALONE, ROUND_PAIRS, ROUND_RETRIAL };

struct checked_host {
    enum health health;
    struct trial *trial; /* the one that this host leads, or NULL */
    bool is_partner;     /* the second host of some trial */
};

struct checks {
    struct fleet *fleet;
    const struct checks_ops *ops;
    void *ctx;
    struct checked_host *hosts;
    size_t nhosts;
    size_t counts[HEALTH_SICK + 1];

    enum round round;
    size_t trials;     /* that are under way */
    unsigned pairings; /* how many ways of pairing the hosts have been tried */
    bool trial_has_ended;
    struct trial *last_failed_pair;
};

struct checks *checks_new(struct fleet *fleet, const struct checks_ops *ops, void *ctx)
{
    if (!fleet->plan->options->check && !fleet->plan->options->check_pairs)
        return NULL;

    struct checks *c = NEW(struct checks);

    *c = (struct checks){.fleet = fleet, .ops = ops, .ctx = ctx};
    return c;
}

static void keep_failed_pair(struct checks *c, struct trial *t)
{
    if (c->last_failed_pair)
        trial_free(c->last_failed_pair);
    c->last_failed_pair = t;
}

void checks_free(struct checks *c)
{
    if (!c)
        return;
    for (size_t host = 0; host < c->nhosts; host++)
        if (c->hosts[host].trial)
            trial_free(c->hosts[host].trial);
    keep_failed_pair(c, NULL);
    free(c->hosts);
    free(c);
}

enum health checks_health(const struct checks *c, uint32_t host)
{
    return !c ? HEALTH_GOOD : host < c->nhosts ? c->hosts[host].health : HEALTH_UNKNOWN;
}

size_t checks_count(const struct checks *c, enum health health)
{
    return c ? c->counts[health] : 0;
}

static void set_health(struct checks *c, uint32_t host, enum health health)
{
    c->counts[c->hosts[host].health]--;
    c->counts[health]++;
    c->hosts[host].health = health;
}

void checks_doubt(struct checks *c, uint32_t host)
{
    if (c && checks_health(c, host) == HEALTH_GOOD)
        set_health(c, host, HEALTH_UNKNOWN);
}

static const char *name_of(const struct checks *c, uint32_t host)
{
    return c->fleet->roster.names.v[host];
}

/* WHAT starts the sentence that the trial's failure ends. */
static void condemn(struct checks *c, uint32_t host, const struct trial *t,
                    const struct error *what)
{
    struct buf lines = {0};
    struct error why;

    set_health(c, host, HEALTH_SICK);
    fail(&why, "%s: it %s", what->cause, t->failure);
    last_lines(buf_span(&t->words), LINES_KEPT, &lines);
    c->ops->sick(c->ctx, host, &why, buf_span(&lines));
    buf_fini(&lines);
}

static void start_trial(struct checks *c, uint32_t first, uint32_t second)
{
    const struct options *o = c->fleet->plan->options;
    struct trial *t =
        trial_start(c->fleet, second == NO_HOST ? o->check : o->check_pairs, first, second);

    c->hosts[first].trial = t;
    c->trials++;
    c->trial_has_ended |= t->stage == TRIAL_OVER;
    if (second != NO_HOST)
        c->hosts[second].is_partner = true;
}

static bool is_testing(const struct checks *c, uint32_t host)
{
    return c->hosts[host].health == HEALTH_TESTING;
}

/* Takes the trial. A host that was lost meanwhile is no longer being tested, and a failure beside
 * a lost partner proves nothing. */
static void judge(struct checks *c, struct trial *t)
{
    uint32_t first = t->hosts[0], second = t->hosts[1];
    struct error what;

    if (second != NO_HOST)
        c->hosts[second].is_partner = false;
    for (size_t i = 0; !t->failure && c->round != ROUND_ALONE && i < t->nhosts; i++)
        if (is_testing(c, t->hosts[i]))
            set_health(c, t->hosts[i], HEALTH_GOOD);
    if (t->failure && c->round == ROUND_PAIRS) {
        keep_failed_pair(c, t);
        return;
    }
    if (t->failure && is_testing(c, first) && c->round == ROUND_ALONE) {
        fail(&what, "--check failed on %s", name_of(c, first));
        condemn(c, first, t, &what);
    } else if (t->failure && is_testing(c, first) && c->hosts[second].health == HEALTH_GOOD) {
        fail(&what, "--check-pairs failed on %s, beside %s, which had passed", name_of(c, first),
             name_of(c, second));
        condemn(c, first, t, &what);
    }
    trial_free(t);
}

static void judge_ended_trials(struct checks *c)
{
    c->trial_has_ended = false;
    for (struct checked_host *h = c->hosts; h < c->hosts + c->nhosts; h++) {
        struct trial *t = h->trial;

        if (t && t->stage == TRIAL_OVER) {
            h->trial = NULL;
            c->trials--;
            judge(c, t);
        }
    }
}

static void begin_with_due_hosts(struct checks *c)
{
    const struct roster *r = &c->fleet->roster;

    while (c->nhosts < roster_size(r)) {
        PUSH(c->hosts, c->nhosts);
        c->counts[HEALTH_UNKNOWN]++;
    }
    for (uint32_t host = 0; c->counts[HEALTH_UNKNOWN] && host < c->nhosts; host++) {
        if (c->hosts[host].health != HEALTH_UNKNOWN || r->states[host] != HOST_UP)
            continue;
        set_health(c, host, HEALTH_TESTING);
        c->round = ROUND_ALONE;
        if (c->fleet->plan->options->check)
            start_trial(c, host, NO_HOST);
    }
    c->pairings = 0;
}

/* Neighbours first, then each host with its other neighbour, then with one from the far half. */
static void pair_up(struct checks *c)
{
    uint32_t *v = NULL;
    size_t count = 0;

    for (uint32_t host = 0; host < c->nhosts; host++)
        if (is_testing(c, host))
            *PUSH(v, count) = host;
    for (size_t i = 0; i < count / 2; i++) {
        if (c->pairings < 2)
            start_trial(c, v[2 * i + c->pairings], v[(2 * i + c->pairings + 1) % count]);
        else
            start_trial(c, v[i], v[i + (count + 1) / 2]);
    }
    c->pairings += count == 2 ? PAIRINGS_MAX : 1;
    c->round = ROUND_PAIRS;
    free(v);
}

/* A good host vouches for one other at a time, so that two runs never compete for its GPUs. */
static void retry_beside_good_hosts(struct checks *c)
{
    uint32_t good = 0;

    c->round = ROUND_RETRIAL;
    for (uint32_t host = 0; host < c->nhosts; host++) {
        while (good < c->nhosts &&
               (c->hosts[good].health != HEALTH_GOOD || c->hosts[good].is_partner))
            good++;
        if (good < c->nhosts && is_testing(c, host))
            start_trial(c, host, good);
    }
}

static void finish(struct checks *c, const struct trial *failed_pair)
{
    struct error what;

    for (uint32_t host = 0; host < c->nhosts; host++) {
        if (is_testing(c, host) && failed_pair) {
            fail(&what,
                 "--check-pairs failed on every pair, so muster cannot tell whether %s is at fault",
                 name_of(c, host));
            condemn(c, host, failed_pair, &what);
        } else if (is_testing(c, host)) {
            set_health(c, host, HEALTH_GOOD);
        }
    }
    keep_failed_pair(c, NULL);
    c->round = ROUND_NONE;
}

static void begin_next_round(struct checks *c)
{
    size_t testing = c->counts[HEALTH_TESTING], good = c->counts[HEALTH_GOOD];

    if (!c->fleet->plan->options->check_pairs || !testing || (testing == 1 && !good))
        finish(c, NULL);
    else if (good && (c->pairings || testing == 1))
        retry_beside_good_hosts(c);
    else if (c->pairings < PAIRINGS_MAX)
        pair_up(c);
    else
        finish(c, c->last_failed_pair);
}

bool checks_advance(struct checks *c)
{
    while (c) {
        if (c->trial_has_ended)
            judge_ended_trials(c);
        if (c->round == ROUND_NONE)
            begin_with_due_hosts(c);
        if (c->round == ROUND_NONE)
            return false;
        if (c->trials && !c->trial_has_ended)
            return true;
        if (!c->trials)
            begin_next_round(c);
    }
    return false;
}

static void pass_to_trial(struct checks *c, uint32_t leader, const struct message *m)
{
    struct trial *t = leader < c->nhosts ? c->hosts[leader].trial : NULL;

    if (t) {
        trial_take(t, m);
        c->trial_has_ended |= t->stage == TRIAL_OVER;
    }
}

bool checks_take(struct checks *c, const struct message *m)
{
    if (c && (m->type == MSG_LOST || m->type == MSG_REATTACHED)) {
        for (uint32_t host = 0; host < c->nhosts; host++) {
            if (m->type == MSG_LOST && host_set_has(m->hosts, host))
                set_health(c, host, HEALTH_UNKNOWN);
            pass_to_trial(c, host, m);
        }
    }
    if (!c || trial_leader(m) == NO_HOST)
        return false;
    pass_to_trial(c, trial_leader(m), m);
    return true;
}
