#include "cli/option.h"

#include <ctype.h>
#include <float.h>
#include <string.h>

#include "base/env.h"

enum { LONGEST_SECONDS = 4000000 };

struct span option_undashed(struct span name)
{
    span_skip(&name, "-");
    span_skip(&name, "-");
    return name;
}

const struct option *option_find(const struct option *table, struct span name)
{
    struct span wanted = option_undashed(name);

    for (; table->names; table++)
        for (const char *at = table->names, *end; *at; at = end + (*end == ' ')) {
            at += *at == '-' ? 1 + (at[1] == '-') : 0;
            end = strchrnul(at, ' ');
            if ((size_t)(end - at) == wanted.len &&
                span_equal((struct span){at, wanted.len}, wanted))
                return table;
        }
    return NULL;
}

const struct option *option_find_loosely(const struct option *table, struct span name)
{
    char spelt[OPTION_NAME_MAX];

    if (name.len > sizeof spelt)
        return NULL;
    for (size_t i = 0; i < name.len; i++)
        spelt[i] = (char)(name.ptr[i] == '_' ? '-' : tolower((unsigned char)name.ptr[i]));
    /* -H is the only option with a variable whose name is a capital, so it keeps its case. */
    return option_find(table,
                       span_is(option_undashed(name), "H") ? name : (struct span){spelt, name.len});
}

const struct option *option_find_any(const struct option *const *tables, struct span name)
{
    const struct option *option = NULL;

    while (*tables && !option)
        option = option_find(*tables++, name);
    return option;
}

bool option_number(const char *text, uint32_t least, uint32_t most, uint32_t *value,
                   struct error *err)
{
    return (span_u32(span_trim(span_of(text)), most, value) && *value >= least) ||
           fail(err, "'%s' is not a number from %u to the limit of %u", text, least, most);
}

bool option_truth(const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"0",   "1",  "no",      "yes",    "false",    "true",
                                        "off", "on", "disable", "enable", "disabled", "enabled"};

    for (size_t i = 0; i < LENGTH(words); i++) {
        if (span_is_nocase(span_trim(span_of(text)), words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return fail(err, "'%s' is not 1 or 0", text);
}

/* Like strtod for an unsigned decimal number, such as 2, .5 or 1e-3. strtod itself would add 6 KB
 * to the file, and 11 KB on aarch64. */
static double read_decimal(const char *text, char **end)
{
    const char *next = text + strspn(text, " \t\r\n");
    double digits = 0, divisor = 1;
    bool has_point = false, has_digit = false;

    for (next += *next == '+'; isdigit((unsigned char)*next) || (*next == '.' && !has_point);
         next++) {
        if (*next == '.') {
            has_point = true;
        } else {
            digits = digits * 10 + (*next - '0');
            divisor *= has_point ? 10 : 1;
            has_digit = true;
        }
    }
    *end = (char *)(has_digit ? next : text);
    if (has_digit && (*next == 'e' || *next == 'E') &&
        isdigit((unsigned char)next[next[1] == '+' || next[1] == '-' ? 2 : 1])) {
        long exponent = strtol(next + 1, end, 10);

        for (long i = 0; i < DBL_MAX_10_EXP && (i < exponent || -i > exponent); i++)
            *(exponent > 0 ? &digits : &divisor) *= 10;
    }
    return digits / divisor;
}

bool option_duration(const char *text, uint32_t *ms, struct error *err)
{
    static const char units[] = "smhd";
    static const double seconds_in[] = {1, 60, 3600, 86400};
    const char *start = text;
    char *end;
    double part = read_decimal(start, &end), seconds = part;
    int colons = 0;

    for (; end > start && *end == ':' && colons < 2; colons++) {
        part = read_decimal(start = end + 1, &end);
        seconds = part < 60 ? seconds * 60 + part : -1;
    }

    struct span unit = span_trim(span_of(end));
    const char *which = unit.len == 1 && !colons ? strchr(units, unit.ptr[0]) : NULL;
    seconds *= which ? seconds_in[which - units] : 1;
    if (end == start || (unit.len && !which) || !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return fail(err,
                    "'%s' is not a number of seconds, up to %d, or a time such as 10m or 1:00:00",
                    text, LONGEST_SECONDS);
    *ms = (uint32_t)(seconds * 1000 + 0.999);
    return true;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Returns the index of the first sorted variable that does not sort before START. The first call
 * sorts the environment. */
static size_t first_variable_from(struct options *o, struct span start)
{
    size_t low = 0, high = o->environment->count;

    if (!o->sorted_variables && high) {
        o->sorted_variables = xcalloc(high, sizeof(char *));
        memcpy(o->sorted_variables, o->environment->v, high * sizeof(char *));
        qsort(o->sorted_variables, high, sizeof(char *), by_text);
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strncmp(o->sorted_variables[middle], start.ptr, start.len) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void export_matching(struct options *o, struct strv *env, struct span pattern)
{
    struct span start = span_cut(&pattern, '*');

    for (size_t i = first_variable_from(o, start); i < o->environment->count; i++) {
        const char *entry = o->sorted_variables[i];

        if (strncmp(entry, start.ptr, start.len) != 0)
            break;
        if (!span_is(env_name(entry), "MUSTER_SECRET"))
            strv_add(env, entry);
    }
}

bool option_export(struct options *o, struct strv *env, const char *entry, struct error *err)
{
    if (env_name(entry).len == 0)
        return fail(err, "'%s' names no variable", entry);
    if (span_is(env_name(entry), "MUSTER_SECRET"))
        return fail(err, "muster's key is never passed to ranks");
    if (strchr(entry, '='))
        strv_add(env, entry);
    else if (entry[strlen(entry) - 1] == '*')
        export_matching(o, env, span_of(entry));
    else if (options_getenv(o, entry))
        strv_add_take(env, xformat("%s=%s", entry, options_getenv(o, entry)));
    else
        options_warn(o, "cannot pass %s on: it is not set", entry);
    return true;
}

static bool set(struct options *o, const struct option *option, struct span source,
                char *const *values, struct error *err)
{
    void *field = (char *)o + option->field;
    const char *text = values[0] ? values[0] : "1"; /* only a switch has no value */

    switch (option->kind) {
    case OPTION_CUSTOM:
        return option->set(o, values, err);
    case OPTION_FLAG:
        return option_truth(text, field, err);
    case OPTION_TEXT:
        xreplace(field, text);
        return *text || fail(err, "the value is empty");
    case OPTION_ANY_TEXT:
        xreplace(field, *text ? text : NULL);
        break;
    case OPTION_COUNT:
    case OPTION_NUMBER:
        return option_number(text, option->kind == OPTION_COUNT, option->most, field, err);
    case OPTION_SECONDS:
        return option_duration(text, field, err);
    case OPTION_WARNED:
        options_warn(o, "ignoring %.*s: %s", SPAN_ARG(source), option->text);
        break;
    case OPTION_REFUSED:
        return fail(err, "%s", option->text);
    case OPTION_ALIAS:
    case OPTION_IGNORED:
        break;
    }
    return true;
}

/* Applies OPTION, following aliases. Records where the setting came from, unless SOURCE is NULL. */
static bool apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err)
{
    char *fixed[] = {NULL, NULL};
    bool wanted = true;

    if (option->unset && span_among(span_of(values[0]), option->unset))
        return true;
    /* A variable or "=0" can turn a switch off. */
    if (!option->arguments && values[0] && option->kind != OPTION_REFUSED &&
        !option_truth(values[0], &wanted, err))
        return false;
    while (option->kind == OPTION_ALIAS) {
        if (option->value && !wanted)
            return true;
        if (option->value) {
            fixed[0] = (char *)option->value;
            values = fixed;
        }
        option = option_find_any(o->syntax->targets,
                                 span_of(option->bare && !values[0] ? option->bare : option->text));
    }
    if (!wanted && option->kind != OPTION_FLAG && !option->can_turn_off)
        return true;

    struct span names = span_of(option->names), name = span_word(&names);
    if (!set(o, option, source ? span_of(source) : name, values, err))
        return false;
    if (source)
        *PUSH(o->origins, o->norigins) =
            (struct origin){.option = option,
                            .name = name,
                            .level = o->level,
                            .source = xstrdup(source),
                            .value = xstrdup(values[0] ? values[0] : "1"),
                            .app = o->apps.count - 1,
                            .file = o->file ? xstrdup(o->file) : NULL};
    return true;
}

bool option_set(struct options *o, const char *name, const char *value, struct error *err)
{
    const struct option *option = option_find_any(o->syntax->targets, span_of(name));

    if (option->arguments && !value && option->kind != OPTION_WARNED)
        return fail(err, "%s needs %s", name, option->arguments);
    return apply(o, option, NULL, (char *[]){(char *)value, NULL}, err);
}

bool option_apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err)
{
    return apply(o, option, source, values, err) || fail_at(err, "%s: ", source);
}
