#include "blame/death.h"

#include "base/reader.h"
#include "blame/words.h"

void death_encode(const struct death_details *d, struct buf *out)
{
    buf_u32(out, d->pid);
    buf_u8(out, d->oom);
    buf_u8(out, d->core_kind);
    buf_bytes(out, d->core);
    buf_bytes(out, d->words);
    buf_u8(out, d->reads_as_error);
    buf_u32(out, d->age_ms);
    buf_u8(out, d->chose_to_abort);
}

bool death_decode(struct death_details *d, struct span bytes)
{
    struct reader r = reader_of(bytes);

    d->pid = reader_u32(&r);
    d->oom = reader_u8(&r);
    d->core_kind = reader_u8(&r);
    d->core = reader_bytes(&r);
    d->words = reader_bytes(&r);
    d->reads_as_error = reader_u8(&r);
    d->age_ms = reader_u32(&r);
    d->chose_to_abort = reader_u8(&r);
    reader_require(&r, d->oom <= OOM_YES && d->core_kind <= CORE_PIPED &&
                           d->core.len <= CORE_NAME_MAX && d->words.len <= LAST_WORDS_MAX);
    if (!reader_done(&r))
        *d = (struct death_details){.core = NO_BYTES, .words = NO_BYTES};
    return reader_done(&r);
}
