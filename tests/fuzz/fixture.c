#include "fuzz/fixture.h"

#include "pmi/pmix/codec.h"

static void on_output(void *handle)
{
}

static void on_fence(void *ctx, struct span name, struct span data)
{
    struct fixture *f = ctx;
    struct buf release = {0};

    buf_clear(&f->fence_name);
    buf_add(&f->fence_name, name);
    buf_bytes(&release, name);
    buf_u32(&release, 1);
    buf_add(&release, data);
    buf_bytes(&f->releases, buf_span(&release));
    buf_fini(&release);
}

static void on_fetch(void *ctx, uint32_t world, uint32_t rank)
{
    ((struct fixture *)ctx)->fetches++;
}

static void on_fetched(void *ctx, uint32_t host, uint32_t world, uint32_t rank, struct span record)
{
}

static void on_reply(void *ctx, struct span message)
{
    buf_bytes(&((struct fixture *)ctx)->replies, message);
}

/* Whatever a client says, the launcher must find the request well formed. */
static void on_request(void *ctx, struct span bytes)
{
    struct fixture *f = ctx;
    struct reader r = reader_of(bytes);
    struct apps apps = {0};
    struct strv preput = {0};
    struct request q;

    if (!request_decode(&q, &r) || (q.kind != REQUEST_SPAWN && !names_serve(&f->names, &q)))
        abort();
    if (q.kind != REQUEST_SPAWN)
        return;
    buf_clear(&f->spawn);
    buf_add(&f->spawn, q.body);
    r = reader_of(q.body);
    apps_decode(&apps, &r);
    strv_decode(&preput, &r);
    if (!reader_done(&r))
        abort();
    apps_fini(&apps);
    strv_fini(&preput);
}

static void on_abort(void *ctx, uint32_t world, uint32_t rank, uint32_t code, struct span text)
{
    struct fixture *f = ctx;

    f->aborts++;
    f->abort_code = code;
}

static void on_print(void *ctx, uint32_t world, uint32_t rank, struct span text)
{
    buf_add(&((struct fixture *)ctx)->printed, text);
}

static const char *on_scratch(void *ctx)
{
    return "/scratch";
}

struct world *world_of(uint32_t hosts, uint32_t each)
{
    struct world *w = NEW(struct world);
    struct app *app = PUSH(w->apps.v, w->apps.count);

    strv_add(&app->argv, "program");
    w->size = w->universe = app->count = hosts * each;
    w->nodes = hosts;
    for (uint32_t host = 0; host < hosts; host++)
        placement_append(&w->placement, host, host, each);
    w->mapping = placement_pmi_mapping(&w->placement);
    return w;
}

struct fixture *fixture_new(void)
{
    static const struct pmi_ops ops = {on_output,  on_fence, on_fetch, on_fetched,
                                       on_request, on_abort, on_print, on_scratch};
    struct fixture *f = NEW(struct fixture);

    f->pmi = pmi_new("job", 0, "n1", &ops, f);
    f->world = world_of(2, 2);
    f->names = (struct names){.reply = on_reply, .ctx = f};
    pmi_add_world(f->pmi, f->world);
    return f;
}

static void deliver(struct fixture *f, struct buf *queue,
                    bool (*take)(struct pmi *, struct reader *))
{
    for (struct reader all = reader_of(buf_span(queue)); reader_more(&all);) {
        struct reader one = reader_of(reader_bytes(&all));

        if (!take(f->pmi, &one))
            abort();
    }
    buf_clear(queue);
}

void fixture_settle(struct fixture *f)
{
    deliver(f, &f->releases, pmi_release);
    deliver(f, &f->replies, pmi_reply);
}

void fixture_free(struct fixture *f)
{
    pmi_free(f->pmi);
    world_free(f->world);
    names_fini(&f->names);
    buf_fini(&f->releases);
    buf_fini(&f->replies);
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
