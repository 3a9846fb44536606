#include "pool/task_results.h"

#include <string.h>

enum { BACKLOG_MAX = 1 << 20 };

static void write_record(struct task_results *r, struct span record)
{
    if (r->log)
        writer_add(r->log, (struct piece){.text = record});
}

/* False if the output is still on its way. */
static bool settle(struct task_results *r, struct output_mark mark, struct span record)
{
    enum delivery delivery = output_delivery(r->output, mark);

    if (delivery == DELIVERY_DONE)
        write_record(r, record);
    r->succeeded += delivery == DELIVERY_DONE;
    r->lost += delivery == DELIVERY_FAILED;
    return delivery != DELIVERY_PENDING;
}

void task_results_add_success(struct task_results *r, struct output_mark mark, struct span record)
{
    if (settle(r, mark, record))
        return;
    buf_add(&r->waiting, BYTES_OF(mark));
    buf_bytes(&r->waiting, record);
}

void task_results_log_failure(struct task_results *r, struct span record)
{
    write_record(r, record);
}

void task_results_count_failure_take(struct task_results *r, struct parked_task *failure)
{
    r->failed++;
    for (size_t i = 0; failure && i < FAILURES_NAMED; i++) {
        struct parked_task *named = r->first_failures[i];

        if (!named || named->order > failure->order) {
            r->first_failures[i] = failure;
            failure = named;
        }
    }
    free(failure);
}

void task_results_flush(struct task_results *r)
{
    while (r->waiting.len) {
        struct reader oldest = reader_of(buf_span(&r->waiting));
        struct output_mark mark;

        memcpy(&mark, span_take(&oldest.rest, sizeof mark).ptr, sizeof mark);
        if (!settle(r, mark, reader_bytes(&oldest)))
            break;
        buf_consume(&r->waiting, r->waiting.len - oldest.rest.len);
    }
    if (r->log)
        writer_flush(r->log);
}

bool task_results_are_congested(const struct task_results *r)
{
    return r->waiting.len + (r->log ? writer_backlog(r->log) : 0) >= BACKLOG_MAX;
}

bool task_results_are_settled(const struct task_results *r)
{
    return !r->waiting.len && (!r->log || writer_is_idle(r->log));
}

void task_results_abandon_if_stuck(struct task_results *r)
{
    if (r->log && writer_is_stuck(r->log))
        writer_abandon(r->log);
}
