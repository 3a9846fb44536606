#include "ship/receive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "link/key.h"
#include "ship/protocol.h"
#include "ship/received.h"

bool unpack_path_is_safe(struct span path)
{
    bool safe = path.len > 0 && !span_has(path, '\0');

    while (safe && path.len) {
        struct span part = span_cut(&path, '/');

        safe = part.len > 0 && !span_is(part, "..");
    }
    return safe;
}

static bool cannot_write(const struct unpacker *u, struct error *err)
{
    return fail(err, "they need %" PRIu64 " bytes in %s: %s", u->total, u->host->cargo,
                explain(errno));
}

static bool begin(struct unpacker *u, struct reader *r, struct error *err)
{
    struct local_host *host = u->host;
    struct key key;

    u->total = reader_u64(r);
    reader_copy(r, &key, sizeof key);
    if (r->failed)
        return true;
    key_use_fast_code();
    crypto_onetimeauth_init(&u->tag, key.bytes);

    const char *scratch = scratch_directory(host->scratch, host->job.tmpdir, MAX(u->total, 1), err);
    if (!scratch)
        return false;
    host->cargo = xformat("%s/" SHIP_SUBDIRECTORY, scratch);
    return (mkdir(host->cargo, 0700) == 0 && (u->list = shipped_list_create(scratch)) >= 0 &&
            (u->directory = open(host->cargo, O_DIRECTORY | O_CLOEXEC)) >= 0) ||
           cannot_write(u, err);
}

static bool close_file(struct unpacker *u)
{
    bool closed = !u->has_file || shipped_file_close(u->file, u->host->scratch->shipped_date);

    u->has_file = false;
    return closed;
}

static bool make_entry(struct unpacker *u, enum ship_step_kind step, struct reader *r)
{
    struct span name = reader_bytes(r);
    mode_t mode = step == SHIP_DIRECTORY ? 0700 : reader_u32(r) & 0777;

    reader_require(r, unpack_path_is_safe(name));
    if (r->failed)
        return true;

    char *path = span_dup(name);
    bool made = close_file(u) && (step == SHIP_MODE || shipped_list_add(u->list, path));
    if (made && step == SHIP_DIRECTORY) {
        made = mkdirat(u->directory, path, mode) == 0;
    } else if (made && step == SHIP_MODE) {
        made = fchmodat(u->directory, path, mode, 0) == 0;
    } else if (made) {
        u->file = openat(u->directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        u->has_file = u->file >= 0;
        made = u->has_file && fchmod(u->file, mode) == 0;
    }
    free(path);
    return made;
}

static bool end(struct unpacker *u, struct reader *r, struct error *err)
{
    uint8_t ours[crypto_onetimeauth_BYTES];
    struct buf body = {0};

    if (!close_file(u))
        return cannot_write(u, err);
    crypto_onetimeauth_final(&u->tag, ours);
    if (!span_equal(reader_rest(r), BYTES_OF(ours)))
        return fail(err, "what arrived is not what the launcher read");
    buf_u32(&body, u->host->number);
    relay_send(&u->host->relay, MSG_SHIPPED, &body);
    return true;
}

static bool take_step(struct unpacker *u, struct reader *r, struct error *err)
{
    struct span whole = r->rest;
    uint8_t step = reader_u8(r);

    reader_require(r, step <= SHIP_END && (step == SHIP_BEGIN) == !u->host->cargo &&
                          (step != SHIP_DATA || u->has_file));
    if (r->failed)
        return true;
    if (step == SHIP_BEGIN)
        return begin(u, r, err);
    if (step == SHIP_END)
        return end(u, r, err);
    crypto_onetimeauth_update(&u->tag, (const uint8_t *)whole.ptr, whole.len);
    return (step == SHIP_DATA ? file_write_all(u->file, reader_rest(r)) : make_entry(u, step, r)) ||
           cannot_write(u, err);
}

bool unpack(struct unpacker *u, struct reader *message)
{
    struct error err;

    if (!u->failed && !take_step(u, message, &err)) {
        u->failed = true;
        fail_at(&err, "cannot ship the files to %s: ", u->host->name);
        relay_fail(&u->host->relay, LOSS_NONE, &err);
    }
    return !message->failed;
}
