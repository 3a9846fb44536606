#include "ship/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "rank/program.h"

#define LIBRARIES ".lib"

enum {
    DEPTH_MAX = 32, /* symbolic links are followed, and may form a loop */
    ITEMS_MAX = 1000000,
};

static void add_item(struct manifest *m, enum ship_step_kind step, const char *source,
                     const char *path, const struct stat *file)
{
    uint64_t size = step == SHIP_FILE ? (uint64_t)file->st_size : 0;

    *PUSH(m->items, m->count) = (struct item){.step = step,
                                              .source = xstrdup(source),
                                              .path = xstrdup(path),
                                              .mode = file->st_mode & 0777,
                                              .size = size};
    table_put(&m->sources, span_of(path), m->items[m->count - 1].source);
    m->bytes += size;
}

static bool is_same_file(const struct stat *file, const char *path)
{
    struct stat other;

    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool add_path(struct manifest *m, const char *source, const char *path, unsigned depth,
                     struct error *err);

static bool add_directory(struct manifest *m, const char *source, const char *path, unsigned depth,
                          struct error *err)
{
    DIR *dir = opendir(source);
    bool valid = dir || fail(err, "cannot ship %s: %s", source, explain(errno));

    for (struct dirent *entry; valid && dir && (entry = readdir(dir));) {
        if (span_among(span_of(entry->d_name), ". .."))
            continue;

        char *from = xformat("%s/%s", source, entry->d_name),
             *to = xformat("%s/%s", path, entry->d_name);
        valid = add_path(m, from, to, depth + 1, err);
        free(from);
        free(to);
    }
    if (dir)
        closedir(dir);
    return valid;
}

static bool add_path(struct manifest *m, const char *source, const char *path, unsigned depth,
                     struct error *err)
{
    const char *rival = table_get(&m->sources, span_of(path));
    struct stat file;

    if (m->cancelled)
        return fail(err, "the job has ended");
    if (stat(source, &file) < 0 || access(source, R_OK) < 0)
        return fail(err, "cannot ship %s: %s", source, explain(errno));
    if (rival)
        return is_same_file(&file, rival) ||
               fail(err, "cannot ship both %s and %s: they have the same name", rival, source);
    if (depth > DEPTH_MAX || m->count > ITEMS_MAX)
        return fail(err, "cannot ship %s: the limits are %d levels and %d files", source, DEPTH_MAX,
                    ITEMS_MAX);
    if (S_ISREG(file.st_mode)) {
        add_item(m, SHIP_FILE, source, path, &file);
        return true;
    }
    if (!S_ISDIR(file.st_mode))
        return fail(err, "cannot ship %s: it is neither a file nor a directory", source);
    add_item(m, SHIP_DIRECTORY, source, path, &file);

    bool valid = add_directory(m, source, path, depth, err);
    add_item(m, SHIP_MODE, source, path, &file);
    return valid;
}

static bool add_library(struct manifest *m, const char *source, const char *name, struct error *err)
{
    char *path = xformat(LIBRARIES "/%s", file_base_name(name));

    if (!table_get(&m->sources, SPAN(LIBRARIES)))
        add_item(m, SHIP_DIRECTORY, "the libraries", LIBRARIES, &(struct stat){.st_mode = 0700});

    bool valid = add_path(m, source, path, 0, err);
    free(path);
    return valid;
}

/* Adds the dynamic loader, and the libraries that it finds for PROGRAM with ENV. If they are
 * REQUIRED, a missing library is an error. */
static bool add_libraries(struct manifest *m, const struct elf *elf, const char *program,
                          const struct strv *env, bool required, struct error *err)
{
    struct strv found = {0}, missing = {0};
    bool valid = add_library(m, elf->loader, elf->loader, err);

    elf_list_libraries(elf, program, env->v, &found, &missing);
    if (valid && required && missing.count) {
        fail(err, "cannot ship %s: it needs %s, which is not found here", program, missing.v[0]);
        valid = hint(err, "LD_LIBRARY_PATH may help");
    }
    for (size_t i = 0; valid && i < found.count; i += 2) {
        char *path = xformat(LIBRARIES "/%s", file_base_name(found.v[i]));

        if (required || !table_get(&m->sources, span_of(path)))
            valid = add_library(m, found.v[i + 1], found.v[i], err);
        free(path);
    }
    strv_fini(&found);
    strv_fini(&missing);
    return valid;
}

/* Adds the libraries needed by the shared objects among the user's files, which are the first
 * USERS_ITEMS items. The program may load those as plugins. */
static bool add_plugins_libraries(struct manifest *m, size_t users_items, const struct elf *elf,
                                  const struct strv *env, struct error *err)
{
    for (size_t i = 0; i < users_items; i++)
        if (m->items[i].step == SHIP_FILE && strstr(file_base_name(m->items[i].path), ".so") &&
            !add_libraries(m, elf, m->items[i].source, env, false, err))
            return false;
    return true;
}

static bool add_program(struct manifest *m, size_t users_items, struct app *app, struct error *err)
{
    struct strv env = {0}, argv = {0};
    struct elf elf = {0};

    strv_add_all(&env, m->config.env.v);
    job_config_set_variables(&m->config, app, &env);

    const char *name = file_base_name(app->argv.v[0]);
    char *places = program_search_path(app, &env);
    char *program = app->directory ? path_find(app->argv.v[0], places, app->directory) : NULL;
    if (!program)
        program = path_find(app->argv.v[0], places, NULL);

    int error = errno;
    bool valid = program && add_path(m, program, name, 0, err);
    if (!program) {
        fail(err, "cannot ship %s: %s", app->argv.v[0], explain(error));
        err->status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    }
    if (valid && elf_read(program, &elf) && elf.loader) {
        char *real = realpath(program, NULL); /* $ORIGIN is relative to the real path */

        valid = add_libraries(m, &elf, real ? real : program, &env, true, err) &&
                add_plugins_libraries(m, users_items, &elf, &env, err);
        free(real);
        strv_add_take(&argv,
                      xformat(SHIP_PLACEHOLDER "/" LIBRARIES "/%s", file_base_name(elf.loader)));
        strv_add(&argv, "--library-path");
        strv_add(&argv, SHIP_PLACEHOLDER "/" LIBRARIES);
    }
    strv_add_take(&argv, xformat(SHIP_PLACEHOLDER "/%s", name));
    strv_add_all(&argv, app->argv.v + 1);
    strv_fini(&app->argv);
    app->argv = argv;

    elf_fini(&elf);
    strv_fini(&env);
    free(places);
    free(program);
    return valid;
}

void manifest_init(struct manifest *m, const struct ship_request *request)
{
    *m = (struct manifest){.programs = request->programs};
    strv_add_all(&m->files, request->files->v);
    apps_copy(&m->apps, request->apps);
    strv_add_all(&m->config.env, request->config->env.v);
    strv_add_all(&m->config.overrides, request->config->overrides.v);
    strv_add_all(&m->config.exports, request->config->exports.v);
}

void manifest_fini(struct manifest *m)
{
    for (size_t i = 0; i < m->count; i++) {
        free(m->items[i].source);
        free(m->items[i].path);
    }
    free(m->items);
    table_fini(&m->sources, NULL);
    strv_fini(&m->files);
    apps_fini(&m->apps);
    job_config_fini(&m->config);
}

bool manifest_make(struct manifest *m, struct error *err)
{
    bool valid = true;

    for (size_t i = 0; valid && i < m->files.count; i++) {
        const char *given = m->files.v[i];
        struct span last = span_of(file_base_name(given));
        /* A symbolic link is shipped under its own name. Paths such as "dir/" and "." end in no
         * name, and are resolved to find one. */
        char *source = !last.len || span_among(last, ". ..") ? realpath(given, NULL) : NULL;
        const char *name = file_base_name(source ? source : given);

        valid = *name || !source ? add_path(m, given, name, 0, err) : fail(err, "cannot ship /");
        free(source);
    }

    size_t users_items = m->count;
    for (size_t i = 0; valid && m->programs && i < m->apps.count; i++)
        valid = add_program(m, users_items, &m->apps.v[i], err);
    return valid;
}
