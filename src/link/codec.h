/* Turns frames into bytes and back: as they are, under Noise, or under TLS. A codec never sees a
 * socket. It yields no frame before its peer has authenticated. */
#pragma once

#include "base/error.h"

enum {
    FRAME_MAX = 65503, /* what fits in one Noise message, with the longer tag */
    /* The limit on a peer's first frame, so that a stranger costs little memory. */
    FIRST_FRAME_MAX = 2048,
};

enum codec_result {
    CODEC_MORE, /* no whole frame has arrived yet */
    CODEC_FRAME,
    CODEC_BROKEN,  /* the bytes make no sense */
    CODEC_REFUSED, /* one end does not accept the other; trying again will not help */
};

struct codec {
    /* Decodes the next frame from IN, and may append handshake bytes to OUT. FRAME stays valid
     * until IN grows or open is called again. */
    enum codec_result (*open)(struct codec *c, struct buf *in, struct buf *out, struct span *frame,
                              struct error *err);
    /* Encodes HEAD followed by BODY as one frame, and appends it to OUT. Requires READY. */
    void (*seal)(struct codec *c, struct span head, struct span body, struct buf *out);
    void (*free)(struct codec *c);
    bool ready;     /* the handshake has gone far enough for frames to be sent */
    bool plausible; /* the peer has sent something that only muster would */
};

/* For a socket pair between two processes of one host. */
struct codec *codec_plain(void);

/* Takes one record, a u16 length and that many bytes, off IN. */
enum codec_result record_take(struct buf *in, size_t most, struct span *record, struct error *err);
void record_add(struct buf *out, struct span head, struct span body);
