#include "unit/unit.h"

#include "placement/rank_set.h"
#include "pmi/pmix/codec.h"
#include "pmi/pmix/jobinfo.h"

static int set_up(void **state)
{
    *state = fixture_new();
    return 0;
}

static int tear_down(void **state)
{
    fixture_free(*state);
    return 0;
}

static void assert_reply(struct pmi_client *c, const char *request, const char *expected)
{
    struct error err;

    assert_true(pmi_client_feed(c, span_of(request), &err));
    assert_string_equal(buf_string(pmi_client_output(c)), expected);
    buf_clear(pmi_client_output(c));
}

static void pmi1_takes_pieces_and_spaces(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmi_client_for_rank(f->pmi, FIXTURE_ID, 1, NULL);

    assert_reply(c, "cmd=put key=k val", "");
    assert_reply(c, "ue=a b=c\ncmd=get key=k\n",
                 "cmd=put_result rc=0\ncmd=get_result rc=0 value=a b=c\n");
    assert_reply(
        c,
        "cmd=publish_name service=my svc port=p\ncmd=lookup_name service=my svc\ncmd=barrier_in\n",
        "");
    fixture_settle(f);
    assert_reply(c, "",
                 "cmd=publish_result rc=0 info=ok\ncmd=lookup_result rc=0 info=ok port=p\n"
                 "cmd=barrier_out rc=0\n");
    pmi_client_free(c);
}

static struct pmi_client *pmix_client_of(struct fixture *f, uint32_t rank, const char *version)
{
    struct pmi_client *c = pmi_client_for_caller(f->pmi, NULL);
    struct buf hello = {0};
    struct error err;

    pmix_hello(&hello, FIXTURE_WORLD, rank, version);
    assert_true(pmi_client_feed(c, buf_span(&hello), &err));
    buf_clear(pmi_client_output(c));
    buf_fini(&hello);
    return c;
}

static struct pmi_client *pmix_client(struct fixture *f, uint32_t rank)
{
    return pmix_client_of(f, rank, "5.0.8");
}

static void send_take(struct pmi_client *c, struct buf *command)
{
    struct buf bytes = {0};
    struct error err;

    pmix_add_take(&bytes, command);
    assert_true(pmi_client_feed(c, buf_span(&bytes), &err));
    buf_fini(&bytes);
}

static void get(struct pmi_client *c, uint32_t rank)
{
    struct buf command = pmix_command(4);

    v21_add_string(v21_add_item(&command), SPAN(FIXTURE_WORLD));
    buf_u32(v21_add_item(&command), rank);
    v21_add_list(&command, 0);
    send_take(c, &command);
}

static int32_t take_status(struct pmi_client *c)
{
    struct reader r = reader_of(buf_span(pmi_client_output(c)));

    reader_take(&r, 20);

    int32_t status = (int32_t)reader_u32(&r);
    assert_false(r.failed);
    buf_clear(pmi_client_output(c));
    return status;
}

static void get_is_held_until_the_owner_commits_or_exits(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *asker = pmix_client(f, 0), *owner = pmix_client(f, 1);
    struct buf commit = pmix_command(2);

    get(asker, 1);
    get(owner, 0);
    assert_int_equal(pmi_client_output(asker)->len + pmi_client_output(owner)->len, 0);
    assert_int_equal(pmi_rank_phase(f->pmi, FIXTURE_ID, 0), PHASE_WAITING);
    pmi_rank_exited(f->pmi, FIXTURE_ID, 0);
    assert_int_equal(take_status(owner), -46);
    send_take(owner, &commit);
    assert_int_equal(take_status(asker), 0);

    get(asker, 3);
    get(owner, 3);
    assert_int_equal(f->fetches, 1);
    pmi_client_free(asker);
    pmi_client_free(owner);
}

static void fence_may_be_over_some_of_the_ranks(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmix_client(f, 1);
    struct buf fence = pmix_command(3);
    struct rank_set group = {0};

    v21_add_list(&fence, 2);
    v21_add_proc(&fence, FIXTURE_WORLD, 3);
    v21_add_proc(&fence, FIXTURE_WORLD, 1);
    v21_add_list(&fence, 0);
    send_take(c, &fence);
    assert_true(fence_name_decode(&group, buf_span(&f->fence_name)));
    assert_int_equal(rank_set_overlap(&group, FIXTURE_ID, 0, 4), 2);
    assert_int_equal(rank_set_overlap(&group, FIXTURE_ID, 2, 1), 0);
    fixture_settle(f);
    assert_int_equal(take_status(c), 0);
    rank_set_fini(&group);
    pmi_client_free(c);
}

static void connect_to(struct pmi_client *c, const char *world)
{
    struct buf connect = pmix_command(10);

    v21_add_list(&connect, 2);
    v21_add_proc(&connect, FIXTURE_WORLD, 1);
    v21_add_proc(&connect, world, 2);
    v21_add_list(&connect, 0);
    send_take(c, &connect);
}

static void rank_may_name_a_world_that_its_host_has_yet_to_hear_of(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmix_client(f, 1);
    struct world *late = world_of(2, 2);

    late->id++;
    xreplace(&late->name, "late@1");
    connect_to(c, late->name);
    assert_int_equal(f->fence_name.len, 0);
    pmi_add_world(f->pmi, late);
    fixture_settle(f); /* the host catches up */
    fixture_settle(f); /* the fence is released */
    assert_int_equal(take_status(c), 0);
    assert_int_equal(f->failures, 0);

    connect_to(c, "never@1");
    fixture_settle(f);
    assert_int_equal(f->failures, 1);
    pmi_client_free(c);
    pmi_remove_world(f->pmi, late->id);
    world_free(late);
}

static void die(struct fixture *f, uint32_t serial, uint32_t rank, uint32_t count)
{
    assert_true(
        pmi_take(f->pmi, &(struct message){MSG_DEATH, FIXTURE_ID, .death = {serial, rank, count}}));
}

static void register_for(struct pmi_client *c, int32_t code)
{
    struct buf command = pmix_command(13);

    v21_add_list(&command, 1);
    buf_u32(&command, (uint32_t)code);
    v21_add_list(&command, 0);
    send_take(c, &command);
}

/* EXPECTED has the source of each event that the client was sent, as a digit. */
static void assert_events(struct pmi_client *c, int32_t code, const char *expected)
{
    struct buf sources = {0};

    for (struct reader r = reader_of(buf_span(pmi_client_output(c))); reader_more(&r);) {
        uint32_t tag = (uint32_t)reader_u64(&r), length = reader_u32(&r);

        reader_u32(&r);

        struct reader event = reader_of(reader_take(&r, length));
        if (tag != 0)
            continue;
        assert_int_equal(reader_u8(v21_item(&event)), 12);
        assert_int_equal((int32_t)reader_u32(v21_item(&event)), code);
        assert_true(span_is(v21_string(v21_item(&event)), FIXTURE_WORLD));
        buf_decimal(&sources, reader_u32(&event));
    }
    assert_string_equal(buf_string(&sources), expected);
    buf_clear(pmi_client_output(c));
    buf_fini(&sources);
}

static void each_death_is_told_once_even_to_a_late_client(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *early = pmix_client(f, 0), *late = pmix_client(f, 1);

    register_for(early, -200);
    register_for(late, -3);
    die(f, 1, 3, 1);
    die(f, 1, 3, 1);
    die(f, 2, 2, 1);
    assert_events(early, -200, "32");
    assert_events(late, -200, "");
    register_for(late, -200);
    register_for(late, -200);
    assert_events(late, -200, "32");
    assert_false(pmi_rank_wants_signal(f->pmi, FIXTURE_ID, 0));
    assert_false(pmi_take(f->pmi, &(struct message){MSG_DEATH, FIXTURE_ID, .death = {3, 3, 2}}));
    pmi_client_free(early);
    pmi_client_free(late);
}

static void a_death_ends_waits_for_the_dead_and_repeats_other_fetches(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmix_client(f, 0);

    get(c, 2);
    get(c, 3);
    die(f, 1, 3, 1);
    assert_int_equal(take_status(c), -46);
    assert_int_equal(f->fetches, 3);
    get(c, 3);
    assert_int_equal(take_status(c), -46);
    assert_int_equal(f->fetches, 3);
    pmi_client_free(c);
}

static void mpich_reads_the_dead_in_order(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmi_client_for_rank(f->pmi, FIXTURE_ID, 0, NULL);

    assert_false(pmi_rank_wants_signal(f->pmi, FIXTURE_ID, 0));
    assert_reply(c, "cmd=init pmi_version=1\n",
                 "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2\n");
    assert_true(pmi_rank_wants_signal(f->pmi, FIXTURE_ID, 0));
    assert_reply(c, "cmd=get key=PMI_dead_processes\n", "cmd=get_result rc=0 value=\n");
    die(f, 1, 2, 2);
    die(f, 2, 1, 1);
    assert_reply(c, "cmd=get key=PMI_dead_processes\n", "cmd=get_result rc=0 value=2,3,1\n");
    pmi_client_free(c);
}

static void mpich_barrier_may_be_among_some_of_the_ranks(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmi_client_for_rank(f->pmi, FIXTURE_ID, 1, NULL);
    struct rank_set group = {0};
    struct error err;

    assert_reply(c, "cmd=barrier_in group=NODE:7\ncmd=barrier_in group=3,1:42\n", "");
    assert_true(fence_name_decode(&group, buf_span(&f->fence_name)));
    assert_int_equal(rank_set_overlap(&group, FIXTURE_ID, 0, 4), 2);
    assert_int_equal(rank_set_overlap(&group, FIXTURE_ID, 3, 1), 1);
    fixture_settle(f);
    assert_reply(c, "", "cmd=barrier_out rc=0 tag=7\ncmd=barrier_out rc=0 tag=42\n");
    assert_false(pmi_client_feed(c, SPAN("cmd=barrier_in group=1,4:0\n"), &err));
    assert_holds(err.cause, "not in its world");
    rank_set_fini(&group);
    pmi_client_free(c);
}

static void caller_on_the_port_must_first_name_a_rank_of_this_host(void **state)
{
    static const char *const wrong[] = {"cmd=get key=k\n", "mcmd=spawn\n", "cmd=initack pmiid=2\n"};
    struct fixture *f = *state;
    struct pmi_client *c = pmi_client_for_port(f->pmi, FIXTURE_ID, NULL);
    struct error err;

    for (size_t i = 0; i < LENGTH(wrong); i++) {
        assert_false(pmi_client_feed(c, span_of(wrong[i]), &err));
        assert_holds(err.cause, "refused a caller on the PMI port of n1");
    }
    assert_reply(c, "cmd=initack pmiid=1\n",
                 "cmd=initack\ncmd=set size=4\ncmd=set rank=1\ncmd=set debug=0\n");
    pmi_client_free(c);
}

static void spawn_carries_the_keys_that_name_hosts(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmi_client_for_rank(f->pmi, FIXTURE_ID, 0, NULL);
    struct apps apps = {0};

    assert_reply(
        c,
        "mcmd=spawn\nnprocs=1\nexecname=p\ninfo_key_0=hostfile\ninfo_val_0=a\n"
        "info_key_1=add-host\ninfo_val_1=b\ninfo_key_2=add-hostfile\ninfo_val_2=c\nendcmd\n",
        "");

    struct reader r = reader_of(buf_span(&f->spawn));
    apps_decode(&apps, &r);
    assert_string_equal(apps.v->hostfile, "a");
    assert_string_equal(apps.v->add_hosts, "b");
    assert_string_equal(apps.v->add_hostfile, "c");
    apps_fini(&apps);
    pmi_client_free(c);
}

static void commit(struct pmi_client *c, const char *text)
{
    struct buf command = pmix_command(2);

    buf_u8(v21_add_item(&command), 1);
    buf_u8(v21_add_item(&command), 1);
    v21_add_bytes(&command, span_of(text));
    send_take(c, &command);
}

/* A rank's first get on its host is also sent the other ranks there, even if it asks for itself. */
static void neighbours_are_sent_the_latest_commit(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *owner = pmix_client(f, 1);

    for (const char *const *text = (const char *[]){"the first", "a second", NULL}; *text; text++) {
        struct pmi_client *asker = pmix_client(f, 0);
        const struct buf *reply = pmi_client_output(asker);

        commit(asker, "own");
        commit(owner, *text);
        get(asker, 0);
        assert_non_null(memmem(reply->ptr, reply->len, *text, strlen(*text)));
        pmi_client_free(asker);
    }
    pmi_client_free(owner);
}

static void client_keeps_no_large_buffer(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *c = pmix_client(f, 0);
    char *text = xformat("%050000d", 0);
    struct error err;

    commit(c, text);
    get(c, 0);
    assert_true(c->out.len > 50000);
    buf_clear(&c->out);
    assert_true(pmi_client_feed(c, NO_BYTES, &err));
    assert_true(c->in.capacity + c->out.capacity < 1000);
    pmi_client_free(c);
    free(text);
}

static void commits_add_up_from_libpmix_7(void **state)
{
    struct fixture *f = *state;
    struct pmi_client *old = pmix_client(f, 0), *new = pmix_client_of(f, 1, "7.0.0");

    for (int i = 0; i < 2; i++) {
        commit(old, i ? "b" : "a");
        commit(new, i ? "b" : "a");
    }
    assert_string_equal(buf_string(&old->rank->near), "b");
    assert_string_equal(buf_string(&new->rank->near), "ab");
    pmi_client_free(old);
    pmi_client_free(new);
}

static size_t job_info_size(const struct pmi_ops *ops, uint32_t hosts)
{
    struct pmi *pmi = pmi_new(0, "n1", ops, NULL);
    struct world *world = world_of(hosts, 4);
    struct buf info = {0};

    pmi_add_world(pmi, world);
    jobinfo_add(pmi, store_world(pmi, FIXTURE_ID), store_world(pmi, FIXTURE_ID)->ranks, &info);

    size_t size = info.len;
    buf_fini(&info);
    pmi_free(pmi);
    world_free(world);
    return size;
}

static void job_info_does_not_grow_with_the_job(void **state)
{
    const struct pmi_ops *ops = ((struct fixture *)*state)->pmi->ops;

    assert_int_equal(job_info_size(ops, 1), job_info_size(ops, MAX_HOSTS));
}

#define with_fixture(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(pmi)
{
    const struct CMUnitTest tests[] = {
        with_fixture(pmi1_takes_pieces_and_spaces),
        with_fixture(get_is_held_until_the_owner_commits_or_exits),
        with_fixture(fence_may_be_over_some_of_the_ranks),
        with_fixture(rank_may_name_a_world_that_its_host_has_yet_to_hear_of),
        with_fixture(each_death_is_told_once_even_to_a_late_client),
        with_fixture(a_death_ends_waits_for_the_dead_and_repeats_other_fetches),
        with_fixture(mpich_reads_the_dead_in_order),
        with_fixture(mpich_barrier_may_be_among_some_of_the_ranks),
        with_fixture(caller_on_the_port_must_first_name_a_rank_of_this_host),
        with_fixture(spawn_carries_the_keys_that_name_hosts),
        with_fixture(commits_add_up_from_libpmix_7),
        with_fixture(neighbours_are_sent_the_latest_commit),
        with_fixture(client_keeps_no_large_buffer),
        with_fixture(job_info_does_not_grow_with_the_job),
    };

    return cmocka_run_group_tests_name("pmi", tests, NULL, NULL);
}
