/* When a pool sets a host aside. */
#include "pool/health.h"
#include "pool/task.h"
#include "unit/unit.h"

enum { SUSPECT, OTHER, FAILURES = 4 };

static struct leases leases;
static struct pool_health health;

/* A lease of one rank, which is only ever on HOST. */
static struct lease lease_on(uint32_t host)
{
    static const struct demand one = {1};
    static struct portion portions[] = {{SUSPECT, 1}, {OTHER, 1}};

    return (struct lease){.waiter.claim.demand = &one,
                          .serial = ++leases.started,
                          .portions = {&portions[host], 1},
                          .launch_failed_on = NO_HOST};
}

static void succeed_elsewhere(bool has_failed_on_suspect)
{
    struct lease l = lease_on(OTHER);

    l.waiter.claim.shuns = has_failed_on_suspect;
    health_note_success(&health, &l);
    health_advance(&health);
}

static void fail_on_suspect(void)
{
    struct lease l = lease_on(SUSPECT);
    struct parked_task *t = task_park((struct task_line){1, SPAN("work")}, 1, NULL);

    t->failed_on = health_note_failure(&health, &l, &(struct failure){.cause = "it failed"});
    health_hold_take(&health, t);
}

static size_t count_sick(void)
{
    struct sick_hosts sick = {0};

    health_list_sick(&health, &sick);

    size_t count = sick.count;
    sick_hosts_fini(&sick);
    return count;
}

static bool only_the_probe_convicts(void)
{
    static const struct host_info info[2] = {{1}, {1}};
    static struct hosts names;
    struct error err;

    hosts_add_list(&names, SPAN("a,b"), &err);
    slots_init(&leases.slots, &names, info);
    health = (struct pool_health){.loop = loop_new(&err), .leases = &leases, .can_probe = true};
    for (int i = 0; i < 100; i++)
        succeed_elsewhere(false);
    for (int i = 0; i < FAILURES; i++)
        fail_on_suspect();
    succeed_elsewhere(false);

    bool is_probing = health.to_run.count == 1;
    succeed_elsewhere(true); /* a flaky job's restart */

    bool was_spared = count_sick() == 0;
    health_note_probe(&health, SUSPECT, true);
    health_advance(&health);
    return is_probing && was_spared && count_sick() == 1 && health.to_run.count == FAILURES;
}

static void only_the_probe_convicts_a_host_that_is_being_probed(void **state)
{
    assert_in_child(only_the_probe_convicts);
}

SUITE(pool_health)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_probe_convicts_a_host_that_is_being_probed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
