/* Turns frames into bytes and back: as they are, under Noise, or under TLS. A codec never sees a
 * socket. It yields no frame before its peer has authenticated. */
#pragma once

#include "base/error.h"

enum {
    FRAME_MAX = 65503,      /* what fits in one Noise message, with the longer tag */
    FIRST_FRAME_MAX = 2048, /* before which we spend little on a peer */
};

enum codec_result {
    CODEC_MORE,
    CODEC_FRAME,
    CODEC_BROKEN,  /* the bytes make no sense */
    CODEC_REFUSED, /* one end does not accept the other; trying again will not help */
};

struct codec {
    /* Consumes from IN and may answer on OUT. FRAME lasts until IN grows or the next call. */
    enum codec_result (*open)(struct codec *c, struct buf *in, struct buf *out, struct span *frame,
                              struct error *err);
    /* Adds the frame that is HEAD and BODY to OUT. Only once READY. */
    void (*seal)(struct codec *c, struct span head, struct span body, struct buf *out);
    void (*free)(struct codec *c);
    bool ready;
    bool plausible; /* the peer has sent something that only muster would */
};

/* For a socket pair between two processes of one host. */
struct codec *codec_plain(void);

/* Takes one record, a u16 length and that many bytes, off IN. */
enum codec_result record_take(struct buf *in, size_t most, struct span *record, struct error *err);
void record_add(struct buf *out, struct span head, struct span body);
