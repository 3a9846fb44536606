#include "pool/health.h"

#include "base/log.h"
#include "base/text.h"

enum {
    STREAK_MIN = 3,                /* failures in a row; fewer prove nothing */
    STREAK_MIN_AMID_FAILURES = 48, /* see least_streak */
    STREAK_MAX = 64,               /* if this many are no surprise, tasks fail everywhere */
    PROBES_MAX = 3,                /* a task that a sick host failed may also be bad in itself */
    REST_MS = 1000,
    SICK_REST_MS = 60000,
    LONGEST_REST_MS = 3600 * 1000,
    SUCCESSES_TO_REGAIN_SLOT = 64, /* after a shortage */
};

/* A streak is suspect if it is less likely than this. A sweep has many chances to show one by luck
 * while it runs, and only one for each host at its end. */
static const double CHANCE_MIDWAY = 1e-4, CHANCE_AT_END = 1e-2;

/* A host may be fit for a task's shell and not for the ranks that it launches, or the reverse. So
 * only a success of the same kind ends a streak. */
enum kind { KIND_JOB = 1, KIND_LAUNCH = 2 };

struct host_health {
    struct pool_health *all;
    uint32_t host;
    uint64_t successes, excused;
    uint64_t latest_failure; /* the highest serial of a lease that has failed here */

    /* The present streak of failures. */
    enum { HEALTHY, SUSPECT, SICK } state;
    struct list_link in_suspects;
    uint32_t streak, failed_probes;
    uint64_t first_serial;
    unsigned kinds;
    bool ran_something;
    bool is_probing, probe_succeeded;
    uint32_t cured; /* the jobs that failed here and have since succeeded elsewhere */
    char *cause;    /* of the last failure */
    char *words;    /* NULL, or the last lines of a check that has failed */
    struct list held;
    struct timer rest;
    uint64_t rest_ms;
};

static struct host_slots *slots_of(const struct host_health *r)
{
    return &r->all->leases->slots.v[r->host];
}

static const char *name_of(const struct host_health *r)
{
    return r->all->leases->slots.names.v[r->host].name;
}

static struct host_health *record_of(struct pool_health *h, uint32_t host)
{
    while (h->count <= host)
        *PUSH(h->hosts, h->count) = NULL;
    if (!h->hosts[host]) {
        h->hosts[host] = NEW(struct host_health);
        *h->hosts[host] = (struct host_health){.all = h, .host = host};
    }
    return h->hosts[host];
}

static enum kind kind_of(const struct lease *l)
{
    return l->waiter.claim.is_launch ? KIND_LAUNCH : KIND_JOB;
}

static void set_avoided(struct host_health *r, bool is_avoided)
{
    if (slots_of(r)->is_avoided == is_avoided)
        return;
    slots_of(r)->is_avoided = is_avoided;
    leases_review_queue(r->all->leases);
}

static void end_rest(void *ctx)
{
    struct host_health *r = ctx;

    if (r->is_probing)
        return;
    slots_of(r)->is_failing = false;
    r->all->leases->may_start = true;
    set_avoided(r, false);
}

static void rest(struct host_health *r, uint64_t least_ms)
{
    r->rest_ms = MIN(MAX(2 * r->rest_ms, least_ms), LONGEST_REST_MS);
    timer_start(&r->rest, r->all->loop, r->rest_ms, end_rest, r);
    set_avoided(r, true);
}

static void hand_back(struct host_health *r, struct list *to, size_t count)
{
    for (; count && r->held.count; count--) {
        struct list_link *first = r->held.first;

        list_remove(&r->held, first);
        list_append(to, first);
        r->all->held--;
    }
}

static void excuse(struct host_health *r, uint32_t failures)
{
    r->excused += failures;
    r->all->excused += failures;
}

static void clear(struct host_health *r)
{
    if (!r->streak && r->state == HEALTHY)
        return;
    if (r->state == SUSPECT)
        list_remove(&r->all->suspects, &r->in_suspects);
    if (r->state != SICK)
        excuse(r, r->streak);
    hand_back(r, &r->all->failed, SIZE_MAX);
    timer_stop(&r->rest);
    free(r->cause);
    free(r->words);
    *r = (struct host_health){.all = r->all,
                              .host = r->host,
                              .successes = r->successes,
                              .excused = r->excused,
                              .latest_failure = r->latest_failure};
    end_rest(r);
}

static void set_aside(struct host_health *r)
{
    if (r->state == SUSPECT)
        list_remove(&r->all->suspects, &r->in_suspects);
    r->state = SICK;
    r->is_probing = false;
    hand_back(r, &r->all->to_run, SIZE_MAX);
}

static void convict(struct host_health *r)
{
    notice("setting %s aside, since %u %s%s in a row failed there while others succeeded: %s",
           name_of(r), r->streak, r->all->can_probe ? "task" : "job", plural(r->streak), r->cause);
    set_aside(r);
    rest(r, SICK_REST_MS);
}

static void suspect(struct host_health *r, uint64_t rest_ms)
{
    if (r->state == HEALTHY) {
        r->state = SUSPECT;
        list_append(&r->all->suspects, &r->in_suspects);
    }
    rest(r, rest_ms);
}

static bool is_unlikely(double failure_rate, uint32_t streak, double chance)
{
    double likelihood = 1;

    for (uint32_t i = 0; i < streak && likelihood > chance; i++)
        likelihood *= failure_rate;
    return likelihood <= chance;
}

/* Where many tasks fail on the other hosts too, a pattern in the task file can deal one host a long
 * run of bad lines. A host that has had successes then needs far more evidence against it. That
 * costs no task, since the failed ones are held until the host is judged. */
static uint32_t least_streak(const struct host_health *r, double failures, double successes)
{
    return r->successes && failures > 0 && 9 * failures >= successes ? STREAK_MIN_AMID_FAILURES
                                                                     : STREAK_MIN;
}

/* Other hosts' present streaks are left out, since several sick hosts would hide each other. */
static bool is_surprising(const struct host_health *r)
{
    double failures = (double)(r->all->excused - r->excused);
    double successes = (double)(r->all->successes - r->successes);

    return r->streak >= least_streak(r, failures, successes) &&
           is_unlikely((failures + 1) / (failures + successes + 2), r->streak, CHANCE_MIDWAY);
}

void health_note_success(struct pool_health *h, const struct lease *l)
{
    const struct claim *claim = &l->waiter.claim;

    h->latest_success = MAX(h->latest_success, l->serial);
    for (const struct portion *p = l->portions.v; p < l->portions.v + l->portions.count; p++) {
        struct host_health *r = record_of(h, p->host);

        h->successes++;
        if (++r->successes % SUCCESSES_TO_REGAIN_SLOT == 0 && slots_of(r)->withheld)
            slots_of(r)->withheld--;
        /* A job from before the streak says nothing of what has broken since. */
        if (l->serial < r->first_serial || !(r->kinds & kind_of(l)) || r->words)
            continue;
        if (r->state == SICK)
            notice("%s is in use again, since a job has succeeded there", name_of(r));
        clear(r);
    }
    if (l->task)
        l->task->launch_failed_on = NO_HOST;
    else if (claim->shuns && record_of(h, claim->shunned)->streak)
        h->hosts[claim->shunned]->cured++;
}

static bool all_are_suspects(const struct pool_health *h)
{
    const struct slots *slots = &h->leases->slots;

    for (uint32_t host = 0; host < slots->count; host++)
        if (slots->v[host].all.slots && slots->v[host].standing != STANDING_BARRED &&
            (host >= h->count || !h->hosts[host] || h->hosts[host]->state == HEALTHY))
            return false;
    return true;
}

static void add_to_streak(struct host_health *r, const struct lease *l, const struct failure *f)
{
    /* Long enough for the host's other jobs to fail too, if they are going to. */
    uint64_t rest_ms = REST_MS + 2 * (uint64_t)f->lasted_ms;
    struct pool_health *h = r->all;

    r->first_serial = r->streak++ ? MIN(r->first_serial, l->serial) : l->serial;
    r->latest_failure = MAX(r->latest_failure, l->serial);
    r->kinds |= kind_of(l);
    r->ran_something |= !f->ran_nothing;
    if (!r->words)
        xreplace(&r->cause, f->cause);
    slots_of(r)->is_failing = r->streak > 1;
    if (slots_of(r)->is_avoided)
        return;
    if (r->state != HEALTHY || is_surprising(r))
        suspect(r, rest_ms);
    else if (r->streak >= STREAK_MAX)
        clear(r);
    else
        timer_start(&r->rest, h->loop, rest_ms, end_rest, r);
    if (r->state == SUSPECT && all_are_suspects(h))
        LIST_FOR_EACH (each, &h->suspects, struct host_health, in_suspects)
            clear(each);
}

uint32_t health_note_failure(struct pool_health *h, struct lease *l, const struct failure *f)
{
    struct claim *claim = &l->waiter.claim;
    const struct slots *slots = &h->leases->slots;
    uint32_t host = l->launch_failed_on; /* such a failure has been counted already */

    if (f->host >= l->portions.count || l->launch_lost_host)
        return NO_HOST;
    if (host == NO_HOST) {
        host = l->portions.v[f->host].host;
        if (!slots->v[host].all.slots || !slots_can_spare(slots, claim, host))
            return NO_HOST;
        add_to_streak(record_of(h, host), l, f);
    }
    if (l->task)
        l->task->launch_failed_on = host;
    claim->shuns = true;
    claim->shunned = host;
    return host;
}

void health_hold_take(struct pool_health *h, struct parked_task *t)
{
    struct host_health *r = record_of(h, t->failed_on);
    struct list *list = r->state == SICK ? &h->to_run : r->streak ? &r->held : &h->failed;

    list_append(list, &t->link);
    h->held += list == &r->held;
}

void health_note_probe(struct pool_health *h, uint32_t host, bool succeeded)
{
    struct host_health *r = record_of(h, host);

    r->probe_succeeded = r->is_probing && succeeded;
    if (!r->is_probing || succeeded)
        return;
    r->is_probing = false;
    if (++r->failed_probes == PROBES_MAX || !r->held.count)
        clear(r);
    else if (!timer_running(&r->rest))
        end_rest(r);
}

static void probe(struct host_health *r)
{
    LIST_ITEM(r->held.first, struct parked_task, link)->is_probe = true;
    hand_back(r, &r->all->to_run, 1);
    r->is_probing = true;
    r->cured = 0;
    set_avoided(r, true);
}

void health_advance(struct pool_health *h)
{
    LIST_FOR_EACH (r, &h->suspects, struct host_health, in_suspects) {
        bool others_succeed = h->latest_success > r->first_serial;
        /* Until then, a success of its own may yet clear the host. */
        bool is_idle = slots_of(r)->free.slots == slots_of(r)->all.slots;

        /* One restart that succeeds proves less than a probe, since its job may just be flaky. */
        bool is_proven = r->is_probing ? r->probe_succeeded : is_idle && 2 * r->cured > r->streak;

        if (is_proven || (others_succeed && is_idle && !h->can_probe))
            convict(r);
        else if (others_succeed && is_idle && r->held.count && !r->is_probing)
            probe(r);
    }
}

/* Failures on a host that has had no success are left out, since that host may be sick too. */
static uint64_t failures_where_jobs_succeed(const struct host_health *r)
{
    return r && r->successes && r->state != SICK ? r->excused + r->streak : 0;
}

/* Whether jobs used to succeed on the host, and one that began after the last success has failed.
 */
static bool has_begun_to_fail(const struct host_health *r)
{
    return r && r->successes && r->latest_failure > r->all->latest_success;
}

void health_conclude(struct pool_health *h, bool is_final)
{
    uint64_t all_failures = 0;
    size_t begun_to_fail = 0;

    for (size_t host = 0; host < h->count; host++) {
        all_failures += failures_where_jobs_succeed(h->hosts[host]);
        begun_to_fail += has_begun_to_fail(h->hosts[host]);
    }
    for (size_t host = 0; host < h->count; host++) {
        struct host_health *r = h->hosts[host];

        if (!r || !r->held.count)
            continue;

        double failures = (double)(all_failures - failures_where_jobs_succeed(r));
        double successes = (double)(h->successes - r->successes);
        bool others_succeed = h->latest_success > r->first_serial ||
                              (successes > 0 && begun_to_fail == has_begun_to_fail(r));
        if (!is_final && others_succeed &&
            (r->streak >= least_streak(r, failures, successes) || !r->ran_something) &&
            is_unlikely(failures / (failures + successes), r->streak, CHANCE_AT_END)) {
            suspect(r, REST_MS);
            probe(r);
        } else {
            clear(r);
        }
    }
}

void health_forget(struct pool_health *h, uint32_t host)
{
    struct host_health *r = record_of(h, host);

    if (r->state == SUSPECT)
        hand_back(r, &h->to_run, SIZE_MAX);
    clear(r);
}

void health_condemn(struct pool_health *h, uint32_t host, const char *why, struct span words)
{
    struct host_health *r = record_of(h, host);

    set_aside(r);
    xreplace(&r->cause, why);
    r->words = span_dup(words);
    slots_set_standing(&h->leases->slots, host, STANDING_BARRED);
    leases_review_queue(h->leases);
}

void health_list_sick(const struct pool_health *h, struct sick_hosts *out)
{
    for (size_t host = 0; host < h->count; host++) {
        const struct host_health *r = h->hosts[host];

        if (r && r->state == SICK)
            *PUSH(out->v, out->count) =
                (struct sick_host){.name = xstrdup(name_of(r)),
                                   .message = xstrdup(r->cause),
                                   .last_lines = xstrdup(r->words ? r->words : "")};
    }
}
