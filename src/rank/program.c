#include "rank/program.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "placement/environment.h"
#include "rank/shell_line.h"

/* Returns a copy of TEXT with each SHIP_PLACEHOLDER replaced by the directory SHIPPED, unless
 * SHIPPED is NULL. The caller frees the result. */
static char *with_shipped(const char *text, const char *shipped)
{
    struct buf out = {0};

    for (const char *at; shipped && (at = strstr(text, SHIP_PLACEHOLDER));) {
        buf_printf(&out, "%.*s%s", (int)(at - text), text, shipped);
        text = at + strlen(SHIP_PLACEHOLDER);
    }
    buf_puts(&out, text);

    char *result = xstrdup(buf_string(&out));
    buf_fini(&out);
    return result;
}

static void fill_in_shipped(struct strv *texts, const char *shipped)
{
    for (size_t i = 0; shipped && i < texts->count; i++) {
        char *old = texts->v[i];

        texts->v[i] = with_shipped(old, shipped);
        free(old);
    }
}

static char *directory_for(const struct job_config *job, const struct app *app, const char *shipped)
{
    if (!app->directory)
        return xstrdup(job->directory);

    char *named = with_shipped(app->directory, shipped);
    char *path = file_resolve(job->directory, named);
    free(named);
    return path;
}

char *program_search_path(const struct app *app, const struct strv *env)
{
    const char *path = env_get(env, "PATH");

    return xformat("%s%s%s:.", app->path ? app->path : "", app->path ? ":" : "",
                   path ? path : "/usr/local/bin:/usr/bin:/bin");
}

void program_init(struct program *p, const struct job_config *job, const struct app *app,
                  const char *shipped)
{
    struct strv *env = &p->env.env, own = strv_view(environ);

    *p = (struct program){.may_start_among_shipped = shipped && !app->directory,
                          .wants_lines = job->pty != PTY_NEVER};
    xreplace(&p->shipped, shipped);
    strv_add_all(&p->argv, app->argv.v);
    p->is_shell_line = job->is_task && p->argv.count == 3 && strcmp(p->argv.v[0], "/bin/sh") == 0;
    p->directory = directory_for(job, app, shipped);
    environment_for_ranks(&own, &job->env, app->inherit, env);
    job_config_set_variables(job, app, env);
    /* Python's buffered output would be lost in a crash. */
    env_default(env, "PYTHONUNBUFFERED", "1");
    fill_in_shipped(&p->argv, shipped);
    fill_in_shipped(env, shipped);

    p->has_own_search_path = app->path;
    p->search_path = program_search_path(app, env);
    p->launch_directory = xstrdup(job->directory);
    if (shipped)
        env_set(env, "MUSTER_SHIP_DIR", shipped);
    if (app->directory)
        env_set(env, "PWD", p->directory);
}

void program_fini(struct program *p)
{
    strv_fini(&p->argv);
    strv_fini(&p->env.env);
    strv_fini(&p->guesses);
    free(p->directory);
    free(p->search_path);
    free(p->launch_directory);
    free(p->shipped);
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
    if (p->directory_error && p->may_start_among_shipped) {
        xreplace(&p->directory, p->shipped);
        env_set(&p->env.env, "PWD", p->directory);
        p->directory_error = 0;
    }
    if (p->is_shell_line)
        p->path = shell_line_resolve(&p->argv, &p->env.env, p->directory);
    if (p->path && !p->has_own_search_path)
        return;
    free(p->path);
    p->path = path_find(p->argv.v[0], p->search_path, p->directory);
    p->path_error = errno;
    if (!p->path) /* in `--wdir out ./solver`, the path is relative to where muster started */
        p->path = path_find(p->argv.v[0], p->search_path, p->launch_directory);
}

bool program_error_is_shortage(int errnum)
{
    return errnum == EAGAIN || errnum == ENOMEM || errnum == EMFILE || errnum == ENFILE;
}

void program_explain(const struct program *p, const char *host, int errnum, struct error *err)
{
    fail(err, "cannot run %s on %s: %s", p->argv.v[0], host, explain(errnum));
    if (program_error_is_shortage(errnum))
        return;
    err->status = errnum == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (p->follows_another && !p->path && !strchr(p->argv.v[0], '/'))
        hint(err, "a lone ':' starts another program, which must exist on every host; to pass ':' "
                  "to a program, use sh -c 'PROGRAM ... : ...'");
    else if (errnum == ENOENT)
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
