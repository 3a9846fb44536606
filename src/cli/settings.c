#include "cli/settings.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/env.h"

void options_init(struct options *o, const struct syntax *syntax, const struct strv *env)
{
    *o = (struct options){.syntax = syntax, .environment = env, .node_rank = NO_RANK};
    o->grace_ms = 10000;
    o->launch_ms = UNSET;
    o->host_ms = 30000;
    o->last_call_ms = 3000;
    o->fanout = 128;
    options_next_app(o);
}

void options_fini(struct options *o)
{
    const char *texts[] = {
        o->inherit,
        o->check,
        o->check_pairs,
        o->progress.text,
        o->hostfile,
        o->default_hostfile,
        o->rankfile,
        o->rankmap,
        o->agent,
        o->agent_arguments,
        o->launcher,
        o->remote_path,
        o->daemon_wrapper,
        o->net,
        o->net_include,
        o->net_exclude,
        o->join,
        o->job_id,
        o->files.key,
        o->files.cert,
        o->files.cert_key,
        o->files.ca,
        o->tmpdir,
        o->ship_dir,
        o->ship_cache,
        o->report,
        o->tag,
        o->stdout_pattern,
        o->stderr_pattern,
        o->show_ranks,
        o->job,
        o->exec,
        o->keygen,
        o->tasks,
        o->task_log,
        o->pid_file,
        o->topology,
        o->pin.enabled,
        o->pin.domain,
        o->pin.list,
        o->pin.order,
        o->pin.cell,
        o->listen,
        o->build,
        o->parent,
        o->termination_log,
        o->torchrun.nodes,
        o->torchrun.per_node,
        o->torchrun.role,
        o->torchrun.signals,
        o->torchrun.backend,
        o->torchrun.endpoint,
        o->torchrun.id,
        o->torchrun.conf,
        o->torchrun.master_address,
        o->torchrun.log_dir,
        o->torchrun.redirects,
        o->torchrun.tee,
        o->torchrun.shown_ranks,
        o->torchrun.tag,
        o->torchrun.run_dir,
    };

    for (size_t i = 0; i < LENGTH(texts); i++)
        free((char *)texts[i]);
    for (size_t i = 0; i < o->norigins; i++) {
        free(o->origins[i].source);
        free(o->origins[i].value);
        free(o->origins[i].file);
    }
    free(o->origins);
    apps_fini(&o->apps);
    strv_fini(&o->env);
    strv_fini(&o->later);
    strv_fini(&o->ship_files);
    strv_fini(&o->fetch);
    strv_fini(&o->allow);
    strv_fini(&o->debugger);
    strv_fini(&o->warnings);
    strv_fini(&o->continued);
    table_fini(&o->variables, NULL);
    free(o->sorted_variables);
    binding_fini(&o->binding);
}

const struct origin *options_origin(const struct options *o, const char *name)
{
    for (size_t i = o->norigins; i--;)
        if (span_is(o->origins[i].name, name))
            return &o->origins[i];
    return NULL;
}

struct app *options_app(struct options *o)
{
    return &o->apps.v[o->apps.count - 1];
}

void options_next_app(struct options *o)
{
    struct app *app = PUSH(o->apps.v, o->apps.count);

    app->exports = (uint32_t)o->later.count;
}

const char *options_getenv(struct options *o, const char *name)
{
    /* The first call fills the table. It goes backwards so that, as with getenv, the first of two
     * variables with one name counts. */
    for (size_t i = o->variables.count ? 0 : o->environment->count; i--;) {
        char *entry = o->environment->v[i];
        struct span its_name = env_name(entry);

        if (entry[its_name.len])
            table_put(&o->variables, its_name, entry + its_name.len + 1);
    }
    return table_get(&o->variables, span_of(name));
}

void options_warn(struct options *o, const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    strv_add(&o->warnings, text);
}

bool options_hint_at_colon(const struct options *o, struct error *err)
{
    struct error before = *err;

    return o->has_colon &&
           hint(err,
                "a lone ':' starts another program, with its own options; to pass ':' to a "
                "program, use sh -c 'PROGRAM ... : ...'%s%s",
                before.hint[0] ? "; otherwise, " : "", before.hint);
}

void options_write_output_under(struct options *o, const char *directory, const char *name)
{
    struct buf stem = {0};

    for (; *directory; directory++)
        buf_add(&stem, *directory == '%' ? SPAN("%%") : (struct span){directory, 1});
    free(o->stdout_pattern);
    free(o->stderr_pattern);
    o->stdout_pattern = xformat("%s/%sstdout", buf_string(&stem), name);
    o->stderr_pattern = xformat("%s/%sstderr", buf_string(&stem), name);
    buf_fini(&stem);
}
