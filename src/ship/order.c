#include "ship/order.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "rank/program.h"
#include "ship/cache.h"
#include "ship/python.h"

enum { SHEBANG_MAX = 256 }; /* as in Linux */

/* These run the script that an argument names. */
static const char interpreters[] = "sh bash dash zsh ksh perl ruby lua tclsh node julia Rscript";

/* One program of the command line, as it would run on this host. */
struct command {
    struct app *app;
    struct strv env;
    char *program; /* NULL if it is not found here */
    int error;
    struct strv interpreter; /* for a script, the path of its interpreter and then any options */
};

struct listing {
    struct ship_order *order;
    struct manifest *manifest;
    char *project; /* the real path of what --ship-dir names, or NULL */
    struct command *commands;
    struct python_tree python;
    struct error *err;
};

void ship_order_init(struct ship_order *order, const struct options *o, const struct apps *apps,
                     const struct job_config *config)
{
    *order = (struct ship_order){.programs = o->ship,
                                 .environment = o->ship_env,
                                 .starts_in_copy = o->ship_dir || o->fetch.count};
    xreplace(&order->directory, o->ship_dir);
    strv_add_all(&order->files, o->ship_files.v);
    apps_copy(&order->apps, apps);
    strv_add_all(&order->config.env, config->env.v);
    strv_add_all(&order->config.overrides, config->overrides.v);
    strv_add_all(&order->config.exports, config->exports.v);
}

void ship_order_fini(struct ship_order *order)
{
    free(order->directory);
    strv_fini(&order->files);
    apps_fini(&order->apps);
    job_config_fini(&order->config);
    manifest_fini(&order->manifest);
}

uint64_t ship_order_project(const struct ship_order *order)
{
    const struct manifest *m = &order->manifest;
    uint64_t hash = 0;

    for (size_t i = 0; i < m->nroots; i++)
        hash += ship_hash(span_of(m->roots[i].source));
    return hash;
}

/* Finds NAME as a rank would: from its own directory first, and then from the launcher's. */
static char *find(const struct listing *l, const struct command *c, const char *name)
{
    const char *named = c->app->directory;
    char *places = program_search_path(c->app, &c->env);
    char *directory = file_resolve(l->project, named ? named : ".");
    char *path = path_find(name, places, directory);

    if (!path)
        path = path_find(name, places, NULL);

    int error = errno;
    free(places);
    free(directory);
    errno = error;
    return path;
}

static void find_interpreter(const struct listing *l, struct command *c)
{
    char head[SHEBANG_MAX];
    int fd = open(c->program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = read(fd, head, sizeof head);
    struct span text = {.ptr = head, .len = (size_t)MAX(count, 0)};
    struct strv words = {0};
    size_t first = 0;

    if (fd >= 0)
        close(fd);
    if (span_skip(&text, "#!/bin/sh\n'''exec' ")) /* pip's way around a path that is too long */
        strv_add_words(&words, span_cut(&text, '$'));
    else if (span_skip(&text, "#!"))
        strv_add_words(&words, span_cut(&text, '\n'));
    if (words.count > 1 && strcmp(file_base_name(words.v[0]), "env") == 0)
        first = words.count > 2 && strcmp(words.v[1], "-S") == 0 ? 2 : 1;

    char *path = words.count ? find(l, c, words.v[first]) : NULL;
    if (path)
        strv_add_take(&c->interpreter, path);
    for (size_t i = first + 1; path && i < words.count && words.v[i][0]; i++)
        strv_add(&c->interpreter, words.v[i]);
    strv_fini(&words);
}

static void command_init(const struct listing *l, struct command *c, struct app *app)
{
    c->app = app;
    strv_add_all(&c->env, l->order->config.env.v);
    job_config_set_variables(&l->order->config, app, &c->env);
    c->program = find(l, c, app->argv.v[0]);
    c->error = errno;
    if (c->program)
        find_interpreter(l, c);
}

/* The file that the kernel would load, or NULL. */
static const char *executable_of(const struct command *c)
{
    return c->interpreter.count ? c->interpreter.v[0] : c->program;
}

/* With --ship-env, the environment of a program, or else the one that is activated. With --ship,
 * that of a Python, which cannot start without it. */
static bool choose_python(struct listing *l)
{
    const struct ship_order *order = l->order;
    const struct strv *env = &l->commands->env;

    for (const struct command *c = l->commands; c < l->commands + order->apps.count; c++) {
        const char *program = executable_of(c);
        char *its = program ? python_environment_of(program) : NULL;
        bool wanted =
            (order->environment && its) || (order->programs && program && python_is_named(program));
        const char *chosen = l->python.environment;
        bool valid = !wanted || (l->python.manifest
                                     ? !chosen || !its || strcmp(its, chosen) == 0
                                     : python_tree_init(&l->python, l->manifest, program, l->err));

        if (!valid && chosen)
            fail(l->err, "cannot ship both the environments %s and %s in one job", chosen, its);
        free(its);
        if (!valid)
            return false;
    }
    if (!order->environment || l->python.environment)
        return true;

    const char *active = env_get(env, "VIRTUAL_ENV");
    if (!active)
        active = env_get(env, "CONDA_PREFIX");

    char *program = xformat("%s/bin/python", active ? active : "");
    char *found = active && !l->python.manifest ? python_environment_of(program) : NULL;
    bool valid = found && python_tree_init(&l->python, l->manifest, program, l->err);
    if (!found) {
        fail(l->err, "--ship-env: %s is in no conda or virtual environment",
             order->apps.v[0].argv.v[0]);
        hint(l->err, "activate one, or give the program's path in one; --ship sends a bare Python");
    }
    free(program);
    free(found);
    return valid;
}

/* The name under which a file of --ship-file is shipped. A link has its own name. Paths such as
 * "dir/" and "." end in no name, and take that of REAL, their real path. */
static const char *name_of(const char *given, const char *real)
{
    const char *last = file_base_name(given);

    return *last && !span_among(span_of(last), ". ..") ? last : file_base_name(real);
}

static char *resolve_root(const struct listing *l, const char *given)
{
    char *real = realpath(given, NULL);

    if (real && real[1])
        return real;
    fail(l->err, "cannot ship %s: %s", given, real ? "it is the root directory" : explain(errno));
    free(real);
    return NULL;
}

static bool add_named_files(struct listing *l)
{
    const struct tree_rules rules = {.follows_links = true, .has_plugins = l->order->programs};
    const struct strv *files = &l->order->files;
    struct manifest *m = l->manifest;
    size_t first = m->nroots;

    for (size_t i = 0; i < files->count; i++) {
        char *real = resolve_root(l, files->v[i]);

        if (!real)
            return false;
        manifest_add_root(m, real, name_of(files->v[i], real));
        free(real);
    }
    for (size_t i = 0; i < files->count; i++)
        if (!manifest_add(m, files->v[i], m->roots[first + i].path, &rules, l->err))
            return false;
    return true;
}

/* The shipped path of FILE as the hosts spell it, which the caller frees, or NULL. A last link is
 * followed only if need be, since a virtual environment's Python is known by the link's place. */
static char *copy_of(const struct listing *l, const char *file)
{
    char *text = xstrdup(file), *above = realpath(dirname(text), NULL);
    char *unfollowed = above ? xformat("%s/%s", above, file_base_name(file)) : NULL;
    char *real = realpath(file, NULL), *copy = NULL;
    struct buf path = {0};

    if (real && ((unfollowed && manifest_locate(l->manifest, unfollowed, &path)) ||
                 manifest_locate(l->manifest, real, &path)))
        copy = xformat(SHIP_PLACEHOLDER "%s%s", path.len ? "/" : "", buf_string(&path));
    buf_fini(&path);
    free(text);
    free(above);
    free(unfollowed);
    free(real);
    return copy;
}

/* Adds to WORDS the path of FILE's copy. With --ship, makes sure that it has one. A built program
 * is often in a directory that .musterignore lists, so it does not count on the project's copy. */
static bool add_word_for(struct listing *l, const char *file, bool is_built, struct strv *words)
{
    char *copy = copy_of(l, file);

    if (copy && !(is_built && l->order->programs &&
                  !path_below(copy, SHIP_PLACEHOLDER "/" SHIP_OWN) && l->project)) {
        strv_add_take(words, copy);
        return true;
    }
    free(copy);
    if (!l->order->programs)
        return true;
    strv_add_take(words, xformat(SHIP_PLACEHOLDER "/%s%s", l->project ? SHIP_OWN "/bin/" : "",
                                 file_base_name(file)));
    return manifest_add(l->manifest, file, path_below(words->v[words->count - 1], SHIP_PLACEHOLDER),
                        NULL, l->err);
}

/* Adds PLACE to the front or the back of the list in the variable NAME. */
static void add_to_list(struct command *c, const char *name, const char *place, bool in_front)
{
    const char *list = env_get(&c->app->env, name);

    if (!list)
        list = env_get(&c->env, name);
    env_put_take(&c->app->env, !list || !*list ? xformat("%s=%s", name, place)
                                               : xformat("%s=%s:%s", name, in_front ? place : list,
                                                         in_front ? list : place));
}

/* Ships the script in `python train.py`, which is the first argument that is no option. Modules
 * that lie beside it are still found on the hosts that have them. */
static bool add_script_argument(struct listing *l, struct command *c)
{
    char **word = c->app->argv.v + 1;
    bool is_python = python_is_named(c->program);
    struct strv words = {0};
    struct stat file;

    if (!is_python && !span_among(span_of(file_base_name(c->program)), interpreters))
        return true;
    for (; *word && **word == '-'; word++) {
        if (span_among(span_of(*word), is_python ? "-c* -m*" : "-c"))
            return true;
        word += is_python && word[1] && span_among(span_of(*word), "-W -X");
    }
    if (!*word || l->project)
        return true;

    char *path = file_resolve(c->app->directory, *word), *real = realpath(path, NULL);
    bool valid = !real || stat(real, &file) < 0 || !S_ISREG(file.st_mode) ||
                 add_word_for(l, path, false, &words);
    if (real && words.count) {
        xreplace(word, words.v[0]);
        if (is_python)
            add_to_list(c, "PYTHONPATH", dirname(real), true);
    }
    strv_fini(&words);
    free(path);
    free(real);
    return valid;
}

/* Rewrites a variable that names places in the environment, or that is a search path and names any
 * shipped place. */
static void move_variable(const struct listing *l, const char *entry, struct strv *settings)
{
    struct span rest = span_of(entry), name = span_cut(&rest, '=');
    bool is_search_path = span_among(name, "PATH PYTHONPATH LD_LIBRARY_PATH"), moved = false;
    struct buf text = {0};

    if (!is_search_path && (!l->python.environment || span_among(name, "_ PWD OLDPWD")))
        return;
    buf_printf(&text, "%.*s=", SPAN_ARG(name));
    while (rest.len) {
        char *place = span_dup(span_cut(&rest, ':'));
        char *copy = place[0] == '/' ? copy_of(l, place) : NULL;
        bool moves =
            copy && (is_search_path || path_below(copy, SHIP_PLACEHOLDER "/" SHIP_ENVIRONMENT));

        buf_printf(&text, "%s%s", moves ? copy : place, rest.len ? ":" : "");
        moved |= moves;
        free(place);
        free(copy);
    }
    if (moved)
        env_put(settings, buf_string(&text));
    buf_fini(&text);
}

static bool set_surroundings(struct listing *l, struct command *c)
{
    struct app *app = c->app;
    struct elf elf = {0};
    struct linking linking = {
        .manifest = l->manifest, .elf = &elf, .env = &c->env, .settings = &app->env};
    bool valid = true;

    for (size_t i = 0; (l->project || l->python.environment) && i < c->env.count; i++)
        move_variable(l, c->env.v[i], &app->env);
    if (l->python.environment)
        add_to_list(c, "PATH", SHIP_PLACEHOLDER "/" SHIP_ENVIRONMENT "/bin", true);
    python_add_settings(&l->python, &linking);
    if (l->python.interpreter && elf_read(l->python.interpreter, &elf)) {
        valid = libraries_add_for_plugins(&linking, l->err);
        add_to_list(c, "LD_LIBRARY_PATH", SHIP_PLACEHOLDER "/" SHIP_PLUGIN_LIBRARIES, false);
    }
    elf_fini(&elf);
    return valid;
}

/* Starts WORDS with the shipped loader, if the program has one. */
static bool add_loader(struct listing *l, struct command *c, struct strv *words)
{
    struct elf elf;
    struct linking linking = {
        .manifest = l->manifest, .elf = &elf, .env = &c->env, .settings = &c->app->env};
    bool valid = true;

    if (elf_read(executable_of(c), &elf) && elf.loader) {
        valid = libraries_add_all(&linking, executable_of(c), l->err);
        strv_add_take(
            words, xformat(SHIP_PLACEHOLDER "/" SHIP_LIBRARIES "/%s", file_base_name(elf.loader)));
        strv_add(words, "--library-path");
        strv_add(words, SHIP_PLACEHOLDER "/" SHIP_LIBRARIES);
    }
    elf_fini(&elf);
    return valid;
}

static bool add_command(struct listing *l, struct command *c)
{
    struct app *app = c->app;
    struct strv words = {0};

    if (!c->program && l->order->programs) {
        fail(l->err, "cannot ship %s: %s", app->argv.v[0], explain(c->error));
        l->err->status = c->error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return false;
    }

    bool valid = set_surroundings(l, c) &&
                 (!l->order->programs || (add_loader(l, c, &words) && add_script_argument(l, c)));
    if (valid && c->interpreter.count) {
        valid = add_word_for(l, c->interpreter.v[0], true, &words);
        if (words.count)
            strv_add_all(&words, c->interpreter.v + 1);
    }

    size_t before = words.count;
    if (valid && c->program && (l->order->programs || l->project || l->python.environment))
        valid = add_word_for(l, c->program, !c->interpreter.count, &words);
    if (before && words.count == before) /* an interpreter does not search PATH for its script */
        strv_add(&words, c->program);
    strv_add_all(&words, app->argv.v + (words.count > 0));
    strv_fini(&app->argv);
    app->argv = words;

    const char *named = app->directory ? app->directory : "";
    if (l->order->starts_in_copy && named[0] != '/' && !path_below(named, SHIP_PLACEHOLDER)) {
        char *directory = xformat(SHIP_PLACEHOLDER "%s%s", *named ? "/" : "", named);

        free(app->directory);
        app->directory = directory;
    }
    return valid;
}

static bool add_project(struct listing *l)
{
    const struct tree_rules rules = {.ignored = ".git\n/" SHIP_OWN "\n" CACHE_PREFIX "*",
                                     .separate = l->python.environment};
    struct stat file;

    if (stat(l->project, &file) == 0 && !S_ISDIR(file.st_mode)) {
        fail(l->err, "cannot ship %s: it is not a directory", l->order->directory);
        return hint(l->err, "--ship-file sends a file");
    }
    return manifest_add(l->manifest, l->project, "", &rules, l->err);
}

bool ship_order_list(struct ship_order *order, struct error *err)
{
    struct listing l = {.order = order, .manifest = &order->manifest, .err = err};
    size_t count = order->apps.count;

    if (order->directory && !(l.project = resolve_root(&l, order->directory)))
        return false;
    if (l.project)
        manifest_add_root(l.manifest, l.project, "");
    l.commands = xcalloc(count, sizeof *l.commands);
    for (size_t i = 0; i < count; i++)
        command_init(&l, &l.commands[i], &order->apps.v[i]);

    bool valid =
        choose_python(&l) && add_named_files(&l) && python_add_files(&l.python, l.manifest, err);
    for (struct command *c = l.commands; c < l.commands + count; c++) {
        valid = valid && add_command(&l, c);
        strv_fini(&c->env);
        strv_fini(&c->interpreter);
        free(c->program);
    }
    valid = valid && (!l.project || add_project(&l));
    python_tree_fini(&l.python);
    free(l.commands);
    free(l.project);
    return valid;
}
