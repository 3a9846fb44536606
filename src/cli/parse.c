#include "cli/parse.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"
#include "cli/suggest.h"

static bool reject(const struct syntax *syntax, struct span name, struct error *err)
{
    struct span nearest = suggest_option(syntax->tables, name);

    fail(err, "unknown option %.*s", SPAN_ARG(name));
    if (nearest.len)
        return hint(err, "did you mean %.*s?", SPAN_ARG(nearest));
    return hint(err, "`%s --help` lists the options", syntax->command);
}

static bool is_number_or_ranks(const char *word)
{
    return word && (strcmp(word, "all") == 0 ||
                    (isdigit((unsigned char)*word) && !word[strspn(word, "0123456789,-")]));
}

/* Returns the option of TABLE whose first name begins with START, or NULL unless there is exactly
 * one. */
static const struct option *find_by_start(const struct option *table, const char *start)
{
    const struct option *found = NULL;

    for (; table->names; table++) {
        if (strncmp(table->names, start, strlen(start)) != 0)
            continue;
        if (found)
            return NULL;
        found = table;
    }
    return found;
}

static const struct option *find_as_argparse(const struct syntax *syntax, struct span name)
{
    char *dashed = span_dup(name);

    for (char *c = dashed; (c = strchr(c, '_'));)
        *c = '-';

    const struct option *option = option_find_any(syntax->tables, span_of(dashed));
    if (!option && name.len > 2 && name.ptr[1] == '-')
        option = find_by_start(syntax->tables[0], dashed);
    free(dashed);
    return option;
}

/* Finds the option called *NAME, which is the start of WORD. For a word such as -n4, shortens *NAME
 * to -n and points *VALUE at the 4. */
static const struct option *find_option(const struct syntax *syntax, char *word, struct span *name,
                                        char **value)
{
    const struct option *option = syntax->like_argparse ? find_as_argparse(syntax, *name)
                                                        : option_find_any(syntax->tables, *name);

    if (option || name->len <= 2 || !isdigit((unsigned char)word[2]))
        return option;
    option = option_find_any(syntax->tables, (struct span){word, 2});
    if (!option || !option->arguments)
        return NULL;
    name->len = 2;
    *value = word + 2;
    return option;
}

/* Applies the option at the start of ARGV. Returns the words after it, or NULL on failure. */
static char *const *take_option(struct options *o, char *const *argv, struct error *err)
{
    struct span name = env_name(*argv);
    char *values[3] = {strchr(*argv, '=') ? *argv + name.len + 1 : NULL};
    const struct option *option = find_option(o->syntax, *argv, &name, values);
    size_t count = values[0] != NULL, wanted = 0;

    if (!option) {
        reject(o->syntax, name, err);
        return NULL;
    }

    struct span arguments = span_of(option->arguments ? option->arguments : "");
    for (struct span rest = arguments; rest.len; wanted++)
        span_word(&rest);
    if (span_is(arguments, OPTIONAL_VALUE) ||
        (span_is(arguments, OPTIONAL_NUMBER) && !is_number_or_ranks(argv[1])))
        wanted = 0;
    for (argv++; count < wanted; values[count++] = *argv++) {
        if (count == 1 && span_is(arguments, "NAME VALUE") && strchr(values[0], '='))
            break; /* Hydra also accepts the pair as one word: -env A=1 */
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

bool parse_words(struct options *o, char *const *words, struct error *err)
{
    while (words && *words) {
        struct strv *argv = &options_app(o)->argv;
        bool in_program = argv->count && !o->status; /* with --status, options may follow the PID */

        if (o->syntax->programs == SEVERAL_PROGRAMS && strcmp(*words, ":") == 0) {
            if (!argv->count) {
                fail(err, "a program must come before ':'");
                return options_hint_at_colon(o, err);
            }
            options_next_app(o);
            o->has_colon = true;
            words++;
        } else if (o->syntax->programs != NO_PROGRAM && (in_program || **words != '-')) {
            strv_add(argv, *words++);
        } else if (o->syntax->programs != NO_PROGRAM && strcmp(*words, "--") == 0) {
            if (*++words)
                strv_add(argv, *words++);
        } else if (**words != '-') {
            return reject(o->syntax, span_of(*words), err);
        } else if (!(words = take_option(o, words, err))) {
            return options_hint_at_colon(o, err);
        }
    }
    return true;
}

static bool has_open_quote(struct span line)
{
    char open = 0;

    for (size_t i = 0; i < line.len; i++) {
        if (line.ptr[i] == open)
            open = 0;
        else if (!open && (line.ptr[i] == '"' || line.ptr[i] == '\''))
            open = line.ptr[i];
    }
    return open;
}

static bool parse_line(void *ctx, struct span line, struct error *err)
{
    struct options *o = ctx;
    bool goes_on = line.len && line.ptr[line.len - 1] == '\\';

    if (has_open_quote(line))
        return fail(err, "a quote is not closed on its line");
    strv_add_words(&o->continued, span_take(&line, line.len - goes_on));
    if (goes_on)
        return true;

    struct strv words = o->continued;
    o->continued = (struct strv){0};

    bool parsed = parse_words(o, words.v, err);
    if (options_app(o)->argv.count)
        options_next_app(o);
    strv_fini(&words);
    return parsed;
}

bool parse_file(struct options *o, const char *path, line_parser *parse, struct error *err)
{
    const char *outer = o->file;

    /* Files nest two deep at most: a file of programs may name a file of parameters. */
    if (o->file_depth == 2)
        return fail(err, "files are nested too deeply");
    o->file = path;
    o->file_depth++;

    bool parsed = file_parse_lines(path, parse, o, err);
    o->file = outer;
    o->file_depth--;
    return parsed;
}

bool parse_program_file(struct options *o, const char *path, struct error *err)
{
    if (o->file)
        return fail(err, "a file of programs cannot name another");
    return parse_file(o, path, parse_line, err) &&
           (!o->continued.count || fail(err, "%s: the last line ends with a backslash", path));
}

const struct option *syntax_option_of_variable(const struct syntax *syntax, const char *entry)
{
    struct span name = env_name(entry);

    if (!span_skip(&name, syntax->variable_prefix))
        return NULL;

    const struct option *option = option_find_loosely(syntax->tables[0], name);
    return option && !option->no_variable ? option : NULL;
}

bool parse_variables(struct options *o, const char *except, struct error *err)
{
    const struct strv *env = o->environment;
    bool valid = true;

    o->level = FROM_VARIABLE;
    for (size_t i = 0; valid && i < env->count; i++) {
        const struct option *option = syntax_option_of_variable(o->syntax, env->v[i]);
        char *equals = strchr(env->v[i], '=');

        if (!option || !equals || !equals[1] || span_among(env_name(env->v[i]), except))
            continue;

        char *source = span_dup(env_name(env->v[i]));
        valid = option_apply(o, option, source, (char *[]){equals + 1, NULL}, err);
        free(source);
    }
    o->level = FROM_COMMAND_LINE;
    return valid;
}

void syntax_help(const struct syntax *syntax, struct buf *out)
{
    buf_puts(out, syntax->usage);
    for (const struct option *option = syntax->tables[0]; option->names; option++) {
        struct span names = span_of(option->names), name = span_word(&names);
        char *left = xformat("%.*s %s", SPAN_ARG(name), option->arguments ? option->arguments : "");

        if (option->heading)
            buf_printf(out, "%s:\n", option->heading);
        if (option->text && option->kind != OPTION_WARNED)
            buf_printf(out, "  %-*s %s\n", syntax->like_argparse ? 26 : 23, left, option->text);
        free(left);
    }
    buf_puts(out, syntax->epilogue);
}
