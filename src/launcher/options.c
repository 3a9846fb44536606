#include "launcher/options.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"

enum { NAME_MAX_LENGTH = 48, LONGEST_SECONDS = 4000000 };

struct app *options_app(struct options *o)
{
    return &o->apps.v[o->apps.count - 1];
}

static struct span undashed(struct span name)
{
    span_skip(&name, "-");
    span_skip(&name, "-");
    return name;
}

const struct option *option_find(const struct option *table, struct span name)
{
    for (; table->names; table++)
        for (struct span rest = span_of(table->names); rest.len;)
            if (span_equal(undashed(span_word(&rest)), undashed(name)))
                return table;
    return NULL;
}

const struct origin *options_origin(const struct options *o, const char *name)
{
    const struct option *option = option_find(own_options, span_of(name));

    for (size_t i = o->norigins; i--;)
        if (o->origins[i].option == option)
            return &o->origins[i];
    return NULL;
}

void option_text(char **field, const char *value)
{
    free(*field);
    *field = value ? xstrdup(value) : NULL;
}

bool option_number(const char *text, uint32_t least, uint32_t most, uint32_t *value,
                   struct error *err)
{
    return (span_u32(span_trim(span_of(text)), most, value) && *value >= least) ||
           fail(err, "'%s' is not a number from %u to the limit of %u", text, least, most);
}

static bool option_truth(const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};

    for (size_t i = 0; i < LENGTH(words); i++) {
        if (span_is_nocase(span_trim(span_of(text)), words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return fail(err, "'%s' is not 1 or 0", text);
}

static bool parse_seconds(const char *text, uint32_t *ms, struct error *err)
{
    char *end;
    double seconds = strtod(text, &end);

    if (end == text || span_trim(span_of(end)).len || !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return fail(err, "'%s' is not a number of seconds, up to %d", text, LONGEST_SECONDS);
    *ms = (uint32_t)(seconds * 1000 + 0.999);
    return true;
}

bool option_export(struct strv *env, const char *entry, struct error *err)
{
    if (env_name(entry).len == 0)
        return fail(err, "'%s' names no variable", entry);
    if (span_is(env_name(entry), "MUSTER_SECRET"))
        return fail(err, "muster's key is never passed to ranks");
    if (strchr(entry, '='))
        env_put(env, entry);
    else if (getenv(entry))
        env_set(env, entry, getenv(entry));
    else
        notice("cannot pass %s on: it is not set", entry);
    return true;
}

static bool set(struct options *o, const struct option *option, const char *source,
                char *const *values, struct error *err)
{
    void *field = (char *)o + option->field;

    switch (option->kind) {
    case OPTION_CUSTOM:
        return option->set(o, values, err);
    case OPTION_FLAG:
        return option_truth(values[0] ? values[0] : "1", field, err);
    case OPTION_TEXT:
        option_text(field, values[0]);
        return (values[0] && *values[0]) || fail(err, "the value is empty");
    case OPTION_COUNT:
    case OPTION_NUMBER:
        return option_number(values[0], option->kind == OPTION_COUNT, option->most, field, err);
    case OPTION_SECONDS:
        return parse_seconds(values[0], field, err);
    case OPTION_WARNED:
        notice("ignoring %s: %s", source, option->text);
        break;
    case OPTION_REFUSED:
        return fail(err, "%s", option->text);
    case OPTION_ALIAS:
    case OPTION_IGNORED:
        break;
    }
    return true;
}

bool option_apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err)
{
    char *fixed[] = {(char *)option->value, NULL};
    bool wanted = true;

    /* A switch that a variable or "=0" turns off. */
    if (!option->arguments && values[0] && option->kind != OPTION_FLAG &&
        !option_truth(values[0], &wanted, err))
        return fail_at(err, "%s: ", source);
    if (!wanted)
        return true;
    if (option->kind == OPTION_ALIAS) {
        values = option->value ? fixed : values;
        option = option_find(own_options, span_of(option->text));
    }
    if (!set(o, option, source, values, err))
        return fail_at(err, "%s: ", source);
    *PUSH(o->origins, o->norigins) =
        (struct origin){option, o->level, xstrdup(source), xstrdup(values[0] ? values[0] : "1")};
    return true;
}

static size_t edit_distance(struct span a, struct span b)
{
    size_t row[NAME_MAX_LENGTH + 1];

    b.len = MIN(b.len, NAME_MAX_LENGTH);
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 1; i <= MIN(a.len, NAME_MAX_LENGTH); i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= b.len; j++) {
            size_t replace = diagonal + (a.ptr[i - 1] != b.ptr[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b.len];
}

static bool reject_unknown(struct span name, struct error *err)
{
    const struct option *const tables[] = {own_options, foreign_options};
    struct span nearest = NO_BYTES;
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < LENGTH(tables); i++) {
        for (const struct option *option = tables[i]; option->names; option++) {
            for (struct span rest = span_of(option->names); rest.len;) {
                struct span each = span_word(&rest);
                size_t distance = edit_distance(undashed(name), undashed(each));

                if (distance < least) {
                    least = distance;
                    nearest = each;
                }
            }
        }
    }
    fail(err, "unknown option %.*s", SPAN_ARG(name));
    return hint(err, "did you mean %.*s? `muster --help` lists the options", SPAN_ARG(nearest));
}

/* Returns the words after the option, or NULL. */
static char *const *take_option(struct options *o, char *const *argv, struct error *err)
{
    struct span name = env_name(*argv);
    const struct option *option = option_find(own_options, name);
    char *values[3] = {strchr(*argv, '=') ? *argv + name.len + 1 : NULL};
    size_t count = values[0] != NULL, wanted = 0;

    if (!option && !(option = option_find(foreign_options, name))) {
        reject_unknown(name, err);
        return NULL;
    }
    for (struct span rest = span_of(option->arguments ? option->arguments : ""); rest.len; wanted++)
        span_word(&rest);
    for (argv++; count < wanted; values[count++] = *argv++) {
        if (count == 1 && strcmp(option->arguments, "NAME VALUE") == 0 && strchr(values[0], '='))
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

    strv_add_all(&app->env, o->later.v);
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
    char spelt[NAME_MAX_LENGTH];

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

/* Lays each program's own settings over those for all. */
static void spread_settings(struct options *o)
{
    if (o->apps.count > 1 && !options_app(o)->argv.count)
        strv_fini(&o->apps.v[--o->apps.count].env); /* after a file's last line, or a last ':' */
    for (struct app *app = o->apps.v; app < o->apps.v + o->apps.count; app++) {
        struct strv env = {0};

        strv_add_all(&env, o->env.v);
        env_put_all(&env, &app->env);
        strv_fini(&app->env);
        app->env = env;
        if (!app->inherit)
            option_text(&app->inherit, o->inherit);
        if (!app->directory)
            option_text(&app->directory, o->apps.v[0].directory);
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
