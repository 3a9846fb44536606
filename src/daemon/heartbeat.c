#include "daemon/heartbeat.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Ranks that a slow reader holds up are not idle. The file is in memory, so a look cannot be slow.
 */
static void look(void *ctx)
{
    struct host_world *w = ctx;
    struct heartbeat *h = &w->heartbeat;
    struct stat file = {0};

    if (h->path)
        stat(h->path, &file);

    uint64_t touched = (uint64_t)file.st_ctim.tv_sec * 1000000000 + (uint64_t)file.st_ctim.tv_nsec;
    if (touched != h->touched || w->streams.bytes != h->bytes || w->streams.paused.count)
        message_send(w->host->tree, &(struct message){MSG_ALIVE, w->plan->id});
    h->touched = touched;
    h->bytes = w->streams.bytes;
    timer_start(&h->timer, w->host->loop, MAX(w->job->config.idle_ms / IDLE_LOOKS, 1), look, w);
}

void heartbeat_start(struct host_world *w)
{
    if (!w->job->config.idle_ms)
        return;
    if (w->shared_memory) {
        w->heartbeat.path = xformat("%s/heartbeat", w->shared_memory);
        mknod(w->heartbeat.path, S_IFREG | 0600, 0);
    } else {
        job_notice(w->job,
                   "a host has no /dev/shm for $MUSTER_HEARTBEAT, so only output counts there");
    }
    look(w);
}

void heartbeat_stop(struct host_world *w)
{
    timer_stop(&w->heartbeat.timer);
    if (w->heartbeat.path)
        unlink(w->heartbeat.path);
    xreplace(&w->heartbeat.path, NULL);
}
