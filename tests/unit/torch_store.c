/* PyTorch's store, spoken to byte by byte. tests/e2e/test_torchrun.py has real clients. */
#include "unit/unit.h"

#include "pmi/torch_store.h"

#define N(byte) byte "\0\0\0\0\0\0\0" /* a small number */
#define HELLO "\0\xce\xf7\x85\x3c"
#define KEY N("\1") "k"

static struct torch_store store;
static struct torch_client clients[3];
static struct error err;

static void woken(void *ctx)
{
}

static int set_up(void **state)
{
    store = (struct torch_store){.memory_max = 1 << 20, .woken = woken};
    for (size_t i = 0; i < LENGTH(clients); i++)
        clients[i] = (struct torch_client){.store = &store};
    return 0;
}

static int tear_down(void **state)
{
    for (size_t i = 0; i < LENGTH(clients); i++)
        torch_client_fini(&clients[i]);
    torch_store_fini(&store);
    return 0;
}

static void exchange(struct torch_client *c, struct span request, struct span reply)
{
    assert_true(torch_client_feed(c, request, &err));
    assert_int_equal(c->replies.len, reply.len);
    assert_true(span_equal(buf_span(&c->replies), reply));
    torch_client_sent(c, reply.len);
}

#define EXCHANGE(client, request, reply) exchange(&clients[client], SPAN(request), SPAN(reply))

static void a_request_may_come_in_any_pieces(void **state)
{
    struct span rest = SPAN(HELLO "\1" KEY N("\2") "41"
                                                   "\4" KEY N("\1"));

    while (rest.len > 1)
        exchange(clients, span_take(&rest, 1), NO_BYTES);
    exchange(clients, rest, SPAN(N("*")));
}

static void type_8_deletes_in_1_13_and_appends_in_2_1(void **state)
{
    EXCHANGE(0, "\3" KEY N("\1"), N("\1"));
    EXCHANGE(1, "\10" KEY N("\1") "2", "");
    EXCHANGE(1, "\10" KEY, ""); /* the value may now come later */
    EXCHANGE(1, N("\1") "3\2" KEY, N("\3") "123");
    EXCHANGE(0, "\10" KEY, N("\1"));
    EXCHANGE(1, "\7" KEY, N("\0"));
    assert_false(torch_client_feed(&clients[2], SPAN("\7" KEY), &err)); /* 1.13's watch */
}

static void an_item_in_a_queue_wakes_one_client(void **state)
{
    EXCHANGE(0, HELLO "\6" N("\1") KEY, "");
    EXCHANGE(1, HELLO "\6" N("\1") KEY, "");
    EXCHANGE(2, HELLO "\16" KEY N("\1") "x", "");
    EXCHANGE(0, "\17" KEY, "\0" N("\1") N("\1") "x");
    EXCHANGE(1, "\14", "\1");
    assert_int_equal(store.entries.count, 0);
}

static void a_client_that_leaves_gives_its_memory_back(void **state)
{
    EXCHANGE(0, HELLO "\6" N("\2") KEY KEY "\1" KEY, "");
    assert_int_not_equal(store.memory_used, 0);
    torch_client_fini(clients);
    assert_int_equal(store.memory_used, 0);
}

static void a_small_request_cannot_claim_much_memory(void **state)
{
    static const char value[1 << 16];
    struct buf request = {0};

    EXCHANGE(0, HELLO "\1" KEY "\0\0\1\0\0\0\0\0", "");
    exchange(clients, BYTES_OF(value), NO_BYTES);
    buf_add(&request, SPAN("\12" N("\xff")));
    for (int i = 0; i < 0xff; i++)
        buf_add(&request, SPAN(KEY));
    assert_false(torch_client_feed(clients, buf_span(&request), &err));
    assert_holds(err.cause, "limit of 1 MiB");
    assert_true(store.memory_used < 3 * store.memory_max);
    torch_client_fini(clients);
    EXCHANGE(1, HELLO "\7", N("\1"));
    assert_false(torch_client_feed(&clients[1], SPAN("\6\1\0\2\0\0\0\0\0"), &err));
    assert_holds(err.cause, "131072 keys");
    buf_fini(&request);
}

#define WITH_A_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(torch_store)
{
    const struct CMUnitTest tests[] = {
        WITH_A_STORE(a_request_may_come_in_any_pieces),
        WITH_A_STORE(type_8_deletes_in_1_13_and_appends_in_2_1),
        WITH_A_STORE(an_item_in_a_queue_wakes_one_client),
        WITH_A_STORE(a_client_that_leaves_gives_its_memory_back),
        WITH_A_STORE(a_small_request_cannot_claim_much_memory),
    };

    return cmocka_run_group_tests_name("torch_store", tests, NULL, NULL);
}
