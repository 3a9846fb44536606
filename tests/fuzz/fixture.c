#include "fuzz/fixture.h"

#include "job/spawn.h"
#include "pmi/pmix/codec.h"

static void on_output(void *handle)
{
}

static void post(void *ctx, const struct message *m)
{
    message_encode(m, &((struct fixture *)ctx)->inbox);
}

/* Whatever a client says, the launcher must find the request well formed. */
static void take_request(struct fixture *f, const struct message *m)
{
    struct spawn_request spawn;

    if (m->request.kind != REQUEST_SPAWN) {
        if (!names_serve(&f->names, m, FIXTURE_WORLD))
            abort();
        return;
    }
    buf_clear(&f->spawn);
    buf_add(&f->spawn, m->request.body);
    if (!spawn_request_decode(&spawn, m->request.body))
        abort();
    spawn_request_fini(&spawn);
}

static void on_send(void *ctx, const struct message *m)
{
    struct fixture *f = ctx;

    if (m->type == MSG_FENCE) {
        buf_clear(&f->fence_name);
        buf_add(&f->fence_name, m->fence.name);
        post(f, &(struct message){MSG_RELEASE, .release = {m->fence.name, 1, m->fence.data}});
    }
    if (m->type == MSG_EVENT)
        post(f, &(struct message){MSG_NOTIFY, m->world, .payload = m->payload});
    if (m->type == MSG_REQUEST)
        take_request(f, m);
    if (m->type == MSG_ABORT)
        f->abort_code = m->abort.code;
    f->aborts += m->type == MSG_ABORT;
    f->failures += m->type == MSG_FAIL;
    f->fetches += m->type == MSG_FETCH;
}

static void on_print(void *ctx, uint32_t world, uint32_t rank, struct span text)
{
    buf_add(&((struct fixture *)ctx)->printed, text);
}

static const char *on_tmpdir(void *ctx, uint32_t world)
{
    return "/scratch";
}

struct world *world_of(uint32_t hosts, uint32_t each)
{
    struct world *w = NEW(struct world);
    struct app *app = PUSH(w->apps.v, w->apps.count);

    strv_add(&app->argv, "program");
    w->size = w->universe = app->count = hosts * each;
    w->id = FIXTURE_ID;
    w->name = xstrdup(FIXTURE_WORLD);
    w->nodes = hosts;
    for (uint32_t host = 0; host < hosts; host++)
        placement_append(&w->placement, host, host, each);
    w->mapping = placement_pmi_mapping(&w->placement);
    return w;
}

struct fixture *fixture_new(void)
{
    static const struct pmi_ops ops = {on_output, on_send, on_print, on_tmpdir};
    struct fixture *f = NEW(struct fixture);

    f->pmi = pmi_new(0, "n1", &ops, f);
    f->world = world_of(2, 2);
    f->names = (struct names){.sender = {post, f}};
    pmi_add_world(f->pmi, f->world);
    return f;
}

void fixture_settle(struct fixture *f)
{
    struct buf inbox = f->inbox;
    struct message m;

    f->inbox = (struct buf){0};
    for (struct reader r = reader_of(buf_span(&inbox)); reader_more(&r);)
        if (!message_decode(&m, reader_bytes(&r)) || !pmi_take(f->pmi, &m))
            abort();
    buf_fini(&inbox);
}

void fixture_free(struct fixture *f)
{
    pmi_free(f->pmi);
    world_free(f->world);
    names_fini(&f->names);
    buf_fini(&f->inbox);
    buf_fini(&f->fence_name);
    buf_fini(&f->printed);
    buf_fini(&f->spawn);
    free(f);
}

void pmix_hello(struct buf *out, const char *world, uint32_t rank, const char *version)
{
    struct buf body = {0};

    buf_add(&body, SPAN("native\0\0\0\0\0\0"));
    buf_add(&body, (struct span){world, span_of(world).len + 1});
    buf_u32(&body, rank);
    buf_puts(&body, version);
    buf_add(&body, SPAN("\0v21\0\1hash\0"));

    uint32_t length = (uint32_t)body.len;
    buf_u64(out, UINT64_MAX);
    buf_add(out, BYTES_OF(length));
    buf_u32(out, 0);
    buf_add(out, buf_span(&body));
    buf_fini(&body);
}

struct buf pmix_command(unsigned number)
{
    struct buf command = {0};

    buf_u8(v21_add_item(&command), number);
    return command;
}

void pmix_add_take(struct buf *out, struct buf *command)
{
    buf_u32(out, 0);
    buf_u32(out, 101);
    buf_u32(out, (uint32_t)command->len);
    buf_u32(out, 0);
    buf_add(out, buf_span(command));
    buf_fini(command);
}

uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;

    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}
