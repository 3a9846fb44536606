#include "rank/crash.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static uint64_t count_in(struct span lines)
{
    const char *name = "\noom_kill ", *found = memmem(lines.ptr, lines.len, name, strlen(name));
    uint64_t count;

    if (!found)
        return OOM_UNCOUNTED;
    span_take(&lines, (size_t)(found - lines.ptr) + strlen(name));
    return span_number(span_word(&lines), OOM_UNCOUNTED, &count) ? count : OOM_UNCOUNTED;
}

static uint64_t kills_on_host(const char *root)
{
    struct buf text = {0};
    uint64_t count = count_in(file_read_at(&text, "%s/proc/vmstat", root));

    buf_fini(&text);
    return count;
}

/* Counts the out-of-memory kills in this process's cgroup, which the ranks share. Under cgroup v1,
 * a container sees its own cgroup at the top of the mount. */
static uint64_t kills_in_own_cgroup(const char *root)
{
    struct buf groups = {0}, text = {0};
    uint64_t count = OOM_UNCOUNTED;

    for (struct span lines = file_read_at(&groups, "%s/proc/self/cgroup", root);
         lines.len && count == OOM_UNCOUNTED;) {
        struct span path = span_cut(&lines, '\n');

        span_cut(&path, ':');
        if (span_skip(&path, ":")) {
            file_read_at(&text, "%s/sys/fs/cgroup%.*s/memory.events", root, SPAN_ARG(path));
        } else if (span_skip(&path, "memory:")) {
            if (!file_read_at(&text, "%s/sys/fs/cgroup/memory%.*s/memory.oom_control", root,
                              SPAN_ARG(path))
                     .len)
                file_read_at(&text, "%s/sys/fs/cgroup/memory/memory.oom_control", root);
        }
        count = count_in(buf_span(&text));
    }
    buf_fini(&groups);
    buf_fini(&text);
    return count;
}

struct oom_kills oom_kills(const char *root)
{
    uint64_t on_host = kills_on_host(root);

    return (struct oom_kills){on_host, on_host ? kills_in_own_cgroup(root) : 0};
}

enum oom_finding oom_judge(const char *root, struct oom_kills *explained)
{
    struct oom_kills now = oom_kills(root);

    if (now.on_host == OOM_UNCOUNTED || explained->on_host == OOM_UNCOUNTED)
        return OOM_UNKNOWN;
    if (now.on_host <= explained->on_host)
        return OOM_NO;
    if (now.in_cgroup == OOM_UNCOUNTED || explained->in_cgroup == OOM_UNCOUNTED) {
        explained->on_host++;
        return OOM_LIKELY;
    }
    if (now.in_cgroup <= explained->in_cgroup)
        return OOM_NO; /* the process that was killed was in another cgroup */
    explained->on_host++;
    explained->in_cgroup++;
    return OOM_YES;
}

/* Expands one specifier of core_pattern (see core(5)). An unknown value becomes '*'. */
static void expand(char specifier, pid_t pid, int signal, struct buf *out)
{
    char host[HOST_NAME_MAX + 1] = "";

    if (specifier == 'p')
        buf_decimal(out, (uint64_t)pid);
    else if (specifier == 's')
        buf_decimal(out, (uint64_t)signal);
    else if (specifier == 'h' && gethostname(host, sizeof host) == 0)
        buf_puts(out, host);
    else
        buf_u8(out, specifier == '%' ? '%' : '*');
}

enum core_kind core_locate(const char *root, pid_t pid, int signal, const char *directory,
                           struct buf *out)
{
    struct buf text = {0};
    struct span pattern = file_read_at(&text, "%s/proc/sys/kernel/core_pattern", root);
    bool has_pid = false;

    if (span_skip(&pattern, "|") || span_skip(&pattern, "@@") || span_skip(&pattern, "@")) {
        buf_add(out, span_word(&pattern));
        buf_fini(&text);
        return CORE_PIPED;
    }
    if (!span_among(pattern, "/*"))
        buf_printf(out, "%s/", directory);
    while (pattern.len) {
        buf_add(out, span_cut(&pattern, '%'));
        if (!pattern.len)
            break;
        has_pid |= pattern.ptr[0] == 'p';
        expand(span_take(&pattern, 1).ptr[0], pid, signal, out);
    }
    if (!has_pid && span_is(file_read_at(&text, "%s/proc/sys/kernel/core_uses_pid", root), "1"))
        buf_printf(out, ".%d", pid);
    buf_fini(&text);
    return CORE_FILE;
}

/* Appends, as UTF-8, the character of a JSON \u escape, which Python writes for all that is not
 * ASCII. Half of a surrogate pair becomes U+FFFD. */
static void add_code_point(struct span digits, struct buf *out)
{
    char *text = span_dup(digits);
    unsigned code = (unsigned)strtoul(text, NULL, 16) & 0xffff;

    if (code >= 0xd800 && code < 0xe000)
        code = 0xfffd;
    if (code >= 0x800) {
        buf_u8(out, 0xe0 | code >> 12);
        buf_u8(out, 0x80 | (code >> 6 & 0x3f));
    } else if (code >= 0x80) {
        buf_u8(out, 0xc0 | code >> 6);
    }
    buf_u8(out, code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    free(text);
}

/* Decodes a JSON string from the front of REST. The caller has removed the opening quote. */
static void take_string(struct span *rest, struct buf *out)
{
    while (rest->len && !span_skip(rest, "\"")) {
        if (span_skip(rest, "\\n"))
            buf_u8(out, '\n');
        else if (span_skip(rest, "\\r"))
            buf_u8(out, '\r');
        else if (span_skip(rest, "\\t"))
            buf_u8(out, '\t');
        else if (span_skip(rest, "\\u"))
            add_code_point(span_take(rest, 4), out);
        else if (!span_skip(rest, "\\") || rest->len)
            buf_add(out, span_take(rest, 1));
    }
}

/* Appends the first string value, at any depth of JSON, whose key is KEY. */
static bool find_string(struct span json, const char *key, struct buf *out)
{
    struct buf string = {0};
    bool found = false;

    while (!found && span_has(json, '"')) {
        span_cut(&json, '"');
        buf_clear(&string);
        take_string(&json, &string);
        json = span_trim(json);
        if (span_is(buf_span(&string), key) && span_skip(&json, ":")) {
            json = span_trim(json);
            found = span_skip(&json, "\"");
        }
    }
    if (found)
        take_string(&json, out);
    buf_fini(&string);
    return found;
}

void error_file_parse(struct span text, struct buf *out)
{
    if (!find_string(text, "py_callstack", out) && !find_string(text, "message", out))
        buf_add(out, text);
}
