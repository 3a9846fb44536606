#include "job/setup.h"

void setup_fini(struct setup *s)
{
    char *texts[] = {s->name,        s->fabric,      s->own_path, s->remote_path, s->key_path,
                     s->net_include, s->net_exclude, s->net,      s->directory,   s->tmpdir};

    for (size_t i = 0; i < LENGTH(texts); i++)
        free(texts[i]);
    strv_fini(&s->agent);
    strv_fini(&s->daemon_wrapper);
    strv_fini(&s->env);
    binding_fini(&s->binding);
    *s = (struct setup){0};
}

void setup_encode(const struct setup *s, struct buf *out)
{
    buf_text(out, s->name);
    buf_text(out, s->fabric);
    buf_u32(out, s->restart);
    buf_u32(out, s->max_restarts);

    buf_u8(out, s->agent_kind);
    strv_encode(&s->agent, out);
    strv_encode(&s->daemon_wrapper, out);
    buf_text(out, s->own_path);
    buf_u8(out, s->own_path_is_safe);
    buf_text(out, s->remote_path);
    buf_text(out, s->key_path);
    buf_u32(out, s->fanout);
    buf_u16(out, s->ports.first);
    buf_u16(out, s->ports.last);
    buf_text(out, s->net_include);
    buf_text(out, s->net_exclude);
    buf_text(out, s->net);

    buf_u32(out, s->launch_ms);
    buf_u32(out, s->host_ms);
    buf_u32(out, s->grace_ms);

    strv_encode(&s->env, out);
    buf_text(out, s->directory);
    buf_text(out, s->tmpdir);
    binding_encode(&s->binding, out);
    buf_u8(out, s->count_cores);
    buf_u8(out, s->several_hosts);
    buf_u32(out, s->stdin_rank);
    buf_u8(out, s->terminal);
    buf_u8(out, s->merge_stderr);
    buf_u8(out, s->verbose);
    buf_u8(out, s->hold);
    buf_u16(out, s->rows);
    buf_u16(out, s->columns);
}

bool setup_decode(struct setup *s, struct reader *r)
{
    s->name = reader_text(r);
    s->fabric = reader_text(r);
    s->restart = reader_u32(r);
    s->max_restarts = reader_u32(r);

    s->agent_kind = reader_u8(r);
    strv_decode(&s->agent, r);
    strv_decode(&s->daemon_wrapper, r);
    s->own_path = reader_optional(r);
    s->own_path_is_safe = reader_u8(r);
    s->remote_path = reader_optional(r);
    s->key_path = reader_optional(r);
    s->fanout = reader_u32(r);
    s->ports.first = reader_u16(r);
    s->ports.last = reader_u16(r);
    s->net_include = reader_optional(r);
    s->net_exclude = reader_optional(r);
    s->net = reader_optional(r);

    s->launch_ms = reader_u32(r);
    s->host_ms = reader_u32(r);
    s->grace_ms = reader_u32(r);

    strv_decode(&s->env, r);
    s->directory = reader_text(r);
    s->tmpdir = reader_optional(r);
    binding_decode(&s->binding, r);
    s->count_cores = reader_u8(r);
    s->several_hosts = reader_u8(r);
    s->stdin_rank = reader_u32(r);
    s->terminal = reader_u8(r);
    s->merge_stderr = reader_u8(r);
    s->verbose = reader_u8(r);
    s->hold = reader_u8(r);
    s->rows = reader_u16(r);
    s->columns = reader_u16(r);

    reader_require(r, s->agent_kind <= AGENT_LOCAL && s->fanout > 0);
    return reader_done(r);
}
