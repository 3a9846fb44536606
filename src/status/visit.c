#include "status/visit.h"

#include <unistd.h>

void visit_refuse_take(int fd, const struct error *why)
{
    struct buf body = {0}, frame = {0};

    error_encode(why, &body);
    buf_u8(&frame, FRAME_REFUSAL);
    buf_bytes(&frame, buf_span(&body));
    buf_write(&frame, fd);
    buf_fini(&body);
    buf_fini(&frame);
    close(fd);
}
