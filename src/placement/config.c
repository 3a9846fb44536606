#include "placement/config.h"

#include "base/env.h"

void attach_contact_fini(struct attach_contact *c)
{
    addresses_fini(&c->addresses);
    *c = (struct attach_contact){0};
}

void attach_contact_encode(const struct attach_contact *c, struct buf *out)
{
    buf_u16(out, c->port);
    addresses_encode(&c->addresses, out);
    buf_add(out, BYTES_OF(c->key));
}

void attach_contact_decode(struct attach_contact *c, struct reader *r)
{
    c->port = reader_u16(r);
    addresses_decode(&c->addresses, r);
    reader_copy(r, c->key, sizeof c->key);
}

void tree_config_fini(struct tree_config *c)
{
    strv_fini(&c->agent);
    strv_fini(&c->daemon_wrapper);
    free(c->agent_search_path);
    free(c->agent_directory);
    free(c->own_path);
    free(c->remote_path);
    free(c->key_path);
    free(c->job_name);
    free(c->net_include);
    free(c->net_exclude);
    attach_contact_fini(&c->reattach);
    strv_fini(&c->shared_env);
    *c = (struct tree_config){0};
}

void tree_config_encode(const struct tree_config *c, struct buf *out)
{
    buf_u8(out, c->agent_kind);
    strv_encode(&c->agent, out);
    buf_text(out, c->agent_search_path);
    buf_text(out, c->agent_directory);
    strv_encode(&c->daemon_wrapper, out);
    buf_text(out, c->own_path);
    buf_u8(out, c->own_path_is_safe);
    buf_text(out, c->remote_path);
    buf_text(out, c->key_path);
    buf_text(out, c->job_name);
    buf_u32(out, c->fanout);
    buf_u16(out, c->ports.first);
    buf_u16(out, c->ports.last);
    buf_text(out, c->net_include);
    buf_text(out, c->net_exclude);
    buf_u32(out, c->launch_ms);
    buf_u32(out, c->host_ms);
    attach_contact_encode(&c->reattach, out);
    strv_encode(&c->shared_env, out);

    buf_u8(out, c->count_cores);
    buf_u8(out, c->count_places);
    buf_u8(out, c->hwthreads);
    buf_u8(out, c->list_interfaces);
    buf_u8(out, c->only_first_host_serves);
    buf_u8(out, c->joined);
    buf_u8(out, c->resilient);
    buf_u8(out, c->may_restart);
    buf_u8(out, c->verbose);
    buf_u8(out, c->pooled);
}

bool tree_config_decode(struct tree_config *c, struct reader *r)
{
    c->agent_kind = reader_u8(r);
    strv_decode(&c->agent, r);
    c->agent_search_path = reader_optional(r);
    c->agent_directory = reader_optional(r);
    strv_decode(&c->daemon_wrapper, r);
    c->own_path = reader_optional(r);
    c->own_path_is_safe = reader_u8(r);
    c->remote_path = reader_optional(r);
    c->key_path = reader_optional(r);
    c->job_name = reader_optional(r);
    c->fanout = reader_u32(r);
    c->ports.first = reader_u16(r);
    c->ports.last = reader_u16(r);
    c->net_include = reader_optional(r);
    c->net_exclude = reader_optional(r);
    c->launch_ms = reader_u32(r);
    c->host_ms = reader_u32(r);
    attach_contact_decode(&c->reattach, r);
    strv_decode(&c->shared_env, r);

    c->count_cores = reader_u8(r);
    c->count_places = reader_u8(r);
    c->hwthreads = reader_u8(r);
    c->list_interfaces = reader_u8(r);
    c->only_first_host_serves = reader_u8(r);
    c->joined = reader_u8(r);
    c->resilient = reader_u8(r);
    c->may_restart = reader_u8(r);
    c->verbose = reader_u8(r);
    c->pooled = reader_u8(r);

    reader_require(r, c->agent_kind <= AGENT_LOCAL && c->fanout > 0);
    return reader_done(r);
}

void job_config_fini(struct job_config *c)
{
    strv_fini(&c->env);
    strv_fini(&c->overrides);
    strv_fini(&c->exports);
    strv_fini(&c->debugger);
    free(c->directory);
    free(c->tmpdir);
    free(c->net);
    free(c->progress.text);
    binding_fini(&c->binding);
    *c = (struct job_config){0};
}

void job_config_encode(const struct job_config *c, struct buf *out)
{
    strv_encode(&c->env, out);
    strv_encode(&c->overrides, out);
    strv_encode(&c->exports, out);
    buf_text(out, c->directory);
    buf_text(out, c->tmpdir);
    buf_text(out, c->net);
    binding_encode(&c->binding, out);
    limits_encode(&c->limits, out);
    buf_u32(out, c->idle_ms);
    buf_u32(out, c->startup_ms);
    buf_u8(out, c->progress.kind);
    buf_text(out, c->progress.text);
    buf_u32(out, c->grace_ms);
    buf_u32(out, c->max_restarts);
    buf_u32(out, c->slot_cpus);
    buf_u8(out, c->leaves_threads);
    buf_u32(out, c->stdin_rank);
    buf_u8(out, c->shares_stdin);
    buf_u8(out, c->pty);
    strv_encode(&c->debugger, out);
    buf_u8(out, c->terminal);
    buf_u8(out, c->stderr_is_terminal);
    buf_u8(out, c->merge_stderr);
    buf_u8(out, c->is_task);
    buf_u8(out, c->shares_env);
    buf_u8(out, c->is_check);
    buf_u16(out, c->rows);
    buf_u16(out, c->columns);
    buf_u8(out, c->hold);
    buf_u8(out, c->survive);
    buf_u8(out, c->as_torchrun);
    buf_u8(out, c->ends_unasked);
}

bool job_config_decode(struct job_config *c, struct reader *r)
{
    strv_decode(&c->env, r);
    strv_decode(&c->overrides, r);
    strv_decode(&c->exports, r);
    c->directory = reader_text(r);
    c->tmpdir = reader_optional(r);
    c->net = reader_optional(r);
    binding_decode(&c->binding, r);
    c->limits = limits_decode(r);
    c->idle_ms = reader_u32(r);
    c->startup_ms = reader_u32(r);
    c->progress.kind = reader_u8(r);
    c->progress.text = reader_optional(r);
    reader_require(r, c->progress.kind <= PROGRESS_FILE);
    c->grace_ms = reader_u32(r);
    c->max_restarts = reader_u32(r);
    c->slot_cpus = reader_u32(r);
    c->leaves_threads = reader_u8(r);
    c->stdin_rank = reader_u32(r);
    c->shares_stdin = reader_u8(r);
    c->pty = reader_u8(r);
    strv_decode(&c->debugger, r);
    c->terminal = reader_u8(r);
    c->stderr_is_terminal = reader_u8(r);
    c->merge_stderr = reader_u8(r);
    c->is_task = reader_u8(r);
    c->shares_env = reader_u8(r);
    c->is_check = reader_u8(r);
    c->rows = reader_u16(r);
    c->columns = reader_u16(r);
    c->hold = reader_u8(r);
    c->survive = reader_u8(r);
    c->as_torchrun = reader_u8(r);
    c->ends_unasked = reader_u8(r);
    return reader_done(r);
}

void job_config_set_variables(const struct job_config *c, const struct app *app, struct strv *env)
{
    env_put_all(env, &c->overrides);
    env_put_all(env, &(struct strv){c->exports.v, MIN(app->exports, c->exports.count)});
    env_put_all(env, &app->env);
}
