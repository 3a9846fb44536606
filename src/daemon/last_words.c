#include "daemon/last_words.h"

#include <string.h>

#include "blame/words.h"

enum {
    ONE_ERROR_MS = 5000,     /* a traceback may come in many writes */
    STDERR_KEPT = 32 * 1024, /* a traceback of a hundred frames has the user's own at its top */
    STDOUT_KEPT = 1024,
};

static struct last_words *find_or_add(struct table *by_rank, uint32_t rank)
{
    struct last_words *w = table_get(by_rank, BYTES_OF(rank));

    if (!w) {
        w = NEW(struct last_words);
        table_put(by_rank, BYTES_OF(rank), w);
    }
    return w;
}

void last_words_add_stdout(struct table *by_rank, uint32_t rank, struct span text, uint64_t now)
{
    struct last_words *w = find_or_add(by_rank, rank);

    tail_add(&w->stdout_tail, text, STDOUT_KEPT);
    w->stdout_ms = now;
}

void last_words_add_stderr(struct table *by_rank, uint32_t rank, struct span text, uint64_t now)
{
    struct last_words *w = find_or_add(by_rank, rank);

    tail_add(&w->stderr_tail, text, STDERR_KEPT);
    w->stderr_ms = now;
    if (w->has_error && now - w->error_ms < ONE_ERROR_MS)
        return;

    /* Python writes an exception's name and its colon apart, so look a little way back too. */
    struct span fresh = buf_span(&w->stderr_tail);
    span_take(&fresh, fresh.len - MIN(fresh.len, MIN(text.len, LAST_WORDS_MAX) + strlen("Error")));
    if (words_read_as_error(fresh)) {
        w->has_error = true;
        w->error_ms = now;
    }
}

const struct last_words *last_words_of(const struct table *by_rank, uint32_t rank)
{
    return table_get(by_rank, BYTES_OF(rank));
}

static void free_words(void *words)
{
    buf_fini(&((struct last_words *)words)->stderr_tail);
    buf_fini(&((struct last_words *)words)->stdout_tail);
    free(words);
}

void last_words_fini(struct table *by_rank)
{
    table_fini(by_rank, free_words);
}
