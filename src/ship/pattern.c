#include "ship/pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

struct ignore_rule {
    char *pattern;
    size_t base;
    bool negated, only_directories;
    bool anchored; /* it matches a path from BASE on, and not just its last name */
};

static bool name_matches(struct span pattern, struct span name)
{
    char texts[2][NAME_MAX + 1];

    if (pattern.len > NAME_MAX || name.len > NAME_MAX)
        return false;
    *(char *)mempcpy(texts[0], pattern.ptr, pattern.len) = '\0';
    *(char *)mempcpy(texts[1], name.ptr, name.len) = '\0';
    return fnmatch(texts[0], texts[1], 0) == 0;
}

/* After a mismatch it is enough to give one more name to the last "**", so the time is bounded by
 * the product of the two lengths. With OR_ABOVE, names may be left over at the end of PATH. */
static bool path_matches(struct span pattern, struct span path, bool or_above)
{
    struct span after_stars = {0}, unstarred = {0};

    while (path.len && (pattern.len || !or_above)) {
        struct span part = span_cut(&pattern, '/');

        if (span_is(part, "**") && !pattern.len)
            return true;
        if (span_is(part, "**")) {
            after_stars = pattern;
            unstarred = path;
        } else if (!name_matches(part, span_cut(&path, '/'))) {
            span_cut(&unstarred, '/');
            if (!unstarred.len)
                return false;
            pattern = after_stars;
            path = unstarred;
        }
    }
    return !pattern.len;
}

bool patterns_cover(const struct strv *patterns, struct span path)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (path_matches(span_of(patterns->v[i]), path, true))
            return true;
    return false;
}

/* Git would take white space at the start, and a comment at the end, as part of the pattern. Nobody
 * who types them means that. */
static struct span without_comment(struct span line)
{
    size_t length = 0;

    line = span_trim(line);
    while (length < line.len &&
           (line.ptr[length] != '#' || (length && !strchr(" \t", line.ptr[length - 1]))))
        length++;
    return span_trim(span_take(&line, length));
}

bool ignore_parse(struct ignore_rules *rules, struct span text, size_t base, const char *name,
                  struct error *err)
{
    char line_end = span_has(text, '\n') ? '\n' : '\r';

    span_skip(&text, "\xef\xbb\xbf");
    for (unsigned number = 1; text.len; number++) {
        struct span line = without_comment(span_cut(&text, line_end));
        struct ignore_rule rule = {.base = base, .negated = span_skip(&line, "!")};

        if (span_has(line, '\0'))
            return fail(err, "%s:%u: holds a NUL byte; save the file as UTF-8", name, number);
        rule.only_directories = line.len && line.ptr[line.len - 1] == '/';
        line.len -= rule.only_directories;
        rule.anchored = span_has(line, '/');
        if (!span_skip(&line, "./"))
            span_skip(&line, "/");
        if (!line.len)
            continue;
        /* A backslash at the end has lost the space that it quoted. */
        rule.pattern = xformat("%.*s%s", SPAN_ARG(line), line.ptr[line.len - 1] == '\\' ? " " : "");
        rules->v = xrealloc(rules->v, (rules->count + 1) * sizeof rule);
        rules->v[rules->count++] = rule;
    }
    return true;
}

void ignore_truncate(struct ignore_rules *rules, size_t count)
{
    while (rules->count > count)
        free(rules->v[--rules->count].pattern);
    if (count == 0) {
        free(rules->v);
        rules->v = NULL;
    }
}

bool ignore_matches(const struct ignore_rules *rules, struct span path, bool is_directory)
{
    const char *slash = memrchr(path.ptr, '/', path.len);

    for (size_t i = rules->count; i--;) {
        const struct ignore_rule *rule = &rules->v[i];
        struct span rest = path;

        span_take(&rest, rule->anchored || !slash ? rule->base : (size_t)(slash + 1 - path.ptr));
        if ((is_directory || !rule->only_directories) &&
            path_matches(span_of(rule->pattern), rest, false))
            return !rule->negated;
    }
    return false;
}
