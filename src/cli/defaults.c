#include "cli/defaults.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "cli/parse.h"
#include "cli/suggest.h"

static const struct option *find_option(const struct options *o, struct span name,
                                        struct error *err)
{
    const struct option *const own[] = {o->syntax->tables[0], NULL};
    const struct option *option = option_find_loosely(own[0], name);

    if (option && !option->no_variable)
        return option;

    struct span nearest = option_undashed(suggest_option(own, name));
    fail(err, "'%.*s' is not an option that can have a default", SPAN_ARG(name));
    if (!option && nearest.len)
        hint(err, "did you mean %.*s?", SPAN_ARG(nearest));
    return NULL;
}

/* Parses a line of the form "NAME = VALUE" or "NAME VALUE". NAME may have leading dashes, and a
 * switch needs no value. */
static bool parse_default(void *ctx, struct span line, struct error *err)
{
    struct options *o = ctx;
    size_t length = 0;

    while (length < line.len && line.ptr[length] != '=' &&
           !isspace((unsigned char)line.ptr[length]))
        length++;

    struct span name = span_take(&line, length);
    const struct option *option = find_option(o, name, err);
    line = span_trim(line);
    span_skip(&line, "=");
    line = span_trim(line);
    if (line.len > 1 && strchr("\"'", line.ptr[0]) && line.ptr[line.len - 1] == line.ptr[0])
        line = (struct span){line.ptr + 1, line.len - 2};
    if (!option)
        return false;
    if (option->arguments && line.len == 0)
        return fail(err, "%.*s needs %s", SPAN_ARG(name), option->arguments);

    char *value = line.len ? span_dup(line) : NULL, *source = span_dup(name);
    bool valid = option_apply(o, option, source, (char *[]){value, NULL}, err);
    free(value);
    free(source);
    return valid;
}

/* A file that exists but cannot be read is an error, so that its settings are not silently lost. */
static bool read_if_present(struct options *o, const char *path, struct error *err)
{
    return access(path, F_OK) < 0 || parse_file(o, path, parse_default, err);
}

bool defaults_read_site(struct options *o, struct error *err)
{
    const char *named = env_get(o->environment, "MUSTER_SITE_DEFAULTS");

    o->level = FROM_SITE_FILE;
    if (named)
        return !*named || parse_file(o, named, parse_default, err);
    return read_if_present(o, "/etc/muster/defaults.conf", err);
}

bool defaults_read_user(struct options *o, struct error *err)
{
    const char *config = env_get(o->environment, "XDG_CONFIG_HOME");
    const char *home = env_get(o->environment, "HOME");
    bool has_config = config && *config == '/';

    if (!has_config && !home)
        return true;

    char *path = xformat("%s%s/muster/defaults.conf", has_config ? config : home,
                         has_config ? "" : "/.config");
    o->level = FROM_USER_FILE;

    bool valid = read_if_present(o, path, err);
    free(path);
    return valid;
}
