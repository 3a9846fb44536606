#include "ship/python.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define BASE SHIP_OWN "/python" /* the prefix of the interpreter's copy */

enum { HEAD_MAX = 4096 }; /* only this much of a file is searched for paths */

/* If the environment has FILE, VARIABLE is to name PATH in its copy. */
static const struct {
    const char *file, *variable, *path;
} built_in_paths[] = {
    {"lib/libopen-pal.so", "OPAL_PREFIX", SHIP_ENVIRONMENT},
    {"lib/libpmix.so", "PMIX_INSTALL_PREFIX", SHIP_ENVIRONMENT},
    {"ssl/cacert.pem", "SSL_CERT_FILE", SHIP_ENVIRONMENT "/ssl/cacert.pem"},
};

void python_tree_fini(struct python_tree *p)
{
    free(p->environment);
    free(p->interpreter);
    free(p->library);
}

/* The real path of NAME within DIRECTORY, or NULL. The caller frees it. */
static char *resolve(const char *directory, const char *name)
{
    char *path = xformat("%s/%s", directory, name), *real = realpath(path, NULL);

    free(path);
    return real;
}

static bool has(const char *directory, const char *name)
{
    char *real = resolve(directory, name);
    bool found = real;

    free(real);
    return found;
}

bool python_is_named(const char *program)
{
    struct span name = span_of(file_base_name(program));

    return span_skip(&name, "python") && strspn(name.ptr, "0123456789.t") == name.len;
}

char *python_environment_of(const char *program)
{
    char *copy = xstrdup(program), *prefix = resolve(dirname(copy), "..");

    free(copy);
    if (prefix && (has(prefix, "conda-meta") || has(prefix, "pyvenv.cfg")))
        return prefix;
    free(prefix);
    return NULL;
}

static struct span read_head(const char *path, struct buf *text)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0) {
        buf_read(text, fd, HEAD_MAX);
        close(fd);
    }
    return buf_span(text);
}

/* The line of pyvenv.cfg that says where the interpreter is, or none. *HOME gets its value. */
static struct span find_home(struct span text, struct span *home)
{
    while (text.len) {
        struct span line = span_cut(&text, '\n');

        *home = line;
        if (span_is_nocase(span_trim(span_cut(home, '=')), "home")) {
            *home = span_trim(*home);
            return line;
        }
    }
    return *home = NO_BYTES;
}

/* A virtual environment's bin/python is a link to the interpreter. If it is a copy instead, the
 * interpreter is in the environment's home, under the name of the directory in its lib/. */
static char *find_interpreter(const char *environment)
{
    char *real = resolve(environment, "bin/python");
    struct strv names = {0};
    struct buf text = {0};
    struct span home;

    if (!real || !path_below(real, environment))
        return real;
    free(real);

    char *settings = xformat("%s/pyvenv.cfg", environment), *lib = xformat("%s/lib", environment);
    find_home(read_head(settings, &text), &home);
    file_list(lib, &names);

    char *directory = span_dup(home);
    real = NULL;
    for (size_t i = 0; !real && i < names.count; i++)
        real = python_is_named(names.v[i]) ? resolve(directory, names.v[i]) : NULL;
    free(settings);
    free(lib);
    free(directory);
    strv_fini(&names);
    buf_fini(&text);
    return real;
}

/* The path in the copy for SOURCE, which is the interpreter or its library. The caller frees it. */
static char *base_path(const char *source)
{
    const char *start = file_base_name(source) - 1;

    while (start > source && *--start != '/')
        continue;
    return xformat(BASE "%s", start);
}

static void add_base_root(struct manifest *m, const char *source)
{
    char *path = base_path(source);

    manifest_add_root(m, source, path);
    free(path);
}

bool python_tree_init(struct python_tree *p, struct manifest *m, const char *program,
                      struct error *err)
{
    *p = (struct python_tree){.environment = python_environment_of(program), .manifest = m};
    if (p->environment)
        manifest_add_root(m, p->environment, SHIP_ENVIRONMENT);
    if (p->environment && !has(p->environment, "pyvenv.cfg"))
        return true;
    p->interpreter = p->environment ? find_interpreter(p->environment) : realpath(program, NULL);
    if (!p->interpreter)
        return fail(err, "cannot ship %s: the Python that it was made from is gone", program);

    char *prefix = path_prefix(p->interpreter);
    for (int wide = 0; !p->library && wide < 2; wide++) {
        p->library =
            xformat("%s/lib%s/%s", prefix, wide ? "64" : "", file_base_name(p->interpreter));
        if (!has(p->library, "os.py"))
            xreplace(&p->library, NULL);
    }
    free(prefix);
    if (!p->library)
        return fail(err, "cannot ship %s: its standard library is not found", p->interpreter);
    add_base_root(m, p->interpreter);
    add_base_root(m, p->library);
    return true;
}

/* Sends the first SKIP bytes of the file as TEXT. */
static void replace_head(struct item *item, size_t skip, const struct buf *text)
{
    item->skip = (uint32_t)skip;
    item->head = buf_span(text);
}

/* Has a script find the environment's interpreter in PATH. Where the interpreter's path is too long
 * for the kernel, pip and conda start the script with sh, and name the interpreter in line 2. */
static void edit_script(const struct python_tree *p, struct span head, struct item *item,
                        struct buf *text)
{
    struct span rest = head;
    bool by_shell = span_skip(&rest, "#!/bin/sh\n'''exec' ");

    if (!by_shell && !span_skip(&rest, "#!"))
        return;

    struct span line = span_trim(span_cut(&rest, '\n'));
    bool quoted = span_skip(&line, "\"") || span_skip(&line, "'");
    struct span word = quoted ? span_cut(&line, line.ptr[-1]) : span_word(&line);
    char *interpreter = span_dup(word), *environment = python_environment_of(interpreter);

    if (environment && strcmp(environment, p->environment) == 0) {
        buf_puts(text, by_shell ? "#!/bin/sh\n'''exec' " : "#!/usr/bin/env ");
        buf_printf(text, "%s%s", !by_shell && line.len ? "-S " : "", file_base_name(interpreter));
        replace_head(item, (size_t)(word.ptr + word.len + quoted - head.ptr), text);
    }
    free(interpreter);
    free(environment);
}

/* An editable install names the project in a .pth file, where a relative path starts from that
 * file's directory. */
static void edit_path_file(const struct python_tree *p, struct span head, struct item *item,
                           struct buf *text)
{
    struct span line = span_cut(&head, '\n');
    char *named = span_dup(line), *real = named[0] == '/' ? realpath(named, NULL) : NULL;
    struct buf copy = {0};

    if (real && manifest_locate(p->manifest, real, &copy)) {
        path_between(item->entry.bytes, buf_span(&copy), text);
        replace_head(item, line.len, text);
    }
    buf_fini(&copy);
    free(named);
    free(real);
}

static void edit(const void *ctx, const char *source, struct item *item, struct buf *text)
{
    const struct python_tree *p = ctx;
    const char *name = path_below(source, p->environment), *suffix = strrchr(name, '.');
    bool in_bin = path_below(name, "bin"), is_file = item->entry.kind == SHIP_FILE;
    struct buf head = {0};
    struct span home;

    if (p->interpreter && in_bin && python_is_named(name)) {
        manifest_locate(p->manifest, p->interpreter, &head);
        path_between(item->entry.bytes, buf_span(&head), text);
        item->entry.kind = SHIP_LINK;
        item->entry.target = buf_span(text);
    } else if (is_file && in_bin) {
        edit_script(p, read_head(source, &head), item, text);
    } else if (is_file && suffix && strcmp(suffix, ".pth") == 0) {
        edit_path_file(p, read_head(source, &head), item, text);
    } else if (is_file && strcmp(name, "pyvenv.cfg") == 0) {
        /* With no home, Python follows the link to its real file, and finds its library there. */
        struct span line = find_home(read_head(source, &head), &home);

        if (line.len) {
            buf_add(text, (struct span){.ptr = head.ptr, .len = (size_t)(line.ptr - head.ptr)});
            replace_head(item, text->len + line.len, text);
        }
    }
    buf_fini(&head);
}

/* The packages that are installed beside the standard library may be many, and need not have
 * anything to do with the job. Links lead to their places, for the hosts that have them. */
static bool add_base(const struct python_tree *p, struct manifest *m, struct error *err)
{
    static const struct tree_rules rules = {.ignored = "/site-packages\n/test/\n/config-*/",
                                            .has_plugins = true};
    char *program = base_path(p->interpreter), *library = base_path(p->library);
    char *link = xformat("%s/site-packages", library);
    char *packages = xformat("%s/site-packages", p->library);
    bool valid = manifest_add(m, p->interpreter, program, NULL, err) &&
                 manifest_add(m, p->library, library, &rules, err);

    strv_add(&m->plugins, p->interpreter);
    manifest_add_link(m, link, packages);
    if (path_below(p->interpreter, "/usr/bin")) { /* where Debian has its packages, and pip's */
        manifest_add_link(m, BASE "/lib/python3", "/usr/lib/python3");
        manifest_add_link(m, BASE "/local", "/usr/local");
    }
    free(program);
    free(library);
    free(link);
    free(packages);
    return valid;
}

bool python_add_files(const struct python_tree *p, struct manifest *m, struct error *err)
{
    /* conda's base environment holds the package cache and all the other environments. */
    const struct tree_rules rules = {.ignored = "/pkgs/\n/envs/", .edit = edit, .ctx = p};

    return (!p->interpreter || add_base(p, m, err)) &&
           (!p->environment || manifest_add(m, p->environment, SHIP_ENVIRONMENT, &rules, err));
}

void python_add_settings(const struct python_tree *p, const struct linking *l)
{
    for (size_t i = 0; p->environment && i < LENGTH(built_in_paths); i++)
        if (has(p->environment, built_in_paths[i].file))
            libraries_point_at(l, built_in_paths[i].variable, built_in_paths[i].path);
}
