#include "pmi/torch_wire.h"

/* A client of PyTorch 2.2 or later starts with these bytes: TORCH_VALIDATE and a magic number. */
#define GREETING SPAN("\0\xce\xf7\x85\x3c")

/* The arguments of each request: s is a string, 4 and 8 are numbers of that many bytes, K is a
 * counted list of keys, and P is a counted list of pairs. */
static const char arguments[TORCH_UNKNOWN + 1][4] = {
    [TORCH_VALIDATE] = "4",  [TORCH_SET] = "ss",         [TORCH_COMPARE_SET] = "sss",
    [TORCH_GET] = "s",       [TORCH_ADD] = "s8",         [TORCH_CHECK] = "K",
    [TORCH_WAIT] = "K",      [TORCH_DELETE] = "s",       [TORCH_APPEND] = "ss",
    [TORCH_MULTI_GET] = "K", [TORCH_MULTI_SET] = "P",    [TORCH_PING] = "4",
    [TORCH_QUEUE_POP] = "s", [TORCH_QUEUE_LENGTH] = "s", [TORCH_QUEUE_PUSH] = "ss",
    [TORCH_BARRIER] = "s8",
};

static uint64_t read_number(struct reader *r, size_t size)
{
    uint64_t number = 0;

    reader_copy(r, &number, size);
    return number;
}

struct span torch_read_string(struct reader *r)
{
    return reader_take(r, read_number(r, 8));
}

void torch_write_number(struct buf *out, int64_t number)
{
    buf_add(out, BYTES_OF(number));
}

void torch_write_string(struct buf *out, struct span string)
{
    torch_write_number(out, (int64_t)string.len);
    buf_add(out, string);
}

/* Before 2.2 there was no TORCH_VALIDATE, so types were one lower. PyTorch 1.13 and 2.0 also had a
 * type 7 to watch a key, which only C++ can send, as the first request of a connection. That made
 * their TORCH_DELETE 8, which is TORCH_APPEND in 2.1. A client that deletes sends nothing after the
 * key until it has the answer, while one that appends sends the value in the same write. REST
 * follows the type. */
static enum torch_request_type translate_old_type(enum torch_dialect dialect, unsigned type,
                                                  struct reader rest)
{
    torch_read_string(&rest);
    if (type == 8 && dialect != TORCH_2_1 && !reader_more(&rest))
        return TORCH_DELETE;
    if ((type == 7 && dialect == TORCH_UNHEARD) || type + 1 > TORCH_CANCEL_WAIT)
        return TORCH_UNKNOWN;
    return type + 1;
}

struct torch_request torch_read_request(enum torch_dialect *dialect, struct reader *r)
{
    bool is_current = *dialect == TORCH_CURRENT ||
                      (*dialect == TORCH_UNHEARD && r->rest.len >= GREETING.len &&
                       span_equal((struct span){r->rest.ptr, GREETING.len}, GREETING));
    unsigned type = reader_u8(r);
    struct torch_request q = {.type = is_current ? MIN(type, TORCH_UNKNOWN)
                                                 : translate_old_type(*dialect, type, *r)};

    for (size_t i = 0; arguments[q.type][i]; i++) {
        char kind = arguments[q.type][i];

        if (kind == 's') {
            q.strings[i] = torch_read_string(r);
        } else if (kind == '4' || kind == '8') {
            q.number = (int64_t)read_number(r, (size_t)(kind - '0'));
        } else if ((q.count = read_number(r, 8)) <= TORCH_KEYS_MAX) {
            q.list = *r;
            for (size_t left = kind == 'P' ? 2 * q.count : q.count; left && !r->failed; left--)
                torch_read_string(r);
        }
    }
    if (r->failed || q.type == TORCH_UNKNOWN)
        return q;
    if (is_current)
        *dialect = TORCH_CURRENT;
    else if (*dialect != TORCH_2_1)
        *dialect = type == 7 || q.type > TORCH_DELETE ? TORCH_2_1 : TORCH_BEFORE_2_2;
    return q;
}
