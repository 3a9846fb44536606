#include "console/termination_log.h"

#include <fcntl.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum {
    KUBELET_READS = 4096, /* the kubelet shows only this many bytes, from the end of the file */
    PATIENCE_S = 5,
};

struct entry {
    const char *path;
    struct buf text;
};

/* A muster that a rank started does not speak for the container. */
static const char *path_of(const struct options *o)
{
    if (o->dry_run || getenv("MUSTER_RANK"))
        return NULL;
    if (o->termination_log)
        return o->termination_log;
    return getenv("KUBERNETES_SERVICE_HOST") ? "/dev/termination-log" : NULL;
}

/* One write, with no retry: the file may be a pipe whose reader has stopped. */
static void *write_entry(void *ctx)
{
    const struct entry *entry = ctx;
    int fd = open(entry->path, O_WRONLY | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd >= 0) {
        write(fd, entry->text.ptr, entry->text.len);
        close(fd);
    }
    return NULL;
}

void termination_log_write(const struct options *o, struct span details,
                           const struct error *verdict)
{
    static struct entry entry; /* on a hung mount, the thread outlasts this call */
    struct buf last = {0};
    struct timespec deadline;
    pthread_t thread;

    if (!(entry.path = path_of(o)))
        return;
    error_format(verdict, &last);
    if (!verdict->status)
        buf_puts(&last, "muster: the job succeeded\n");
    while (details.len && details.len + last.len > KUBELET_READS)
        span_cut(&details, '\n');
    buf_clear(&entry.text);
    buf_add(&entry.text, details);
    buf_add(&entry.text, buf_span(&last));
    buf_fini(&last);

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_S;
    if (pthread_create(&thread, NULL, write_entry, &entry) == 0)
        pthread_timedjoin_np(thread, NULL, &deadline);
    else /* at the limit on processes, which is probably what the verdict says */
        write_entry(&entry);
}
