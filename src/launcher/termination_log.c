#include "launcher/termination_log.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

enum { KUBELET_READS = 4096 }; /* the last bytes of the file */

/* A muster that a rank started does not speak for the container. */
static const char *path_of(const struct options *o)
{
    if (o->dry_run || getenv("MUSTER_RANK"))
        return NULL;
    if (o->termination_log)
        return o->termination_log;
    return getenv("KUBERNETES_SERVICE_HOST") ? "/dev/termination-log" : NULL;
}

void termination_log_write(const struct options *o, struct span details,
                           const struct error *verdict)
{
    const char *path = path_of(o);
    int fd = path ? open(path, O_WRONLY | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    struct buf last = {0};

    if (fd < 0)
        return;
    error_format(verdict, &last);
    if (!verdict->status)
        buf_puts(&last, "muster: the job succeeded\n");
    while (details.len && details.len + last.len > KUBELET_READS)
        span_cut(&details, '\n');
    if (file_write_all(fd, details))
        file_write_all(fd, buf_span(&last));
    close(fd);
    buf_fini(&last);
}
