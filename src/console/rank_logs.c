#include "console/rank_logs.h"

#include <errno.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"
#include "base/log.h"
#include "base/template.h"
#include "rank/variables.h"

/* Whether some output would be lost without log files, because the console does not show it. */
static bool needs_files(const struct torchrun *t)
{
    return (t->redirects && strcmp(t->redirects, "0") != 0) ||
           (t->tee && strcmp(t->tee, "0") != 0 && t->shown_ranks);
}

bool rank_logs_prepare(struct torchrun *t, struct error *err)
{
    const char *temporary = getenv("TMPDIR");

    if (t->log_dir ? strcmp(t->log_dir, "/dev/null") == 0 : !needs_files(t))
        return true;

    const char *parent = t->log_dir ? t->log_dir : temporary && *temporary ? temporary : "/tmp";
    t->run_dir = xformat("%s/%.100s_XXXXXX", parent, t->log_dir ? t->id : "torchelastic");
    for (char *c = t->run_dir + strlen(parent) + 1; (c = strchr(c, '/'));)
        *c = '_';
    if (!file_make_directories(parent) || !mkdtemp(t->run_dir))
        return fail(err, "cannot make a directory for the ranks' logs in %s: %s", parent,
                    explain(errno));
    if (!t->log_dir)
        notice("the ranks' logs go to %s; --log-dir names another place", t->run_dir);
    return true;
}

void rank_log_path(const struct torchrun *t, uint32_t attempt, uint32_t local_rank,
                   enum log_stream stream, struct buf *out)
{
    buf_printf(out, "%s/attempt_%u/%u/%s.log", t->run_dir, attempt, local_rank,
               stream == LOG_STDOUT ? "stdout" : "stderr");
}

void rank_log_tag(const struct torchrun *t, uint32_t rank, uint32_t local_rank, const char *host,
                  struct buf *out)
{
    struct strv values = {0};

    env_set(&values, "role_name", t->role ? t->role : "default");
    env_set(&values, "hostname", host);
    env_set_number(&values, "rank", rank);
    env_set_number(&values, "local_rank", local_rank);
    template_expand(t->tag && *t->tag ? t->tag : "[${role_name}${local_rank}]:", &values, out);
    strv_fini(&values);
}
