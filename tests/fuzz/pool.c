/* What a pool reads: a file of tasks, a task log, and a submitter's demand. */
#include "fuzz/targets.h"
#include "pool/grant.h"
#include "pool/task_file.h"
#include "pool/task_log.h"
#include "rank/shell_line.h"

/* A line's words must be counted as the option parser gets them. */
static void count_words(struct span line)
{
    struct strv words = {0};
    size_t count = 0;

    strv_add_words(&words, line);
    for (; line.len; count++)
        task_line_word(&line);
    if (count != words.count)
        abort();
    strv_fini(&words);
}

/* A line with no syntax has no background job, and nothing is added to it. */
static void look_for_jobs(struct span line)
{
    struct buf noting = {0};
    bool in_background = shell_line_ends_in_background(line, &noting);

    if (shell_line_is_plain(line) && (in_background || !span_equal(buf_span(&noting), line)))
        abort();
    buf_fini(&noting);
}

/* Whatever the command, its record reads back as one success. */
static void log_and_resume(struct task_line line)
{
    char *command = span_dup(line.text);
    struct task_record record = {line.number, task_id(line.text), "",
                                 command,     &(struct hosts){0}, &(struct error){0}};
    struct successes successes = {0};
    struct buf text = {0};
    struct error err;

    task_record_format(&record, &text);
    if (span_has((struct span){text.ptr, text.len - 1}, '\n') ||
        !successes_add(&successes, buf_span(&text), &err) ||
        !successes_match(&successes, record.id, line.number))
        abort();
    successes_fini(&successes);
    buf_fini(&text);
    free(command);
}

void run_tasks(struct span input)
{
    struct successes successes = {0};
    struct task_file file = {0};
    struct task_line line;
    struct error err;

    for (size_t piece = 1; !file.ended; piece += 7) {
        file.ended = input.len == 0;
        buf_add(&file.bytes, span_take(&input, piece));
        for (enum task_result got; (got = task_file_next(&file, &line, &err));) {
            if (got == TASK_BAD)
                continue;
            count_words(line.text);
            look_for_jobs(line.text);
            log_and_resume(line);
            successes_add(&successes, line.text, &err);
        }
    }
    successes_sort(&successes);
    successes_fini(&successes);
    buf_fini(&file.bytes);
}

bool seed_tasks(unsigned index, struct buf *out)
{
    buf_puts(out, index
                      ? "{\"version\": 1, \"line\": 3, \"id\": \"0123456789abcdef\", \"command\": "
                        "\"\\\"}\", \"hosts\": [\"a\", \"b\"], \"status\": 0}\n{\"version\": 1, \"l"
                      : "\xef\xbb\xbf# sweep\r\n\r\n-n 4 -x 'A=b c' echo \"it's\" \\ # no\r\tlast "
                        "$(a \"&\") &\nplain -x");
    return index < 2;
}

/* What is admitted fits in the idle pool, and gives a grant that its submitter can read. */
void run_demand(struct span input)
{
    static const struct host_info info[] = {{8, {[LEVEL_CORE] = 8, [LEVEL_SOCKET] = 2}, 2}, {1}};
    struct reader r = reader_of(input);
    struct portions portions = {0};
    struct hosts names = {0};
    struct claim claim = {0};
    struct grant grant = {0};
    struct buf bytes = {0};
    struct demand demand;
    struct slots slots;
    struct error err;

    hosts_add_list(&names, SPAN("a:4,b:3"), &err);
    slots_init(&slots, &names, info);
    demand_decode(&demand, &r);
    if (reader_done(&r) && slots_admit(&slots, &demand, &claim, &err)) {
        if (!slots_take(&slots, &claim, &portions))
            abort();
        grant = grant_of(1, 1, &(struct tree_config){0}, &slots, &portions);
        grant_encode(&grant, &bytes);
        grant_fini(&grant);
        if (!grant_decode(&grant, buf_span(&bytes)))
            abort();
        slots_give_back(&slots, &portions);
    }
    if (slots.free != slots.all)
        abort();
    grant_fini(&grant);
    buf_fini(&bytes);
    claim_fini(&claim);
    demand_fini(&demand);
    slots_fini(&slots);
    hosts_fini(&names);
}

bool seed_demand(unsigned index, struct buf *out)
{
    struct demand demand = {2, index == 1, .unit = LEVEL_CORE, 1, index == 0, .exact = index == 2};
    struct error err;

    hosts_add_list(&demand.hosts, index ? SPAN("b,a") : NO_BYTES, &err);
    demand_encode(&demand, out);
    demand_fini(&demand);
    return index < 3;
}
