#include "cli/library_dialect.h"

#include <string.h>

#include "base/elf.h"
#include "base/env.h"
#include "cli/dialect.h"
#include "cli/parameters.h"
#include "rank/mpi_detect.h"
#include "rank/site_files.h"

/* A command line may have one program for each rank. All use the same MPI library, so it is enough
 * to examine the first few. */
enum { PROGRAMS_EXAMINED = 4 };

struct library {
    const char *dialect;  /* as --dialect names it; NULL if the library is unknown */
    char *program;        /* the file that links the library */
    char *site_directory; /* where Open MPI's parameter files are, or NULL */
};

/* Looks for APP as a daemon on this host would, if the ranks started in DIRECTORY. */
static void locate(struct program *p, const struct options *o, const struct app *app,
                   const char *directory)
{
    struct job_config job = {.overrides = o->env, .exports = o->later};

    *p = (struct program){.directory = xstrdup(directory ? directory : "."),
                          .launch_directory = xstrdup(".")};
    strv_add_all(&p->argv, app->argv.v);
    strv_add_all(&p->env.env, o->environment->v);
    job_config_set_variables(&job, app, &p->env.env);
    p->search_path = program_search_path(app, &p->env.env);
    program_locate(p);
}

/* Returns the path of the first library in FOUND that matches NAMES, or NULL. FOUND holds pairs of
 * entries: a name, then a path. */
static const char *path_among(const struct strv *found, const char *names)
{
    for (size_t i = 0; i + 1 < found->count; i += 2)
        if (span_among(span_of(found->v[i]), names))
            return found->v[i + 1];
    return NULL;
}

static bool has_name(const struct strv *libraries, const char *names)
{
    for (size_t i = 0; i < libraries->count; i++)
        if (span_among(span_of(libraries->v[i]), names))
            return true;
    return false;
}

/* Returns the dialect of a program's MPI library, or NULL. A library that only the compute hosts
 * have is in MISSING, and is judged by its name alone. */
static const char *dialect_of(const struct strv *found, const struct strv *missing,
                              const struct strv *env)
{
    /* Intel MPI shares MPICH's ABI, and so its library has the same name. MVAPICH 4's library is
     * libmpi.so.0. */
    static const char mpich[] = "libmpi.so.12 libmpi.so.0 libmpich.so*";
    const char *path = path_among(found, mpich);

    if (path_among(found, "libopen-rte.so*") || has_name(missing, "libmpi.so.20 libmpi.so.40"))
        return "openmpi4";
    if (path_among(found, "libmpi.so.40"))
        return "openmpi";
    if (path)
        return elf_has_symbol_starting(path, "I_MPI_") ? "intel" : "hydra";
    if (has_name(missing, mpich))
        return env_get(env, "I_MPI_ROOT") ? "intel" : "hydra";
    return NULL;
}

static void identify(struct library *library, struct program *p)
{
    const struct strv *env = &p->env.env;
    char *file = program_mpi_file(p);
    struct strv found = {0}, missing = {0};
    struct elf elf;

    if (!file) /* the program may still load MPI through another library */
        file = xstrdup(p->path);
    if (elf_read(file, &elf))
        elf_list_libraries(&elf, file, env->v, &found, &missing);
    library->dialect = dialect_of(&found, &missing, env);
    xreplace(&library->program, file);
    if (path_among(&found, "libopen-pal.so*") && library->dialect)
        library->site_directory = site_files_open_mpi_directory(&found, p->directory, env);
    elf_fini(&elf);
    strv_fini(&found);
    strv_fini(&missing);
    free(file);
}

/* Other launchers apply the first program's -wdir to that program alone, while muster with no
 * dialect applies it to all. A later program that exists only in that directory is therefore still
 * started there, so that an implied dialect does not break the job. */
static void keep_programs_runnable(struct options *o)
{
    const char *first = o->apps.v[0].directory;

    for (struct app *app = o->apps.v; first && app < o->apps.v + o->apps.count; app++) {
        struct program here, there;

        if (app->directory)
            continue;
        locate(&here, o, app, NULL);
        locate(&there, o, app, first);
        if (!here.path && there.path)
            xreplace(&app->directory, first);
        program_fini(&here);
        program_fini(&there);
    }
}

/* Records the dialect as a setting, so that --dry-run shows where it came from. */
static void imply(struct options *o, const struct library *library)
{
    o->level = FROM_FOREIGN_FILE;
    o->file = library->program;
    option_apply(o, option_find_any(o->syntax->tables, SPAN("--dialect")), "its MPI library",
                 (char *[]){(char *)library->dialect, NULL}, &(struct error){0});
    o->file = NULL;
    o->level = FROM_COMMAND_LINE;
}

void library_dialect_apply(struct options *o)
{
    struct library library = {0};
    bool is_given = options_origin(o, "--dialect");

    if (is_given && o->mapping.dialect != DIALECT_OPENMPI)
        return;
    for (size_t i = 0; !library.dialect && i < MIN(o->apps.count, PROGRAMS_EXAMINED); i++) {
        const struct app *app = &o->apps.v[i];
        struct program p;

        if (!app->argv.count)
            break;
        locate(&p, o, app, app->directory ? app->directory : o->apps.v[0].directory);
        if (p.path)
            identify(&library, &p);
        program_fini(&p);
    }
    if (library.dialect && !is_given && o->called_as == CALLED_HYDRA) {
        if (strcmp(library.dialect, "intel") == 0)
            imply(o, &library);
    } else if (library.dialect && !is_given && o->mapping.dialect == DIALECT_NONE &&
               !dialect_is_contradicted(o, span_among(span_of(library.dialect), "openmpi*"))) {
        imply(o, &library);
        o->mapping.dialect_is_implied = true;
        keep_programs_runnable(o);
    }
    if (library.site_directory && o->called_as == CALLED_MPIRUN)
        parameters_read_site(o, library.site_directory);
    free(library.program);
    free(library.site_directory);
}
