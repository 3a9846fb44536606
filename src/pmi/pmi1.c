#include "pmi/pmi1.h"

#include "pmi/fence.h"
#include "pmi/fields.h"
#include "pmi/kvs.h"

enum {
    LINE_MAX_BYTES = 65536, /* clients are told 1,024 for a value, and some go a little over */
    SPAWN_MAX = 1 << 20,
    BARRIER_MAX = 8 << 20, /* a barrier_in line may list a million ranks */
};

typedef bool handler(struct pmi_client *c, const struct fields *f, struct error *err);

static bool say(struct pmi_client *c, const char *line)
{
    buf_puts(&c->out, line);
    return true;
}

static void say_note(struct pmi_client *c, struct span note, struct span result)
{
    buf_add(&c->out, note);
}

static bool on_init(struct pmi_client *c, const struct fields *f, struct error *err)
{
    struct span version = fields_get(f, "pmi_version");

    c->rank->phase = PHASE_JOINED;
    c->rank->protocol = PROTOCOL_PMI1;
    /* Subversion 2 lets MPICH ask for barriers among some of the ranks. */
    if (span_is(version, "1"))
        return say(c, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2\n");
    if (!span_is(version, "2"))
        return fail(err, "it wants PMI version '%.*s', and muster speaks 1 and 2",
                    SPAN_ARG(version));
    c->protocol = PROTOCOL_PMI2;
    return say(c, "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
}

static bool on_get_maxes(struct pmi_client *c, const struct fields *f, struct error *err)
{
    return say(c, "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n");
}

static bool on_get_appnum(struct pmi_client *c, const struct fields *f, struct error *err)
{
    buf_printf(&c->out, "cmd=appnum rc=0 appnum=%u\n", c->rank->app);
    return true;
}

static bool on_get_my_kvsname(struct pmi_client *c, const struct fields *f, struct error *err)
{
    buf_printf(&c->out, "cmd=my_kvsname rc=0 kvsname=%s\n", c->rank->world->name);
    return true;
}

static bool on_get_universe_size(struct pmi_client *c, const struct fields *f, struct error *err)
{
    buf_printf(&c->out, "cmd=universe_size rc=0 size=%u\n", c->rank->world->plan->universe);
    return true;
}

static bool on_put(struct pmi_client *c, const struct fields *f, struct error *err)
{
    return kvs_put(c, fields_get(f, "key"), fields_get(f, "value"), err) &&
           say(c, "cmd=put_result rc=0\n");
}

static bool on_get(struct pmi_client *c, const struct fields *f, struct error *err)
{
    struct span name = fields_get(f, "kvsname"), value;
    const struct pmi_world *named =
        span_is(name, c->rank->world->name) ? NULL : store_world_named(c->pmi, name);

    if (!kvs_get(named ? named : c->rank->world, fields_get(f, "key"), &value))
        return say(c, "cmd=get_result rc=-1 msg=key_not_found\n");
    say(c, "cmd=get_result rc=0 value=");
    buf_add(&c->out, value);
    return say(c, "\n");
}

/* LIST is WORLD, NODE, or ranks with commas between. */
static bool parse_members(const struct pmi_world *w, struct span list, struct rank_set *members)
{
    uint32_t rank;

    if (span_is(list, "WORLD")) {
        rank_set_add(members, w->plan->id, 0, w->plan->size);
    } else if (span_is(list, "NODE")) {
        for (size_t i = 0; i < w->nranks; i++)
            rank_set_add(members, w->plan->id, w->ranks[i].rank, 1);
    } else {
        while (list.len) {
            if (!span_u32(span_cut(&list, ','), w->plan->size - 1, &rank))
                return false;
            rank_set_add(members, w->plan->id, rank, 1);
        }
    }
    rank_set_normalize(members);
    return true;
}

/* A group is MEMBERS:TAG. The reply repeats the tag, since several threads may each be in one. */
static bool on_barrier_in(struct pmi_client *c, const struct fields *f, struct error *err)
{
    struct span tag = fields_get(f, "group"), list = span_cut(&tag, ':');
    struct rank_set members = {0};
    struct buf reply = {0};

    if (list.len == 0)
        return fence_enter(c, (struct fence_entry){0}, say_note, SPAN("cmd=barrier_out rc=0\n"),
                           err);
    buf_printf(&reply, "cmd=barrier_out rc=0 tag=%.*s\n", SPAN_ARG(tag.len ? tag : SPAN("0")));

    bool entered =
        parse_members(c->rank->world, list, &members)
            ? fence_enter(c, (struct fence_entry){&members, tag}, say_note, buf_span(&reply), err)
            : fail(err, "its barrier names a rank that is not in its world");
    rank_set_fini(&members);
    buf_fini(&reply);
    return entered;
}

/* The first command of a client that connects to PMI_PORT. Its pmiid is its rank. */
static bool on_initack(struct pmi_client *c, const struct fields *f, struct error *err)
{
    const struct pmi_world *w = store_world(c->pmi, c->port_world);
    uint32_t rank;

    if (!span_is(fields_get(f, "cmd"), "initack"))
        return fail(err, "it did not start with PMI-1's initack");
    if (!span_u32(fields_get(f, "pmiid"), UINT32_MAX, &rank) ||
        !(c->rank = store_local_rank(w, rank)))
        return fail(err, "it is not a rank of this job");
    buf_printf(&c->out, "cmd=initack\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0\n",
               w->plan->size, rank);
    return true;
}

static void name_served(struct pmi_client *c, struct span reply, struct span result)
{
    struct span port;

    if (!fields_name_result(result, &port))
        buf_printf(&c->out, "cmd=%.*s rc=1 msg=%s\n", SPAN_ARG(reply),
                   span_is(reply, "publish_result") ? "name_in_use" : "not_found");
    else
        buf_printf(&c->out, "cmd=%.*s rc=0 info=ok%s%.*s\n", SPAN_ARG(reply),
                   port.len ? " port=" : "", SPAN_ARG(port));
}

static bool on_publish_name(struct pmi_client *c, const struct fields *f, struct error *err)
{
    return fields_request_name(c, REQUEST_PUBLISH, fields_get(f, "service"), fields_get(f, "port"),
                               name_served, SPAN("publish_result"), err);
}

static bool on_lookup_name(struct pmi_client *c, const struct fields *f, struct error *err)
{
    return fields_request_name(c, REQUEST_LOOKUP, fields_get(f, "service"), NO_BYTES, name_served,
                               SPAN("lookup_result"), err);
}

static bool on_unpublish_name(struct pmi_client *c, const struct fields *f, struct error *err)
{
    return fields_request_name(c, REQUEST_UNPUBLISH, fields_get(f, "service"), NO_BYTES,
                               name_served, SPAN("unpublish_result"), err);
}

static bool on_abort(struct pmi_client *c, const struct fields *f, struct error *err)
{
    struct span digits = fields_get(f, "exitcode");
    bool negative = span_skip(&digits, "-");
    uint32_t code = 1;

    span_u32(digits, UINT32_MAX, &code);
    /* The command's message is dropped, since the library has already printed it. */
    request_abort(c, negative ? -code : code, NO_BYTES);
    return true;
}

static bool on_finalize(struct pmi_client *c, const struct fields *f, struct error *err)
{
    c->rank->phase = PHASE_FINALIZED;
    return say(c, "cmd=finalize_ack rc=0\n");
}

static const struct {
    const char *name;
    handler *handle;
} commands[] = {
    {"get", on_get},
    {"put", on_put},
    {"barrier_in", on_barrier_in},
    {"init", on_init},
    {"get_maxes", on_get_maxes},
    {"get_appnum", on_get_appnum},
    {"get_my_kvsname", on_get_my_kvsname},
    {"get_universe_size", on_get_universe_size},
    {"publish_name", on_publish_name},
    {"lookup_name", on_lookup_name},
    {"unpublish_name", on_unpublish_name},
    {"abort", on_abort},
    {"finalize", on_finalize},
};

/* Spaces arrive unescaped: a word without '=' continues the field before it, and a value takes the
 * rest of the line. */
static void split_words(struct span line, struct fields *f)
{
    for (struct span word; (word = span_word(&line)).len;) {
        struct field *last = f->count ? &f->v[f->count - 1] : NULL;

        if (last && (!span_has(word, '=') || span_is(last->key, "value")))
            last->value.len = (size_t)(word.ptr + word.len - last->value.ptr);
        else
            fields_add(f, word);
    }
}

static bool dispatch(struct pmi_client *c, struct span line, struct error *err)
{
    struct fields f = {0};
    handler *handle = c->rank ? NULL : on_initack;

    split_words(line, &f);

    struct span name = fields_get(&f, "cmd");
    for (size_t i = 0; !handle && i < LENGTH(commands); i++)
        if (span_is(name, commands[i].name))
            handle = commands[i].handle;

    struct span shown = name.len ? name : line;
    shown.len = MIN(shown.len, 60);
    bool served =
        handle ? handle(c, &f, err) : fail(err, "unknown command '%.*s'", SPAN_ARG(shown));
    fields_fini(&f);
    return served;
}

static void spawned(struct pmi_client *c, struct span note, struct span result)
{
    say(c, result.len && result.ptr[0] ? "cmd=spawn_result rc=0\n" : "cmd=spawn_result rc=1\n");
}

static void split_lines(struct span lines, struct fields *f)
{
    while (lines.len)
        fields_add(f, span_cut(&lines, '\n'));
}

/* A spawn is a block of lines for each program, and gets one reply after the last. */
static bool take_spawn_line(struct pmi_client *c, struct span line, struct error *err)
{
    struct fields f = {0};

    if (c->spawn.len + line.len > SPAWN_MAX)
        return fail(err, "a spawn is over the limit of %d bytes", SPAWN_MAX);
    buf_add(&c->spawn, line);
    buf_u8(&c->spawn, '\n');
    if (!span_is(span_trim(line), "endcmd"))
        return true;

    split_lines((struct span){c->spawn.ptr + c->spawn_block, c->spawn.len - c->spawn_block}, &f);
    bool last = span_equal(fields_get(&f, "spawnssofar"), fields_get(&f, "totspawns"));
    bool served = true;
    if (last) {
        fields_fini(&f);
        split_lines(buf_span(&c->spawn), &f);
        served = fields_request_spawn(c, &f, spawned, NO_BYTES, err);
        buf_fini(&c->spawn);
    }
    c->spawn_block = c->spawn.len;
    fields_fini(&f);
    return served;
}

enum step pmi1_step(struct pmi_client *c, struct error *err)
{
    struct span rest = buf_span(&c->in), line = span_cut(&rest, '\n'), start = line;
    size_t limit = span_skip(&start, "cmd=barrier_in ") ? BARRIER_MAX : LINE_MAX_BYTES;

    if (line.len > limit) {
        fail(err, "a line is over the limit of %zu bytes", limit);
        return STEP_FAILED;
    }
    if (span_has(line, '\0')) {
        fail(err, "it holds a NUL byte");
        return STEP_FAILED;
    }
    if (line.len == c->in.len)
        return STEP_MORE;
    buf_consume(&c->in, line.len + 1);

    bool served = c->spawn.len || (c->rank && span_is(span_trim(line), "mcmd=spawn"))
                      ? take_spawn_line(c, line, err)
                      : span_trim(line).len == 0 || dispatch(c, line, err);
    return served ? STEP_DONE : STEP_FAILED;
}
