#include "cli/options.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"
#include "cli/option.h"

struct app *options_app(struct options *o)
{
    return &o->apps.v[o->apps.count - 1];
}

const struct origin *options_origin(const struct options *o, const char *name)
{
    const struct option *option = option_find(own_options, span_of(name));

    for (size_t i = o->norigins; i--;)
        if (o->origins[i].option == option)
            return &o->origins[i];
    return NULL;
}

/* Returns the words after the option, or NULL. */
static char *const *take_option(struct options *o, char *const *argv, struct error *err)
{
    struct span name = env_name(*argv);
    const struct option *option = option_find(own_options, name);
    char *values[3] = {strchr(*argv, '=') ? *argv + name.len + 1 : NULL};
    size_t count = values[0] != NULL, wanted = 0;

    if (!option && !(option = option_find(foreign_options, name))) {
        option_reject(name, err);
        return NULL;
    }

    struct span arguments = span_of(option->arguments ? option->arguments : "");
    for (struct span rest = arguments; rest.len; wanted++)
        span_word(&rest);
    for (argv++; count < wanted; values[count++] = *argv++) {
        if (count == 1 && span_is(arguments, "NAME VALUE") && strchr(values[0], '='))
            break; /* Hydra's -env A=1 */
        if (!*argv) {
            fail(err, "%.*s needs %s", SPAN_ARG(name), option->arguments);
            return NULL;
        }
    }

    char *source = span_dup(name);
    bool applied = option_apply(o, option, source, values, err);
    free(source);
    return applied ? argv : NULL;
}

static void next_program(struct options *o)
{
    struct app *app = PUSH(o->apps.v, o->apps.count);

    app->exports = (uint32_t)o->later.count;
}

static bool parse_words(struct options *o, char *const *argv, struct error *err)
{
    while (argv && *argv) {
        if (strcmp(*argv, ":") == 0) {
            if (!options_app(o)->argv.count)
                return fail(err, "a program must come before ':'");
            next_program(o);
            argv++;
        } else if (options_app(o)->argv.count || **argv != '-') {
            strv_add(&options_app(o)->argv, *argv++);
        } else if (strcmp(*argv, "--") == 0) {
            if (*++argv)
                strv_add(&options_app(o)->argv, *argv++);
        } else if (!(argv = take_option(o, argv, err))) {
            return false;
        }
    }
    return true;
}

static bool parse_line(void *ctx, struct span line, struct error *err)
{
    struct options *o = ctx;
    struct strv words = {0};

    strv_add_words(&words, line);

    bool parsed = parse_words(o, words.v, err);
    if (options_app(o)->argv.count)
        next_program(o);
    strv_fini(&words);
    return parsed;
}

bool options_parse_file(struct options *o, const char *path, struct error *err)
{
    if (o->in_file)
        return fail(err, "a file of programs cannot name another");
    o->in_file = true;

    bool parsed = file_parse_lines(path, parse_line, o, err);
    o->in_file = false;
    return parsed;
}

/* MUSTER_TAG_OUTPUT stands for --tag-output. */
static const struct option *option_of_variable(const char *entry)
{
    struct span name = env_name(entry);
    char spelt[OPTION_NAME_MAX];

    if (!span_skip(&name, "MUSTER_") || name.len > sizeof spelt)
        return NULL;
    for (size_t i = 0; i < name.len; i++)
        spelt[i] = (char)(name.ptr[i] == '_' ? '-' : tolower((unsigned char)name.ptr[i]));

    const struct option *option =
        option_find(own_options, span_is(name, "H") ? name : (struct span){spelt, name.len});
    return option && !option->no_variable ? option : NULL;
}

bool options_own_variable(const char *entry)
{
    return option_of_variable(entry) ||
           span_among(env_name(entry), "MUSTER_SECRET MUSTER_SHIP_DIR MUSTER_LISTEN MUSTER_ALLOW");
}

static bool read_variables(struct options *o, const struct strv *env, struct error *err)
{
    /* Ranks get these two, and a muster that a rank starts must not take them as its own options.
     */
    const char *told = env_get(env, "MUSTER_RANK") ? "MUSTER_NODES MUSTER_NODE_RANK" : "";
    bool valid = true;

    for (size_t i = 0; valid && i < env->count; i++) {
        const struct option *option = option_of_variable(env->v[i]);
        char *equals = strchr(env->v[i], '=');

        if (!option || !equals || !equals[1] || span_among(env_name(env->v[i]), told))
            continue;

        char *source = span_dup(env_name(env->v[i]));
        valid = option_apply(o, option, source, (char *[]){equals + 1, NULL}, err);
        free(source);
    }
    return valid;
}

/* Gives each program the settings for all, where it has none of its own. */
static void spread_settings(struct options *o)
{
    if (o->apps.count > 1 && !options_app(o)->argv.count)
        strv_fini(&o->apps.v[--o->apps.count].env); /* after a file's last line, or a last ':' */
    for (struct app *app = o->apps.v; app < o->apps.v + o->apps.count; app++) {
        if (!app->inherit)
            xreplace(&app->inherit, o->inherit);
        if (!app->directory)
            xreplace(&app->directory, o->apps.v[0].directory);
    }
}

bool options_parse(struct options *o, char *const *argv, const struct strv *env, struct error *err)
{
    *o = (struct options){.node_rank = NO_RANK, .grace_ms = 10000, .launch_ms = UNSET};
    o->host_ms = 30000;
    o->fanout = 128;
    next_program(o);
    if (!compat_read_parameters(o, env, err))
        return false;
    o->level = FROM_VARIABLE;
    if (!read_variables(o, env, err))
        return false;
    o->level = FROM_COMMAND_LINE;
    if (!parse_words(o, argv, err))
        return false;

    const struct app *last = options_app(o);
    if (o->apps.count > 1 && !last->argv.count &&
        (last->count || last->hosts || last->directory || last->path || last->inherit))
        return fail(err, "a program must come after ':' and its options");
    spread_settings(o);
    binding_settle(&o->binding, &o->mapping);
    if (o->launch_ms == UNSET)
        o->launch_ms = o->join ? 600000 : 30000;
    return true;
}

void options_fini(struct options *o)
{
    const char *texts[] = {
        o->inherit,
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
        o->report,
        o->tag,
        o->stdout_pattern,
        o->stderr_pattern,
        o->keygen,
    };

    for (size_t i = 0; i < LENGTH(texts); i++)
        free((char *)texts[i]);
    for (size_t i = 0; i < o->norigins; i++) {
        free(o->origins[i].source);
        free(o->origins[i].value);
    }
    free(o->origins);
    apps_fini(&o->apps);
    strv_fini(&o->env);
    strv_fini(&o->later);
    strv_fini(&o->ship_files);
    binding_fini(&o->binding);
}

void options_help(struct buf *out)
{
    buf_puts(out, "Usage: muster [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]\n");
    for (const struct option *option = own_options; option->names; option++) {
        struct span names = span_of(option->names), name = span_word(&names);
        char *left = xformat("%.*s %s", SPAN_ARG(name), option->arguments ? option->arguments : "");

        if (option->heading)
            buf_printf(out, "%s:\n", option->heading);
        buf_printf(out, "  %-23s %s\n", left, option->text);
        free(left);
    }
    buf_puts(out, "Options also read MUSTER_<OPTION>. muster(1) has Open MPI's and Hydra's too.\n");
}
