#include "rank/program.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "job/environment.h"
#include "ship/protocol.h"

/* The caller frees the result. CARGO may be NULL. */
static char *with_cargo(const char *text, const char *cargo)
{
    struct buf out = {0};

    for (const char *at; cargo && (at = strstr(text, SHIP_PLACEHOLDER));) {
        buf_printf(&out, "%.*s%s", (int)(at - text), text, cargo);
        text = at + strlen(SHIP_PLACEHOLDER);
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
        return xstrdup(host->job.directory);

    char *named = with_cargo(app->directory, host->cargo);
    char *path = file_resolve(host->job.directory, named);
    free(named);
    return path;
}

void program_init(struct program *p, const struct local_host *host, const struct app *app)
{
    struct strv *env = &p->env.env;

    *p = (struct program){.fallback_directory = app->directory ? NULL : host->cargo};
    strv_add_all(&p->argv, app->argv.v);
    p->directory = directory_for(host, app);
    environment_for_ranks(&host->env, &host->job.env, app->inherit, env);
    job_config_set_variables(&host->job, app, env);
    fill_in_cargo(&p->argv, host->cargo);
    fill_in_cargo(env, host->cargo);

    const char *path = env_get(env, "PATH");
    p->search_path = xformat("%s%s%s:.", app->path ? app->path : "", app->path ? ":" : "",
                             path ? path : "/usr/local/bin:/usr/bin:/bin");
    p->launch_directory = host->job.directory;
    if (app->directory)
        env_set(env, "PWD", p->directory);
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
        xreplace(&p->directory, p->fallback_directory);
        env_set(&p->env.env, "PWD", p->directory);
        p->directory_error = 0;
    }
    p->path = path_find(p->argv.v[0], p->search_path, p->directory);
    p->path_error = errno;
    if (!p->path) /* `--wdir out ./solver` */
        p->path = path_find(p->argv.v[0], p->search_path, p->launch_directory);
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
