#include "status/sample.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/procfs.h"
#include "base/worker.h"
#include "status/stack.h"

enum { STACKS_TIME_US = 20000000 }; /* the launcher waits for 30 s, and some stacks beat none */

struct inspection {
    struct sender to;
    uint32_t job, serial;
    bool stacks;
    struct rank_status *ranks;
    size_t count;
    struct buf reply;
};

void rank_status_encode(const struct rank_status *s, struct buf *out)
{
    buf_u32(out, s->world);
    buf_u32(out, s->rank);
    buf_u32(out, s->pid);
    buf_u8(out, s->phase);
    buf_u8(out, (uint8_t)s->state);
    buf_u64(out, s->cpu_us);
    buf_u64(out, s->resident_bytes);
    buf_bytes(out, s->stack);
}

struct rank_status rank_status_decode(struct reader *r)
{
    struct rank_status s = {0};

    s.world = reader_u32(r);
    s.rank = reader_u32(r);
    s.pid = reader_u32(r);
    s.phase = reader_u8(r);
    s.state = (char)reader_u8(r);
    s.cpu_us = reader_u64(r);
    s.resident_bytes = reader_u64(r);
    s.stack = reader_bytes(r);
    return s;
}

/* A rank is often a wrapper, so count all its process group, and speak of the largest member. */
static void measure(struct inspection *in)
{
    uint64_t *largest = xcalloc(in->count, sizeof *largest);
    struct table by_group = {0};
    struct strv names = {0};

    for (size_t i = 0; i < in->count; i++)
        if (in->ranks[i].pid)
            table_put(&by_group, BYTES_OF(in->ranks[i].pid), &in->ranks[i]);
    file_list("/proc", &names);
    for (size_t i = 0; i < names.count; i++) {
        struct process_stat now;
        uint32_t pid;

        if (!span_u32(span_of(names.v[i]), INT32_MAX, &pid))
            continue;

        pid_t group = getpgid((pid_t)pid);
        struct rank_status *r = table_get(&by_group, BYTES_OF(group));
        if (!r || !process_stat((pid_t)pid, &now))
            continue;
        r->cpu_us += now.cpu_us + now.reaped_cpu_us;
        r->resident_bytes += now.resident_bytes;
        if (now.resident_bytes >= largest[r - in->ranks]) {
            largest[r - in->ranks] = now.resident_bytes;
            r->pid = pid;
            r->state = now.state;
        }
    }
    strv_fini(&names);
    table_fini(&by_group, NULL);
    free(largest);
}

static void look(void *ctx)
{
    struct inspection *in = ctx;
    uint64_t deadline = clock_us() + STACKS_TIME_US;
    struct buf stack = {0};

    measure(in);
    for (struct rank_status *r = in->ranks; r < in->ranks + in->count; r++) {
        buf_clear(&stack);
        if (in->stacks && r->pid && clock_us() < deadline)
            stack_take(r->pid, &stack);
        r->stack = buf_span(&stack);
        rank_status_encode(r, &in->reply);
    }
    buf_fini(&stack);
}

static void answer(void *ctx)
{
    struct inspection *in = ctx;

    message_send(in->to, &(struct message){MSG_STATUS, in->job,
                                           .status = {in->serial, buf_span(&in->reply)}});
    buf_fini(&in->reply);
    free(in->ranks);
    free(in);
}

void sample_ranks_take(struct loop *loop, struct sender to, uint32_t job,
                       const struct msg_query *query, struct rank_status *ranks, size_t count)
{
    struct inspection *in = NEW(struct inspection);

    *in = (struct inspection){to, job, query->serial, query->stacks, ranks, count};
    worker_run(loop, look, answer, in);
}
