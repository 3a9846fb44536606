#include "daemon/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/file.h"
#include "base/process.h"
#include "job/cargo.h"
#include "job/environment.h"
#include "job/steer.h"

/* The caller frees the result. CARGO may be NULL. */
static char *with_cargo(const char *text, const char *cargo)
{
    struct buf out = {0};

    for (const char *at; cargo && (at = strstr(text, CARGO_PLACEHOLDER));) {
        buf_printf(&out, "%.*s%s", (int)(at - text), text, cargo);
        text = at + strlen(CARGO_PLACEHOLDER);
    }
    buf_puts(&out, text);

    char *result = xstrdup(buf_string(&out));
    buf_fini(&out);
    return result;
}

static void fill_in_cargo(struct strv *texts, const char *cargo)
{
    for (size_t i = 0; cargo && i < texts->count; i++) {
        char *old = texts->v[i];

        texts->v[i] = with_cargo(old, cargo);
        free(old);
    }
}

static char *directory_for(const struct local_host *host, const struct app *app)
{
    if (!app->directory)
        return xstrdup(host->setup.directory);

    char *named = with_cargo(app->directory, host->cargo);
    char *path = file_resolve(host->setup.directory, named);
    free(named);
    return path;
}

static void list_fabrics(struct strv *ports)
{
    struct strv devices = {0};

    file_list("/sys/class/infiniband", &devices);
    for (size_t i = 0; i < devices.count; i++) {
        char *directory = xformat("/sys/class/infiniband/%s/ports", devices.v[i]);
        struct strv numbers = {0};
        struct buf state = {0};

        file_list(directory, &numbers);
        for (size_t j = 0; j < numbers.count; j++)
            if (span_among(file_read_at(&state, "%s/%s/state", directory, numbers.v[j]), "4:*"))
                strv_add_take(ports, xformat("%s:%s", devices.v[i], numbers.v[j])); /* active */
        buf_fini(&state);
        strv_fini(&numbers);
        free(directory);
    }
    strv_fini(&devices);
}

static void steer(const struct local_host *host, const struct world *world, struct strv *env)
{
    struct interfaces chosen = {0};
    struct strv fabrics = {0};

    steer_choose(&host->facts, &world->good, &world->bad, host->setup.net, &chosen);
    if (chosen.count)
        list_fabrics(&fabrics);
    steer_environment(&chosen, &fabrics, env);
    strv_fini(&fabrics);
    free(chosen.v);
}

/* docs/mpi-libraries.md gives the reason for each. */
static void wire(const struct wireup *wireup, const struct world *world, bool crowded,
                 struct strv *env)
{
    const struct local_host *host = wireup->host;
    char *shared_memory = scratch_shared_memory_path(host->scratch);

    env_set(env, "PMI_FD", "3");
    if (world->id)
        env_set(env, "PMI_SPAWNED", "1");
    env_default(env, "MPIR_CVAR_PMI_VERSION", "1");

    env_set(env, "PMIX_NAMESPACE", pmi_world_name(wireup->pmi, world->id));
    env_put_take(env, xformat("PMIX_SERVER_URI21=muster.0;tcp4://127.0.0.1:%u", wireup->port));
    env_set(env, "PMIX_VERSION", "4.1.0");
    env_set(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_HOSTNAME", host->name);
    env_set(env, "PMIX_SECURITY_MODE", "native");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");

    env_set(env, "OMPI_MCA_schizo", "ompi");
    env_set(env, "OMPI_MCA_orte_bound_at_launch", "1");
    env_set(env, "OMPI_MCA_orte_precondition_transports", host->setup.fabric);
    env_set_number(env, "OMPI_UNIVERSE_SIZE", world->universe);
    env_set_number(env, "OMPI_NUM_APP_CTX", (uint32_t)world->apps.count);
    if (shared_memory) {
        env_set(env, "OMPI_MCA_btl_vader_backing_directory", shared_memory);
        env_set(env, "OMPI_MCA_btl_sm_backing_directory", shared_memory);
    }
    if (crowded) {
        env_default(env, "OMPI_MCA_mpi_yield_when_idle", "1");
        env_default(env, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1");
        env_default(env, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "100");
        env_default(env, "I_MPI_THREAD_YIELD", "2");
    }
    free(shared_memory);
}

static void describe_job(const struct local_host *host, const struct world *world, struct strv *env)
{
    env_set(env, "MUSTER_HOSTNAME", host->name);
    env_set_number(env, "MUSTER_RESTART", host->setup.restart);
    env_set_number(env, "TORCHELASTIC_RESTART_COUNT", host->setup.restart);
    env_set_number(env, "TORCHELASTIC_MAX_RESTARTS", host->setup.max_restarts);
    env_default_master(env, address_format(&world->master).text, world->master_port);
    env_default(env, "GFORTRAN_UNBUFFERED_PRECONNECTED", "y");
    if (host->cargo)
        env_set(env, "MUSTER_SHIP_DIR", host->cargo);
}

void program_init(struct program *p, const struct local_host *host, const struct app *app)
{
    struct strv *env = &p->env.env;

    *p = (struct program){.fallback_directory = app->directory ? NULL : host->cargo};
    strv_add_all(&p->argv, app->argv.v);
    p->directory = directory_for(host, app);
    environment_for_ranks(&host->env, &host->setup.env, app->inherit, env);
    env_put_all(env, &app->env);
    fill_in_cargo(&p->argv, host->cargo);
    fill_in_cargo(env, host->cargo);

    const char *path = env_get(env, "PATH");
    p->search_path = xformat("%s%s%s:.", app->path ? app->path : "", app->path ? ":" : "",
                             path ? path : "/usr/local/bin:/usr/bin:/bin");
    p->launch_directory = host->setup.directory;
    if (app->directory)
        env_set(env, "PWD", p->directory);
}

void program_join_world(struct program *p, const struct wireup *wireup, const struct world *world,
                        bool crowded)
{
    describe_job(wireup->host, world, &p->env.env);
    wire(wireup, world, crowded, &p->env.env);
    steer(wireup->host, world, &p->env.env);
}

void program_fini(struct program *p)
{
    strv_fini(&p->argv);
    strv_fini(&p->env.env);
    free(p->directory);
    free(p->search_path);
    free(p->path);
}

static int check_directory(const char *path)
{
    struct stat file;

    if (stat(path, &file) < 0 || access(path, X_OK) < 0)
        return errno;
    return S_ISDIR(file.st_mode) ? 0 : ENOTDIR;
}

void program_locate(struct program *p)
{
    p->directory_error = check_directory(p->directory);
    if (p->directory_error && p->fallback_directory) {
        free(p->directory);
        p->directory = xstrdup(p->fallback_directory);
        env_set(&p->env.env, "PWD", p->directory);
        p->directory_error = 0;
    }
    p->path = process_find(p->argv.v[0], p->search_path, p->directory);
    p->path_error = errno;
    if (!p->path) /* `--wdir out ./solver` */
        p->path = process_find(p->argv.v[0], p->search_path, p->launch_directory);
}

void program_explain(const struct program *p, const char *host, int errnum, struct error *err)
{
    fail(err, "cannot run %s on %s: %s", p->argv.v[0], host, explain(errnum));
    if (errnum == EAGAIN || errnum == ENOMEM || errnum == EMFILE || errnum == ENFILE)
        return;
    err->status = errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (errnum == ENOENT)
        hint(err, p->path ? "the file is there, but its interpreter or loader is not"
                          : "the program must exist on every host; --ship sends it");
}

bool program_check(const struct program *p, const char *host, struct error *err)
{
    if (p->directory_error) {
        fail(err, "cannot enter %s on %s: %s", p->directory, host, explain(p->directory_error));
        return hint(err, "ranks start in the launcher's directory; --wdir names another");
    }
    if (!p->path)
        program_explain(p, host, p->path_error, err);
    return p->path;
}

enum { WORDS_TRIED = 64, SCRIPT_READ = 8192 };

static bool is_mpi_program(const char *path)
{
    struct elf elf;
    bool found = false;

    elf_read(path, &elf);
    for (size_t i = 0; i < elf.needed.count; i++)
        found |= span_among(span_of(elf.needed.v[i]), "libmpi.* libmpi_* libmpich* libmpifort*");
    elf_fini(&elf);
    return found;
}

static bool names_mpi_program(const struct program *p, struct span text, unsigned *budget)
{
    bool found = false;

    while (!found && *budget && text.len) {
        size_t length = 0;

        while (length < text.len && !strchr(" \t\n'\"`;&|()[],=", text.ptr[length]))
            length++;

        char *word = span_dup(span_take(&text, length));
        /* A bare word is far more often an argument, and PATH is long to search. */
        char *path = length ? process_find(word, ".", p->directory) : NULL;
        *budget -= length > 0;
        found = path && is_mpi_program(path);
        span_take(&text, 1);
        free(word);
        free(path);
    }
    return found;
}

bool program_links_mpi(const struct program *p)
{
    unsigned budget = WORDS_TRIED;
    bool found = is_mpi_program(p->path);
    struct buf script = {0};

    for (size_t i = 1; !found && i < p->argv.count; i++)
        found = names_mpi_program(p, span_of(p->argv.v[i]), &budget);

    int fd = found ? -1 : open(p->path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        budget = 4 * WORDS_TRIED;
        found = buf_read(&script, fd, SCRIPT_READ) > 2 && script.ptr[0] == '#' &&
                names_mpi_program(p, buf_span(&script), &budget);
        close(fd);
    }
    buf_fini(&script);
    return found;
}
