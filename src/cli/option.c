#include "cli/option.h"

#include <string.h>

#include "base/env.h"
#include "base/log.h"

enum { LONGEST_SECONDS = 4000000 };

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
        strv_add(env, entry);
    else if (getenv(entry))
        strv_add_take(env, xformat("%s=%s", entry, getenv(entry)));
    else
        notice("cannot pass %s on: it is not set", entry);
    return true;
}

static bool set(struct options *o, const struct option *option, const char *source,
                char *const *values, struct error *err)
{
    void *field = (char *)o + option->field;
    const char *text = values[0] ? values[0] : "1"; /* only a switch comes with none */

    switch (option->kind) {
    case OPTION_CUSTOM:
        return option->set(o, values, err);
    case OPTION_FLAG:
        return option_truth(text, field, err);
    case OPTION_TEXT:
        xreplace(field, text);
        return *text || fail(err, "the value is empty");
    case OPTION_COUNT:
    case OPTION_NUMBER:
        return option_number(text, option->kind == OPTION_COUNT, option->most, field, err);
    case OPTION_SECONDS:
        return parse_seconds(text, field, err);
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
    size_t row[OPTION_NAME_MAX + 1];

    b.len = MIN(b.len, OPTION_NAME_MAX);
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;
    for (size_t i = 1; i <= MIN(a.len, OPTION_NAME_MAX); i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= b.len; j++) {
            size_t replace = diagonal + (a.ptr[i - 1] != b.ptr[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b.len];
}

bool option_reject(struct span name, struct error *err)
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
