/* A rank's requests in PMI-1 and in PMIx, and the checks of their replies. */
#include <string.h>

#include "fuzz/fixture.h"
#include "pmi/pmix/codec.h"
#include "sim/rank.h"

enum { JOB_INFO, ABORT, COMMIT, FENCE, GET, FINALIZE, REGISTER_EVENTS = 13 };
enum { SCOPE_NEAR = 1, SCOPE_FAR, REPLY_HEADER = 16 };

/* What PEER puts: a number of its own, with as many zeros in front as fill it up. */
static void add_value(struct buf *out, const struct rank *r, uint32_t peer)
{
    size_t size = sim.s->put_bytes;
    char *value = memset(buf_reserve(out, size), '0', size);

    out->len += size;
    for (uint32_t number = peer + r->attempt; number && size; number /= 10)
        value[--size] = (char)('0' + number % 10);
}

static void encode_pmi1(const struct rank *r, struct ask request, struct buf *out)
{
    static const char *const lines[] = {[ASK_INIT] = "cmd=init pmi_version=1",
                                        [ASK_TRIFLE] = "cmd=get_appnum",
                                        [ASK_FENCE] = "cmd=barrier_in",
                                        [ASK_ABORT] = "cmd=abort exitcode=7",
                                        [ASK_FINALIZE] = "cmd=finalize"};

    if (request.kind == ASK_PUT) {
        buf_printf(out, "cmd=put key=%u.%u value=", r->rank, request.round);
        add_value(out, r, r->rank);
    } else if (request.kind == ASK_GET) {
        buf_printf(out, "cmd=get key=%u.%u", request.peer, request.round);
    } else if (request.kind == ASK_SPAWN) {
        buf_printf(out, "mcmd=spawn\nexecname=x\nnprocs=%u\nendcmd", sim.s->spawn_size);
    } else {
        buf_puts(out, lines[request.kind]);
    }
    buf_u8(out, '\n');
}

static void add_scope(struct buf *command, const struct rank *r, uint8_t scope)
{
    buf_u8(v21_add_item(command), scope);
    buf_u8(v21_add_item(command), 1); /* a plain buffer */
    v21_add_size(command, sim.s->put_bytes);
    add_value(command, r, r->rank);
}

static void encode_pmix(const struct rank *r, struct ask request, struct buf *out)
{
    static const uint8_t numbers[] = {[ASK_JOB_INFO] = JOB_INFO, [ASK_TRIFLE] = REGISTER_EVENTS,
                                      [ASK_PUT] = COMMIT,        [ASK_FENCE] = FENCE,
                                      [ASK_GET] = GET,           [ASK_ABORT] = ABORT,
                                      [ASK_FINALIZE] = FINALIZE};

    if (request.kind == ASK_INIT) {
        pmix_hello(out, r->world, r->rank, "5.0.3");
        return;
    }

    struct buf command = pmix_command(numbers[request.kind]);
    if (request.kind == ASK_PUT) {
        add_scope(&command, r, SCOPE_NEAR);
        add_scope(&command, r, SCOPE_FAR);
    } else if (request.kind == ASK_FENCE) {
        v21_add_list(&command, 0); /* the whole world */
        v21_add_list(&command, sim.s->library == LIBRARY_OPEN_MPI && r->fences == 0);
        if (sim.s->library == LIBRARY_OPEN_MPI && r->fences == 0)
            buf_u8(v21_add_info(&command, "pmix.collect", V21_BOOL), true);
    } else if (request.kind == ASK_GET) {
        v21_add_string(v21_add_item(&command), span_of(r->world));
        buf_u32(v21_add_item(&command), request.peer);
        v21_add_list(&command, 0);
    } else if (request.kind == ASK_ABORT) {
        buf_u32(v21_add_item(&command), 7);
        v21_add_string(v21_add_item(&command), SPAN("N/A"));
    } else if (request.kind == ASK_TRIFLE) {
        v21_add_list(&command, 0);
    }
    pmix_add_take(out, &command);
}

void protocol_send(struct rank *r, struct ask request)
{
    struct buf bytes = {0};

    r->asked = request;
    (sim.s->pmix ? encode_pmix : encode_pmi1)(r, request, &bytes);
    file_send(r->server, buf_span(&bytes));
    buf_fini(&bytes);
}

static bool read_pmi1(const struct rank *r, struct span reply, struct span *value)
{
    static const char found[] = "cmd=get_result rc=0 value=";

    *value = reply;
    if (span_skip(value, found))
        value->len--;
    return memmem(reply.ptr, reply.len, " rc=0", 5);
}

/* A get's first item ends with what the peer committed. */
static bool read_pmix(const struct rank *r, struct span reply, struct span *value)
{
    struct reader in = reader_of(reply);

    if (r->asked.kind == ASK_INIT)
        return reader_u32(&in) == 0;
    reader_take(&in, REPLY_HEADER);
    if (r->asked.kind == ASK_JOB_INFO)
        return span_is(v21_string(v21_item(&in)), r->world);
    if (reader_u32(v21_item(&in)) != 0)
        return false;
    if (r->asked.kind == ASK_GET) {
        *value = v21_bytes(v21_item(&in));
        span_take(value, value->len - MIN(value->len, sim.s->put_bytes));
    }
    return !in.failed;
}

void protocol_check_reply(const struct rank *r, struct span reply)
{
    bool is_get = r->asked.kind == ASK_GET;
    struct span value = NO_BYTES;
    struct buf wanted = {0};

    if (!(sim.s->pmix ? read_pmix : read_pmi1)(r, reply, &value)) {
        if (!is_get || sim.s->mode != MODE_SURVIVE || rank_has_sound_peer(r, r->asked.peer))
            sim_wrong("a good request of rank %u, of kind %d, was refused", r->rank, r->asked.kind);
    } else if (is_get) {
        add_value(&wanted, r, r->asked.peer);
        if (!span_equal(value, buf_span(&wanted)))
            sim_wrong("a get gave the wrong value");
        buf_fini(&wanted);
    }
}
