#include "job/spawn.h"

#include "base/env.h"
#include "base/file.h"
#include "base/worker.h"
#include "job/subset.h"
#include "placement/environment.h"

bool spawn_request_decode(struct spawn_request *r, struct span body)
{
    struct reader in = reader_of(body);

    *r = (struct spawn_request){0};
    apps_decode(&r->apps, &in);
    strv_decode(&r->preput, &in);
    return reader_done(&in) && r->preput.count % 2 == 0;
}

void spawn_request_fini(struct spawn_request *r)
{
    apps_fini(&r->apps);
    strv_fini(&r->preput);
}

/* A spawned program gets the environment and directory of the rank that spawned it, except where
 * the request says otherwise. */
static void inherit(struct apps *apps, const struct world *parents, uint32_t rank)
{
    const struct app *parent = parents->apps.v;

    for (; rank >= parent->count; parent++)
        rank -= parent->count;
    for (struct app *app = apps->v; app < apps->v + apps->count; app++) {
        struct strv env = {0}, asked = {0};

        environment_drop_guesses(&app->env, &asked);
        strv_add_all(&env, parent->env.v);
        env_put_all(&env, &asked);
        strv_fini(&asked);
        strv_fini(&app->env);
        app->env = env;
        app->exports = parent->exports;
        xreplace(&app->inherit, parent->inherit);
        if (!app->directory)
            xreplace(&app->directory, parent->directory);
    }
}

void spawn_free(struct pending_spawn *s)
{
    s->abandoned = true;
    if (s->reading)
        return;
    spawn_request_fini(&s->request);
    hosts_fini(&s->new_hosts);
    free(s->directory);
    free(s);
}

static bool read_file(const struct pending_spawn *s, const char *name, struct hosts *hosts,
                      struct error *err)
{
    char *path = file_resolve(s->directory, name);
    bool valid = hostfile_read(hosts, path, err);

    free(path);
    return valid;
}

/* Reads the info keys "add-host", "add-hostfile" and "hostfile". The last also confines the program
 * to the hosts that it lists. The job gains any host that it lacks. */
static bool read_hosts_of(struct pending_spawn *s, struct app *app, struct error *err)
{
    struct hosts added = {0}, only = {0};
    struct buf list = {0};
    bool valid = (!app->add_hosts || hosts_add_list(&added, span_of(app->add_hosts), err)) &&
                 (!app->add_hostfile || read_file(s, app->add_hostfile, &added, err)) &&
                 (!app->hostfile || read_file(s, app->hostfile, &only, err)) &&
                 hosts_add_missing(&s->new_hosts, &added, err) &&
                 hosts_add_missing(&s->new_hosts, &only, err);

    for (size_t i = 0; valid && i < only.count; i++)
        buf_printf(&list, "%s%s:%u", i ? "," : "", only.v[i].name, only.v[i].slots);
    if (list.len && !app->hosts)
        app->hosts = xstrdup(buf_string(&list));
    hosts_fini(&added);
    hosts_fini(&only);
    buf_fini(&list);
    return valid;
}

static void read_hosts(void *ctx)
{
    struct pending_spawn *s = ctx;

    for (size_t i = 0;
         i < s->request.apps.count && read_hosts_of(s, &s->request.apps.v[i], &s->error); i++)
        continue;
}

static void hosts_read(void *ctx)
{
    struct pending_spawn *s = ctx;

    s->reading = false;
    if (s->abandoned)
        spawn_free(s);
    else
        wake_owner(s->job);
}

struct pending_spawn *spawn_begin(struct job_context *job, const struct message *m)
{
    struct pending_spawn *s = NEW(struct pending_spawn);

    s->job = job;
    s->asker = *m;
    if (!spawn_request_decode(&s->request, m->request.body)) {
        spawn_free(s);
        return NULL;
    }
    for (const struct app *app = s->request.apps.v; app < s->request.apps.v + s->request.apps.count;
         app++)
        s->reading |= app->hostfile || app->add_hosts || app->add_hostfile;
    if (s->reading) {
        s->directory = xstrdup(job->plan->job.directory);
        worker_run(job->loop, read_hosts, hosts_read, s);
    }
    return s;
}

static bool add_hosts(const struct hosts *wanted, struct job_context *job, struct error *err)
{
    for (const struct host *host = wanted->v; host && host < wanted->v + wanted->count; host++) {
        if (hosts_find(&job->plan->hosts, host->name) != NO_HOST)
            continue;
        if (!job->may_gain_hosts)
            return fail(
                err,
                "%s is not one of the job's hosts, and in a pool or with --join it can gain none",
                host->name);
        if (!hosts_add(&job->plan->hosts, host, err))
            return false;
        job->growth = GROWTH_AWAITING_HOSTS;
    }
    return true;
}

enum spawn_result spawn_advance(struct pending_spawn *s, struct job_context *job,
                                const struct rank_table *ranks, const struct world *parent,
                                struct world **world, struct error *err)
{
    struct spawn_request *r = &s->request;

    if (s->reading || job->growth != GROWTH_NONE)
        return SPAWN_WAITS;
    *err = s->error;
    if (err->status || !add_hosts(&s->new_hosts, job, err))
        return SPAWN_FAILED;
    if (job->growth != GROWTH_NONE)
        return SPAWN_WAITS;
    if (ranks->worlds.count == MAX_WORLDS) {
        fail(err, "the job has as many worlds at once as the limit of %d", MAX_WORLDS);
        return SPAWN_FAILED;
    }
    inherit(&r->apps, parent, s->asker.request.rank);
    if (!(*world = subset_place_spawned(job, ranks, parent, &r->apps, err)))
        return SPAWN_FAILED;
    (*world)->parent_name = xstrdup(parent->name);
    (*world)->parent_rank = s->asker.request.rank;
    (*world)->preput = r->preput;
    r->preput = (struct strv){0};
    return SPAWN_PLACED;
}
