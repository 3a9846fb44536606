/* Every type of message comes through the wire as it was sent, and no part of one is a message. */
#include "unit/unit.h"

#include "placement/host_set.h"
#include "tree/message.h"
#include "unit/wire.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STRUCT struct message
#define BODY(member, ...)                                                                          \
    LAYOUT_OF(member##_body, __typeof__(MEMBER(member)), offsetof(STRUCT, member),                 \
              offsetof(STRUCT, member) + sizeof(MEMBER(member)),                                   \
              (char *)of + offsetof(STRUCT, member), __VA_ARGS__)
#define ERROR_TEXT(member, least)                                                                  \
    RANGE(member.status, least, 255), ANY(member.cause), ANY(member.hint)

LAYOUT(head, UNSENT(type), ANY(world), ANY(host), ANY(hosts), ANY(numbered), ANY(serial),
       {FIELD_UNSENT, "the union", offsetof(STRUCT, payload),
        sizeof(STRUCT) - offsetof(STRUCT, payload)});

BODY(payload, ANY(payload));
BODY(error, ERROR_TEXT(error, 1));
BODY(exit, ANY(exit.rank), ANY(exit.wait_status), ANY(exit.flags), ANY(exit.cpu_us),
     ANY(exit.peak_bytes), ANY(exit.details));
BODY(rank, ANY(rank));
BODY(signal, RANGE(signal, 0, MAX_SIGNAL));
BODY(job_signal, RANGE(job_signal.number, 0, MAX_SIGNAL), ANY(job_signal.serial));
BODY(announced, ANY(announced.encoded), UNSENT(announced.plan), UNSENT(announced.first),
     UNSENT(announced.end));
BODY(release, ANY(release.name), ANY(release.serial), ANY(release.data));
BODY(bye, ANY(bye.again), ERROR_TEXT(bye.verdict, 0));
BODY(fence, ANY(fence.name), ANY(fence.at_launcher), ANY(fence.data), UNSENT(fence.rank));
BODY(shutdown, ANY(shutdown.at_once), ANY(shutdown.host_ms));
BODY(end, ANY(end.at_once), RANGE(end.signal, 0, MAX_SIGNAL - 1));
BODY(input, ANY(input.offset), ANY(input.bytes));
BODY(progress, RANGE(progress.news, 0, PROGRESS_STALLED), ANY(progress.rank),
     ANY(progress.quiet_ms));
BODY(pause, ANY(pause.paused));
BODY(death, ANY(death.serial), ANY(death.rank), ANY(death.count));
BODY(query, ANY(query.serial), ANY(query.stacks), ANY(query.profile_ms));
BODY(hand_back, ANY(hand_back.spent_ms));
BODY(lost, RANGE(lost.loss, 0, LOSS_CUT_OFF), ERROR_TEXT(lost.why, 1), ANY(lost.first),
     UNSENT(lost.was_leaving));
BODY(note, ANY(note.is_notice), ANY(note.text));
BODY(abort, ANY(abort.rank), ANY(abort.code), ANY(abort.text));
BODY(request, ANY(request.rank), ANY(request.ticket), RANGE(request.kind, 0, REQUEST_SPAWN),
     ANY(request.body));
BODY(output, ANY(output.rank), ANY(output.mid_line), ANY(output.bytes));
BODY(status, ANY(status.serial), ANY(status.ranks), ANY(status.stacks), ANY(status.is_promise));
BODY(ack, ANY(ack.taken), ANY(ack.replay));
BODY(reply, ANY(reply.ticket), ANY(reply.success), ANY(reply.body));
BODY(fetched, ANY(fetched.rank), ANY(fetched.record));
BODY(tunnel, ANY(tunnel.id), RANGE(tunnel.step, 0, TUNNEL_CLOSE), ANY(tunnel.count),
     ANY(tunnel.bytes));
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct layout no_body = {.fields = (const struct field[]){{0}}};

static const struct layout *const bodies[MSG_COUNT] = {
    [MSG_CONFIG] = &payload_body,
    [MSG_SHARE] = &payload_body,
    [MSG_PING] = &no_body,
    [MSG_RELEASE] = &release_body,
    [MSG_BYE] = &bye_body,
    [MSG_FENCE] = &fence_body,
    [MSG_PONG] = &no_body,
    [MSG_DONE] = &no_body,
    [MSG_SHUTDOWN] = &shutdown_body,
    [MSG_SUSPEND] = &signal_body,
    [MSG_IMPATIENT] = &no_body,
    [MSG_JOB] = &payload_body,
    [MSG_WORLD] = &announced_body,
    [MSG_SIGNAL] = &job_signal_body,
    [MSG_ROLL_CALL] = &no_body,
    [MSG_ROLL_ANSWER] = &no_body,
    [MSG_END] = &end_body,
    [MSG_FORGET] = &no_body,
    [MSG_STDIN] = &input_body,
    [MSG_SHIP] = &payload_body,
    [MSG_NO_FETCH] = &no_body,
    [MSG_PAUSE] = &pause_body,
    [MSG_NOTIFY] = &payload_body,
    [MSG_DEATH] = &death_body,
    [MSG_QUERY] = &query_body,
    [MSG_EXAMINE] = &payload_body,
    [MSG_INVITE] = &payload_body,
    [MSG_HOST_UP] = &payload_body,
    [MSG_HAND_BACK] = &hand_back_body,
    [MSG_LOST] = &lost_body,
    [MSG_LEAVING] = &error_body,
    [MSG_NOTE] = &note_body,
    [MSG_FAIL] = &error_body,
    [MSG_SHORTAGE] = &no_body,
    [MSG_LEND] = &no_body,
    [MSG_RECLAIM] = &no_body,
    [MSG_SHIPPED] = &payload_body,
    [MSG_STARTED] = &payload_body,
    [MSG_EXIT] = &exit_body,
    [MSG_ABORT] = &abort_body,
    [MSG_DESERTED] = &rank_body,
    [MSG_REQUEST] = &request_body,
    [MSG_EVENT] = &payload_body,
    [MSG_STDIN_TAKEN] = &input_body,
    [MSG_STDOUT] = &output_body,
    [MSG_STDERR] = &output_body,
    [MSG_STDOUT_END] = &no_body,
    [MSG_STDERR_END] = &no_body,
    [MSG_STATUS] = &status_body,
    [MSG_FINDINGS] = &payload_body,
    [MSG_PROBED] = &payload_body,
    [MSG_REPLY] = &reply_body,
    [MSG_FETCHED] = &fetched_body,
    [MSG_PROBE] = &payload_body,
    [MSG_TUNNEL_UP] = &tunnel_body,
    [MSG_TUNNEL_DOWN] = &tunnel_body,
    [MSG_REPLAY] = &no_body,
    [MSG_REATTACHED] = &no_body,
    [MSG_STEP_SIGNAL] = &signal_body,
    [MSG_SIGNALLED] = &signal_body,
    [MSG_PROGRESS] = &progress_body,
    [MSG_ACK] = &ack_body,
    [MSG_FETCH] = &rank_body,
};

static void round_trip(enum message_type type, uint64_t *random)
{
    struct message sent, received;
    struct buf hosts = {0}, wire = {0};

    memset(&sent, 0, sizeof sent);
    sent.type = type;
    wire_fill(&head, &sent, random);
    if (bodies[type] != &no_body)
        wire_fill(bodies[type], &sent, random);
    for (uint32_t host = 0; host < 8; host++)
        host_set_add(&hosts, host, next_random(random) % 2);
    sent.serial *= sent.numbered;
    sent.hosts = buf_span(&hosts);
    message_encode(&sent, &wire);

    struct reader r = reader_of(buf_span(&wire));
    struct span bytes = reader_bytes(&r);
    assert_true(reader_done(&r) && message_decode(&received, bytes));
    assert_int_equal(received.type, type);
    wire_assert_equal(&head, &sent, &received);
    wire_assert_equal(bodies[type], &sent, &received);
    for (size_t length = 0; length < bytes.len; length++)
        assert_false(message_decode(&received, (struct span){bytes.ptr, length}));
    buf_u8(&wire, 0);
    assert_false(message_decode(&received, (struct span){wire.ptr + 4, wire.len - 4}));
    buf_fini(&hosts);
    buf_fini(&wire);
}

static void every_type_comes_through(void **state)
{
    for (enum message_type type = 0; type < MSG_COUNT; type++) {
        if (!bodies[type])
            print_error("message type %d is not among the bodies\n", type);
        assert_non_null(bodies[type]);
        for (uint64_t i = 0, random = type; i < 50; i++)
            round_trip(type, &random);
    }
}

static void host_set_holds_what_was_added(void **state)
{
    for (uint64_t i = 0, random = 1; i < 500; i++) {
        uint64_t members = next_random(&random) << 32 ^ next_random(&random), seen = 0;
        uint32_t from = next_random(&random) % 64, to = from + next_random(&random) % (64 - from);
        struct buf set = {0};

        for (uint32_t host = 0; host < 64; host++)
            host_set_add(&set, host, members >> host & 1);
        assert_true(host_set_is_valid(buf_span(&set)));
        for (uint32_t host = 0; host < 64; host++)
            assert_int_equal(host_set_has(buf_span(&set), host), members >> host & 1);

        struct host_cursor at = host_set_between(buf_span(&set), from, to);
        for (uint32_t host; host_set_next(&at, &host); seen |= UINT64_C(1) << host)
            assert_true(seen < UINT64_C(1) << host);
        assert_int_equal(seen, members & ((UINT64_C(1) << to) - (UINT64_C(1) << from)));
        assert_true(!set.len || !host_set_is_valid((struct span){set.ptr, set.len - 1}));
        buf_fini(&set);
    }
}

SUITE(messages)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_comes_through),
        cmocka_unit_test(host_set_holds_what_was_added),
    };

    return cmocka_run_group_tests_name("messages", tests, NULL, NULL);
}
