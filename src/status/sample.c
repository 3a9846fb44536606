#include "status/sample.h"

#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "base/spawn.h"
#include "base/worker.h"

enum { FRAMES_MAX = 40 };

struct inspection {
    struct local_host *host;
    bool stacks;
    struct rank_status *ranks;
    size_t count;
    struct buf reply;
};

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
        r->cpu_us += now.cpu_us;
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

/* Keeps the functions' names from "#1 0x... in f (...) at ..." or "#1 0x... f": addresses and
 * arguments would make every rank's stack differ. */
static void add_frames(struct span text, struct buf *out)
{
    for (unsigned frames = 0; text.len && frames < FRAMES_MAX;) {
        struct span line = span_cut(&text, '\n'), number = span_word(&line), name;

        if (!span_among(number, "#*"))
            continue;
        if (frames++ && span_is(number, "#0"))
            return; /* another thread */
        do
            name = span_word(&line);
        while (span_among(name, "0x* in"));
        buf_add(out, name.len ? name : SPAN("??"));
        buf_u8(out, '\n');
    }
}

static void take_stack(uint32_t pid, struct buf *out)
{
    char *number = xformat("%u", pid);
    char *const debuggers[][10] = {
        {"eu-stack", "-1", "-p", number},
        {"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "bt", "-p", number},
    };
    struct buf text = {0};

    for (size_t i = 0; out->len == 0 && i < LENGTH(debuggers); i++) {
        buf_clear(&text);
        process_capture(debuggers[i], environ, &text);
        add_frames(buf_span(&text), out);
    }
    buf_fini(&text);
    free(number);
}

static void look(void *ctx)
{
    struct inspection *in = ctx;
    struct buf stack = {0};

    measure(in);
    for (struct rank_status *r = in->ranks; r < in->ranks + in->count; r++) {
        buf_clear(&stack);
        if (in->stacks && r->pid)
            take_stack(r->pid, &stack);
        r->stack = buf_span(&stack);
        rank_status_encode(r, &in->reply);
    }
    buf_fini(&stack);
}

static void answer(void *ctx)
{
    struct inspection *in = ctx;

    relay_send(&in->host->relay, MSG_STATUS, &in->reply);
    free(in->ranks);
    free(in);
}

bool inspect_ranks(struct ranks *all, struct reader *query)
{
    uint32_t serial = reader_u32(query);
    bool stacks = reader_u8(query);

    if (!reader_done(query))
        return false;

    struct inspection *in = NEW(struct inspection);
    *in = (struct inspection){.host = all->host, .stacks = stacks};
    buf_u32(&in->reply, serial);
    buf_u32(&in->reply, all->host->number);
    for (size_t i = 0; i < all->ncrews; i++) {
        const struct crew *crew = all->crews[i];

        for (const struct rank *r = crew->ranks; r < crew->ranks + crew->started; r++)
            if (r->child.pid)
                *PUSH(in->ranks, in->count) = (struct rank_status){
                    r->world, r->rank, (uint32_t)r->child.pid,
                    (uint8_t)pmi_rank_phase(all->wireup.pmi, r->world, r->rank), .state = '?'};
    }
    worker_run(all->host->loop, look, answer, in);
    return true;
}
