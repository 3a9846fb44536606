#include "console/termination_log.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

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
    /* One try only: the file may be a pipe whose reader has stopped. */
    writev(fd,
           (struct iovec[]){{.iov_base = (char *)details.ptr, .iov_len = details.len},
                            {.iov_base = last.ptr, .iov_len = last.len}},
           2);
    close(fd);
    buf_fini(&last);
}
