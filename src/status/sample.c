#include "status/sample.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "base/worker.h"
#include "pmi/ops.h"
#include "stack/capture.h"
#include "status/profile.h"
#include "status/stack.h"
#include "status/threads.h"
#include "tree/stack_merge.h"

enum { PLAIN_LIMIT_MS = 3000, STACKS_LIMIT_MS = 10000 };

/* The worker may block for ever, so the loop may answer before it is done. The flags say which
 * parts the worker has finished writing. */
struct finding {
    pid_t root; /* the process that muster started */
    atomic_bool is_done;
    struct buf text; /* the stack or the profile */
    struct focus focus;
    struct buf excuse; /* stands in for the stack until IS_DONE; set before IS_MEASURED */
};

struct inspection {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    struct msg_query query;
    struct rank_status *ranks;
    struct finding *findings; /* one for each rank */
    size_t count;
    atomic_bool is_measured; /* RANKS are filled in */
    struct timer deadline;
    bool has_answered;
};

uint64_t query_time_limit_ms(const struct msg_query *query)
{
    return query->stacks || query->profile_ms ? (uint64_t)query->profile_ms + STACKS_LIMIT_MS
                                              : PLAIN_LIMIT_MS;
}

void rank_status_encode(const struct rank_status *s, struct buf *out)
{
    buf_u32(out, s->world);
    buf_u32(out, s->rank);
    buf_u32(out, s->pid);
    buf_u8(out, s->phase);
    buf_u8(out, (uint8_t)s->state);
    buf_u64(out, s->cpu_us);
    buf_u64(out, s->resident_bytes);
    buf_bytes(out, s->exception);
    buf_bytes(out, s->call);
    buf_u64(out, s->stack_id);
    buf_u32(out, s->stack_tid);
    buf_u8(out, (uint8_t)s->stack_state);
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
    s.exception = reader_bytes(r);
    s.call = reader_bytes(r);
    s.stack_id = reader_u64(r);
    s.stack_tid = reader_u32(r);
    s.stack_state = (char)reader_u8(r);
    return s;
}

/* A rank is often a wrapper, so this counts its whole process group, and gives the pid and the
 * state of the largest member. */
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
            r->state = capture_true_state((pid_t)pid, now.state);
        }
    }
    strv_fini(&names);
    table_fini(&by_group, NULL);
    free(largest);
}

/* To read a rank that is stuck in the kernel may block too, so such ranks come last. */
static void take_stacks(struct inspection *in, struct table *modules)
{
    for (int stuck = 0; stuck <= 1; stuck++) {
        for (size_t i = 0; i < in->count; i++) {
            struct finding *f = &in->findings[i];

            if ((in->ranks[i].state == 'D') != stuck)
                continue;
            f->focus = rank_take_stacks(rank_main_process(f->root), modules, &f->text);
            f->is_done = true;
        }
    }
}

/* Only a stack tells MPI_Init from MPI_Finalize. Ranks that wait together are in the same call, so
 * a plain query looks at one of them, and at the ranks that have raised an exception. */
static void find_calls(struct inspection *in, struct table *modules)
{
    const struct finding *waiter = NULL;

    for (size_t i = 0; i < in->count; i++) {
        const struct rank_status *r = &in->ranks[i];
        struct finding *f = &in->findings[i];
        struct tracee tracee;

        if (r->phase == PHASE_FENCE && !r->exception.len && waiter &&
            in->ranks[waiter - in->findings].world == r->world) {
            buf_add(&f->text, buf_span(&waiter->text));
        } else if (r->phase == PHASE_FENCE || r->exception.len) {
            tracee_open(&tracee, rank_main_process(f->root), modules);
            backtrace_take(&tracee, tracee.space.pid, &f->text);
            tracee_close(&tracee);
            waiter = r->phase == PHASE_FENCE ? f : waiter;
        }
        f->is_done = true;
    }
}

static void take_profiles(struct inspection *in)
{
    pid_t *pids = xcalloc(in->count, sizeof *pids);
    struct buf *profiles = xcalloc(in->count, sizeof *profiles);

    for (size_t i = 0; i < in->count; i++)
        pids[i] = rank_main_process(in->findings[i].root);
    profile_processes(pids, in->count, in->query.profile_ms, profiles);
    for (size_t i = 0; i < in->count; i++) {
        in->findings[i].text = profiles[i];
        in->findings[i].is_done = true;
    }
    free(profiles);
    free(pids);
}

static void look(void *ctx)
{
    struct inspection *in = ctx;
    struct table modules = {0};

    measure(in);
    for (size_t i = 0; in->query.stacks && i < in->count; i++) {
        if (in->ranks[i].state == 'D')
            backtrace_add_wchan((pid_t)in->ranks[i].pid, &in->findings[i].excuse);
        frame_add(&in->findings[i].excuse, FRAME_NOTE,
                  SPAN("no stack: a rank's memory or files could not be read in time"), NO_BYTES);
    }
    in->is_measured = true;
    if (in->query.profile_ms)
        take_profiles(in);
    else if (in->query.stacks)
        take_stacks(in, &modules);
    else
        find_calls(in, &modules);
    modules_fini(&modules);
}

static void send_status(const struct inspection *in, struct msg_status status)
{
    status.serial = in->query.serial;
    message_send(in->to, &(struct message){.type = MSG_STATUS, .world = in->job, .status = status});
}

static void answer(void *ctx)
{
    struct inspection *in = ctx;
    struct buf ranks = {0}, stacks = {0}, call = {0};

    for (size_t i = 0; in->is_measured && i < in->count; i++, buf_clear(&call)) {
        const struct finding *f = &in->findings[i];
        struct rank_status r = in->ranks[i];
        struct span text = buf_span(&f->excuse);

        if (f->is_done) {
            text = buf_span(&f->text);
            r.stack_tid = (uint32_t)f->focus.tid;
            r.stack_state = f->focus.state;
        }
        if (!in->query.profile_ms)
            stack_call(text, &call);
        r.call = buf_span(&call);
        if (text.len && (in->query.stacks || in->query.profile_ms)) {
            struct stack_text stack = stack_text_of(text);

            r.stack_id = stack.id;
            stack_text_encode(stack, &stacks); /* this host's node drops the duplicates */
        }
        rank_status_encode(&r, &ranks);
    }
    in->has_answered = true;
    send_status(in, (struct msg_status){.ranks = buf_span(&ranks), .stacks = buf_span(&stacks)});
    buf_fini(&ranks);
    buf_fini(&stacks);
    buf_fini(&call);
}

static void promise(void *ctx)
{
    struct inspection *in = ctx;

    send_status(in, (struct msg_status){.is_promise = true});
    timer_start(&in->deadline, in->loop, query_time_limit_ms(&in->query) - PROMISE_MS, answer, in);
}

static void finish(void *ctx)
{
    struct inspection *in = ctx;

    timer_stop(&in->deadline);
    if (!in->has_answered)
        answer(in);
    for (size_t i = 0; i < in->count; i++) {
        buf_fini(&in->findings[i].text);
        buf_fini(&in->findings[i].excuse);
        free((char *)in->ranks[i].exception.ptr);
    }
    free(in->findings);
    free(in->ranks);
    free(in);
}

void sample_ranks_take(struct loop *loop, struct sender to, uint32_t job,
                       const struct msg_query *query, struct rank_status *ranks, size_t count)
{
    struct inspection *in = NEW(struct inspection);

    *in = (struct inspection){
        .loop = loop, .to = to, .job = job, .query = *query, .ranks = ranks, .count = count};
    in->findings = xcalloc(count, sizeof *in->findings);
    for (size_t i = 0; i < count; i++) {
        in->findings[i].root = (pid_t)ranks[i].pid;
        ranks[i].exception.ptr =
            ranks[i].exception.len ? span_dup(ranks[i].exception) : xstrdup("");
    }
    timer_start(&in->deadline, loop, PROMISE_MS, promise, in);
    worker_run(loop, look, finish, in);
}
