#include "attach/viewers.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "placement/rank_list.h"
#include "status/visit.h"

enum {
    VIEWERS_MAX = 32,
    RECENT_MAX = 16 * 1024,
    RECENT_PIECE_MAX = 4096, /* of one piece, so that a flood of output is not all copied */
    LAG_MAX = 2 << 20,       /* bytes that a viewer may have yet to write */
};

struct viewer {
    struct list_link link;
    struct viewers *all;
    struct channel channel;
    bool shows_ranks, started;
    struct buf ranks; /* as --show-ranks lists them; empty for all */
    struct open_line {
        bool is_open;
        uint32_t rank;
    } lines[2]; /* the last line of stdout and of stderr */
    size_t lag;
    uint64_t missed; /* bytes, since the viewer was last told */
};

static void send_piece(struct viewer *v, const struct tapped *piece)
{
    struct open_line *line = &v->lines[piece->is_stderr];
    struct buf text = {0};

    if (line->is_open && line->rank != piece->rank) {
        buf_u8(&text, '\n');
        line->is_open = false;
    }
    for (struct span rest = piece->text; rest.len;) {
        const char *end = piece->prefix.len ? memchr(rest.ptr, '\n', rest.len) : NULL;

        buf_add(&text, line->is_open ? NO_BYTES : piece->prefix);
        buf_add(&text, span_take(&rest, end ? (size_t)(end + 1 - rest.ptr) : rest.len));
        line->is_open = text.ptr[text.len - 1] != '\n';
    }
    line->rank = piece->rank;
    v->lag += text.len;
    channel_send(&v->channel, piece->is_stderr ? FRAME_STDERR : FRAME_STDOUT, buf_span(&text));
    buf_fini(&text);
}

static void tell_of_missed(struct viewer *v)
{
    if (!v->missed)
        return;

    char *text = xformat("muster: skipped %" PRIu64
                         " bytes of output, which came faster than this viewer took them\n",
                         v->missed);
    send_piece(v, &(struct tapped){.rank = NO_RANK, .is_stderr = true, .text = span_of(text)});
    free(text);
    v->missed = 0;
    for (size_t i = 0; i < LENGTH(v->lines); i++)
        v->lines[i].rank = NO_RANK; /* so an open line is not continued after the gap */
}

static bool wants(const struct viewer *v, uint32_t rank)
{
    return v->started &&
           (rank == NO_RANK ||
            (v->shows_ranks && (!v->ranks.len || rank_list_has(buf_span(&v->ranks), rank))));
}

/* muster's own messages have more room, so that the verdict gets through. */
static void offer(struct viewer *v, const struct tapped *piece)
{
    size_t room = piece->rank == NO_RANK ? 2 * LAG_MAX : v->missed ? LAG_MAX / 2 : LAG_MAX;

    if (!wants(v, piece->rank))
        return;
    if (v->lag >= room) {
        v->missed += piece->text.len;
        return;
    }
    tell_of_missed(v);
    send_piece(v, piece);
}

static struct tapped next_recent(struct reader *r)
{
    struct tapped piece;

    piece.rank = reader_u32(r);
    piece.is_stderr = reader_u8(r);
    piece.prefix = reader_bytes(r);
    piece.text = reader_bytes(r);
    return piece;
}

static void keep_recent(struct buf *recent, struct tapped piece)
{
    if (piece.text.len > RECENT_PIECE_MAX) {
        span_take(&piece.text, piece.text.len - RECENT_PIECE_MAX);
        if (memchr(piece.text.ptr, '\n', piece.text.len - 1))
            span_cut(&piece.text, '\n');
        buf_clear(recent); /* what is kept must have no gap */
    }
    buf_u32(recent, piece.rank);
    buf_u8(recent, piece.is_stderr);
    buf_bytes(recent, piece.prefix);
    buf_bytes(recent, piece.text);

    struct reader r = reader_of(buf_span(recent));
    while (r.rest.len > RECENT_MAX)
        next_recent(&r);
    buf_consume(recent, recent->len - r.rest.len);
}

void viewers_tap(void *viewers, const struct tapped *piece)
{
    struct viewers *all = viewers;

    if (all->ended)
        return;
    keep_recent(&all->recent, *piece);
    LIST_FOR_EACH (v, &all->all, struct viewer, link)
        offer(v, piece);
}

static void send_end(struct viewer *v)
{
    if (!v->started || !v->all->ended)
        return;
    tell_of_missed(v);
    channel_send(&v->channel, FRAME_EXIT, BYTES_OF(v->all->status));
}

static void start(struct viewer *v, struct span ranks)
{
    v->started = true;
    buf_add(&v->ranks, ranks);
    channel_send(&v->channel, FRAME_READY, NO_BYTES);
    for (struct reader r = reader_of(buf_span(&v->all->recent));
         v->shows_ranks && reader_more(&r);) {
        struct tapped piece = next_recent(&r);

        offer(v, &piece);
    }
    send_end(v);
}

static bool take_frame(void *ctx, unsigned kind, struct span body)
{
    struct viewer *v = ctx;
    struct reader r = reader_of(body);
    size_t taken = reader_u32(&r);

    if (kind == FRAME_SHOW && !v->started) {
        start(v, body);
        return true;
    }
    v->lag -= MIN(v->lag, taken);
    if (v->lag < LAG_MAX / 2)
        tell_of_missed(v);
    return kind == FRAME_TAKEN && reader_done(&r);
}

static void viewer_free(void *ctx)
{
    struct viewer *v = ctx;

    list_remove(&v->all->all, &v->link);
    channel_close(&v->channel);
    buf_fini(&v->ranks);
    free(v);
}

void viewers_add_take(struct viewers *all, int fd, bool shows_ranks)
{
    static const struct channel_ops ops = {.frame = take_frame, .closed = viewer_free};
    struct error why;

    if (shows_ranks && all->all.count >= VIEWERS_MAX) {
        fail(&why, "the job has %d viewers already, which is the limit", VIEWERS_MAX);
        visit_refuse_take(fd, &why);
        return;
    }

    struct viewer *v = NEW(struct viewer);
    *v = (struct viewer){.all = all, .shows_ranks = shows_ranks};
    list_append(&all->all, &v->link);
    channel_open_take(&v->channel, all->loop, fd, &ops, v);
    if (!shows_ranks) /* it gets no recent output, so it must miss nothing from here on */
        start(v, NO_BYTES);
}

void viewers_flush(struct viewers *all)
{
    LIST_FOR_EACH (v, &all->all, struct viewer, link)
        channel_flush(&v->channel);
}

void viewers_end(struct viewers *all, uint8_t status)
{
    all->ended = true;
    all->status = status;
    LIST_FOR_EACH (v, &all->all, struct viewer, link)
        send_end(v);
}

void viewers_fini(struct viewers *all)
{
    LIST_FOR_EACH (v, &all->all, struct viewer, link)
        viewer_free(v);
    buf_fini(&all->recent);
}
