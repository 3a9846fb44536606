#include "pool/resume_preview.h"

#include "base/json.h"
#include "base/text.h"
#include "pool/task_log_file.h"
#include "pool/task_source.h"

static void add_line(struct task_line line, bool is_skipped, bool as_json, struct buf *out)
{
    if (!as_json) {
        buf_printf(out, "%s %u: ", is_skipped ? "skip" : "run ", line.number);
        text_printable(out, line.text);
        buf_u8(out, '\n');
        return;
    }

    char *text = span_dup(line.text);
    json_open(out, NULL, '{');
    json_integer(out, "line", line.number);
    json_string(out, "text", text);
    json_bool(out, "skip", is_skipped);
    json_close(out, '}');
    free(text);
}

bool resume_preview(const struct options *o, char *const *argv, const struct strv *env,
                    struct buf *out, struct error *err)
{
    static struct task_options_cache cache; /* these two last as long as the process */
    static struct task_source source;
    struct task_line line;
    size_t to_run = 0, to_skip = 0;

    cache = (struct task_options_cache){.argv = argv, .env = env};
    if (!o->task_log)
        return fail(err, "--resume needs --task-log");
    if (!task_source_open(&source, o, err) || !task_log_read(o, &source.successes, err) ||
        !task_source_check(&source, &cache, err))
        return false;
    if (o->json)
        json_open(out, "tasks", '[');
    for (enum task_result got; (got = task_source_read(&source, &line, err));) {
        if (got == TASK_BAD)
            return fail_at(err, "%s:%u: ", source.name, line.number);

        bool is_skipped = task_source_has_succeeded(&source, line);
        add_line(line, is_skipped, o->json, out);
        ++*(is_skipped ? &to_skip : &to_run);
    }
    if (o->json)
        json_close(out, ']');
    else
        buf_printf(out, "%zu task%s would run, and %zu would be skipped\n", to_run, plural(to_run),
                   to_skip);
    *err = source.failure;
    return !err->status;
}
