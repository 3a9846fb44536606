#include "ship/libraries.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "placement/world.h"
#include "rank/site_files.h"

/* These work only with the loader that they were built with. */
static const char c_library[] = "libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 "
                                "libutil.so.1 libresolv.so.2 libmvec.so.1";
/* These work only with the kernel module that they were built with, so a host must use its own. */
static const char drivers[] = "libcuda.so* libnvidia-*";

/* What Open MPI opens at run time, by where it is from the real file of one of its libraries.
 * Debian has the first of each pair of places. */
static const struct run_time_file {
    const char *library, *place, *path, *variable;
} open_mpi_files[] = {
    {"libopen-pal.so*", "openmpi/lib/openmpi3", "openmpi", "OMPI_MCA_mca_base_component_path"},
    {"libopen-pal.so*", "openmpi", "openmpi", "OMPI_MCA_mca_base_component_path"},
    {"libopen-pal.so*", "../../share/openmpi", "openmpi-help", "OPAL_PKGDATADIR"},
    {"libopen-pal.so*", "../share/openmpi", "openmpi-help", "OPAL_PKGDATADIR"},
    {"libpmix.so*", "pmix", "pmix", "PMIX_MCA_mca_base_component_path"},
};

static bool is_listed(const struct linking *l, const char *path)
{
    return table_get(&l->manifest->sources, span_of(path));
}

void libraries_point_at(const struct linking *l, const char *name, const char *path)
{
    if (!env_get(l->env, name))
        env_put_take(l->settings, xformat("%s=" SHIP_PLACEHOLDER "/%s", name, path));
}

/* Adds the file or directory PLACE within DIRECTORY, if it exists, as NAME among muster's own. */
static bool add_if_there(const struct linking *l, const char *directory, const char *place,
                         const char *name, const char *variable, struct error *err)
{
    static const struct tree_rules rules = {.ignored = "*.a\n*.la\nrst/", .has_plugins = true};
    char *source = xformat("%s/%s", directory, place), *path = xformat(SHIP_OWN "/%s", name);
    bool is_there = is_listed(l, path) || access(source, R_OK) == 0;
    bool valid =
        !is_there || is_listed(l, path) || manifest_add(l->manifest, source, path, &rules, err);

    if (is_there && variable)
        libraries_point_at(l, variable, path);
    free(source);
    free(path);
    return valid;
}

static bool add_open_mpi_settings(const struct linking *l, const struct strv *found,
                                  struct error *err)
{
    char *directory = site_files_open_mpi_directory(found, NULL, l->env);
    bool valid = !directory || add_if_there(l, directory, "openmpi-mca-params.conf",
                                            "etc/openmpi-mca-params.conf", NULL, err);

    if (is_listed(l, SHIP_OWN "/etc"))
        libraries_point_at(l, "OPAL_SYSCONFDIR", SHIP_OWN "/etc");
    free(directory);
    return valid;
}

/* Adds what the libraries in FOUND open at run time, which the loader cannot tell. */
static bool add_run_time_files(const struct linking *l, const struct strv *found, struct error *err)
{
    bool valid = true;

    for (size_t i = 0; valid && i < found->count; i += 2) {
        struct span name = span_of(found->v[i]);
        char *real = realpath(found->v[i + 1], NULL);
        const char *directory = dirname(real);

        for (const struct run_time_file *f = open_mpi_files;
             valid && f < open_mpi_files + LENGTH(open_mpi_files); f++)
            if (span_among(name, f->library))
                valid = add_if_there(l, directory, f->place, f->path, f->variable, err);
        if (valid && span_among(name, "libopen-pal.so*"))
            valid = add_open_mpi_settings(l, found, err);
        /* A plugin that the host supplies must not bring in a part of the host's C library. */
        for (struct span parts = span_of(c_library); span_is(name, "libc.so.6") && parts.len;) {
            char *path = xformat("lib/%.*s", (int)strcspn(parts.ptr, " "), parts.ptr);

            valid = valid && add_if_there(l, directory, file_base_name(path), path, NULL, err);
            span_cut(&parts, ' ');
            free(path);
        }
        free(real);
    }
    return valid;
}

/* Adds the libraries in FOUND to DIRECTORY. If they are REQUIRED, a name that another file has
 * taken is an error. */
static bool add_found(const struct linking *l, const struct strv *found, const char *directory,
                      bool required, struct error *err)
{
    bool valid = true, with_c_library = strcmp(directory, SHIP_LIBRARIES) == 0;

    for (size_t i = 0; valid && i < found->count; i += 2) {
        const char *name = file_base_name(found->v[i]);
        char *path = xformat("%s/%s", directory, name);

        if (required || (!is_listed(l, path) && !span_among(span_of(name), drivers) &&
                         (with_c_library || !span_among(span_of(name), c_library))))
            valid = manifest_add(l->manifest, found->v[i + 1], path, NULL, err);
        free(path);
    }
    return valid;
}

static bool add_for_plugins(const struct linking *l, const char *directory, struct error *err)
{
    const struct strv *plugins = &l->manifest->plugins;
    bool valid = true;

    for (size_t i = 0; valid && i < plugins->count; i++) {
        struct strv found = {0}, missing = {0};

        elf_list_libraries(l->elf, plugins->v[i], l->env->v, &found, &missing);
        valid = add_found(l, &found, directory, false, err);
        strv_fini(&found);
        strv_fini(&missing);
    }
    return valid;
}

bool libraries_add_for_plugins(const struct linking *l, struct error *err)
{
    return add_for_plugins(l, SHIP_PLUGIN_LIBRARIES, err);
}

bool libraries_add_all(const struct linking *l, const char *program, struct error *err)
{
    struct strv found = {0}, missing = {0};
    char *real = realpath(program, NULL); /* $ORIGIN is relative to the real path */

    strv_add(&found, l->elf->loader);
    strv_add(&found, l->elf->loader);
    elf_list_libraries(l->elf, real ? real : program, l->env->v, &found, &missing);
    if (missing.count) {
        fail(err, "cannot ship %s: it needs %s, which is not found here", program, missing.v[0]);
        hint(err, "LD_LIBRARY_PATH may help");
    }

    bool valid = !missing.count && add_found(l, &found, SHIP_LIBRARIES, true, err) &&
                 add_run_time_files(l, &found, err) && add_for_plugins(l, SHIP_LIBRARIES, err);
    free(real);
    strv_fini(&found);
    strv_fini(&missing);
    return valid;
}
