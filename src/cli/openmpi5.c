#include "cli/openmpi5.h"

#include <ctype.h>
#include <string.h>

#include "placement/keywords.h"

/* A directive, and the option that it stands for. Any text after '=' is the option's value. */
struct directive {
    const char *names, *option; /* OPTION is NULL if muster behaves that way by default */
};

static bool apply_directive(struct options *o, const struct directive *table, struct span text,
                            struct error *err)
{
    char *name = span_dup(text), *value = strchr(name, '=');

    if (value)
        *value++ = '\0';
    while (table->names && !keyword_among(span_of(name), table->names))
        table++;

    bool valid = table->names ? !table->option || option_set(o, table->option, value, err)
                              : fail(err, "muster does not support '%s'", name);
    free(name);
    return valid;
}

/* Takes the next directive or qualifier from ITEM. A colon starts a qualifier unless a digit
 * follows, so timeout=1:00:00 stays whole. */
static struct span next_directive(struct span *item)
{
    size_t length = 0;

    while (length < item->len &&
           (item->ptr[length] != ':' || isdigit((unsigned char)item->ptr[length + 1])))
        length++;

    struct span directive = span_take(item, length);
    span_skip(item, ":");
    return directive;
}

/* Applies a comma-separated LIST of directives. Qualifiers are looked up in the same TABLE. */
static bool apply_list(struct options *o, const struct directive *table, const char *list,
                       struct error *err)
{
    for (struct span rest = span_of(list); rest.len;)
        for (struct span item = span_cut(&rest, ','); item.len;)
            if (!apply_directive(o, table, next_directive(&item), err))
                return false;
    return true;
}

bool openmpi5_set_output(struct options *o, char *const *values, struct error *err)
{
    static const struct directive directives[] = {
        {"tag tag-detailed tag-fullname rank", "--tag-output"},
        {"timestamp", "--timestamp-output"},
        {"merge merge-stderr-to-stdout", "--merge-stderr-to-stdout"},
        {"dir directory file filename", "--output-filename"},
        {"xml", "--xml"},
        {"copy nocopy raw", NULL},
        {0},
    };
    bool valid = apply_list(o, directives, values[0], err);

    o->tee &= !strcasestr(values[0], ":nocopy");
    return valid;
}

bool openmpi5_set_display(struct options *o, char *const *values, struct error *err)
{
    static const struct directive directives[] = {
        {"map map-devel alloc allocation", "--display-map"},
        {"bind bindings", "--report-bindings"},
        {"topo cpus", "--display-topo"},
        {"physical", NULL},
        {0},
    };

    return apply_list(o, directives, values[0], err);
}

bool openmpi5_set_runtime_options(struct options *o, char *const *values, struct error *err)
{
    static const struct directive directives[] = {
        {"donotlaunch", "--dry-run"},
        {"recoverable continuous", "--keep-going"},
        {"error-nonzero-status", "--abort-on-failure"},
        {"timeout", "--timeout"},
        {"spawn-timeout", "--launch-timeout"},
        {"get-stack-traces", "--get-stack-traces"},
        {"max-restarts autorestart", "--max-restarts"},
        {"show-progress report-state-on-timeout aggregate-help-messages fwd-environment", NULL},
        {0},
    };

    return apply_list(o, directives, values[0], err);
}
