#include "ship/items.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TAIL_BYTES = 256 * 1024,
    AHEAD_BYTES = 32 * 1024,
    /* With three bits for each, 200,000 inodes are mistaken for repeats about 20 times. That costs
     * only an entry in a table. */
    SEEN_BITS = 1 << 23,
};

void items_fini(struct items *all)
{
    if (all->file > 0)
        close(all->file);
    buf_fini(&all->tail);
    buf_fini(&all->record);
    buf_fini(&all->ahead);
    free(all->seen);
    table_fini(&all->repeated, free);
}

/* Every file of a conda environment has a second name, but that one is in conda's package cache. So
 * a table of all such files would be as long as the list, and nearly all in vain. */
static bool may_be_repeat(struct items *all, uint64_t inode)
{
    bool seen = true;

    if (!all->seen)
        all->seen = xcalloc(SEEN_BITS / 8, 1);
    for (unsigned shift = 0; shift <= 40; shift += 20) {
        uint64_t bit = (inode >> shift) % SEEN_BITS;

        seen &= all->seen[bit / 8] >> bit % 8 & 1;
        all->seen[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    if (seen)
        free(table_put(&all->repeated, BYTES_OF(inode), xstrdup("")));
    return seen;
}

/* If there is no room for the file, the rest of the list stays in memory. */
static void spill(struct items *all)
{
    const char *place = getenv("TMPDIR");

    if (!all->file)
        all->file = open(place ? place : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (write(all->file, all->tail.ptr, all->tail.len) == (ssize_t)all->tail.len) {
        all->spilled += all->tail.len;
        buf_clear(&all->tail);
    }
}

void items_add(struct items *all, const struct item *item)
{
    struct buf *record = &all->record;
    uint32_t length;

    buf_clear(record);
    ship_step_encode(&item->entry, record);
    buf_bytes(record, item->source);
    buf_bytes(record, item->head);
    buf_u32(record, item->skip);
    buf_u64(record, item->inode);
    length = (uint32_t)record->len;

    bool was_short = all->tail.len < TAIL_BYTES;
    buf_add(&all->tail, BYTES_OF(length));
    buf_add(&all->tail, buf_span(record));
    if (was_short && all->tail.len >= TAIL_BYTES)
        spill(all);
    all->count++;
    if (!item->inode || !may_be_repeat(all, item->inode))
        all->bytes += item->entry.number;
}

static bool take(struct items *all, void *out, size_t count)
{
    uint64_t at = all->next;
    struct buf *ahead = &all->ahead;

    all->next += count;
    if (at >= all->spilled)
        return all->next <= all->spilled + all->tail.len &&
               memcpy(out, all->tail.ptr + (at - all->spilled), count);
    if (at < all->ahead_from || all->next > all->ahead_from + ahead->len) {
        size_t size = MAX(count, AHEAD_BYTES);

        buf_clear(ahead);

        ssize_t got = pread(all->file, buf_reserve(ahead, size), size, (off_t)at);
        ahead->len = (size_t)MAX(got, 0);
        all->ahead_from = at;
    }
    return all->next <= all->ahead_from + ahead->len &&
           memcpy(out, ahead->ptr + (at - all->ahead_from), count);
}

bool items_next(struct items *all, struct item *item)
{
    uint32_t length;

    buf_clear(&all->record);
    if (!take(all, &length, sizeof length) || !take(all, buf_reserve(&all->record, length), length))
        return false;

    struct reader r = reader_of((struct span){.ptr = all->record.ptr, .len = length});
    item->entry = ship_step_decode(&r);
    item->source = reader_bytes(&r);
    item->head = reader_bytes(&r);
    item->skip = reader_u32(&r);
    item->inode = reader_u64(&r);
    return reader_done(&r);
}

static void close_file(struct packer *p)
{
    if (p->file > 0)
        close(p->file);
    p->file = 0;
}

void packer_fini(struct packer *p)
{
    close_file(p);
    buf_fini(&p->data);
}

static void add_data(struct span bytes, struct buf *steps)
{
    if (bytes.len)
        ship_step_encode(&(struct ship_step){.kind = SHIP_DATA, .bytes = bytes}, steps);
}

/* The file is sent up to the size that it has now. It may be a log that is still growing. */
static bool open_file(struct packer *p)
{
    struct item *item = &p->item;
    char *source = span_dup(item->source);
    struct stat file;

    p->file = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    free(source);
    if (p->file < 0 || fstat(p->file, &file) < 0)
        return false;
    p->left = (uint64_t)MAX(file.st_size - item->skip, 0);
    item->entry.number = item->head.len + p->left;
    return !item->skip || lseek(p->file, item->skip, SEEK_SET) >= 0;
}

/* Turns a later name of a file into a hard link to its first name. */
static void link_if_repeated(struct items *all, struct item *item)
{
    const char *first = item->inode ? table_get(&all->repeated, BYTES_OF(item->inode)) : NULL;

    if (first && !*first) {
        free(table_put(&all->repeated, BYTES_OF(item->inode), span_dup(item->entry.bytes)));
    } else if (first && !span_is(item->entry.bytes, first)) {
        item->entry.kind = SHIP_HARD_LINK;
        item->entry.target = span_of(first);
    }
}

static bool is_wanted(const struct packer *p, size_t index)
{
    return !p->wanted ||
           (index / 8 < p->wanted->len && (uint8_t)p->wanted->ptr[index / 8] >> index % 8 & 1);
}

static bool add_entry(struct packer *p, struct buf *steps)
{
    struct ship_step *entry = &p->item.entry;
    size_t index = p->index++;

    if (index == 0)
        p->items->next = 0;
    if (!items_next(p->items, &p->item)) {
        p->item.source = SPAN("the list of files");
        errno = EIO;
        return false;
    }
    link_if_repeated(p->items, &p->item);
    if (entry->kind != SHIP_MODE && !is_wanted(p, index)) {
        p->read += entry->kind == SHIP_FILE ? entry->number : 0;
        return true;
    }
    if (entry->kind == SHIP_FILE && p->only_offers)
        entry->kind = SHIP_OFFER;
    if (entry->kind == SHIP_FILE && !open_file(p))
        return false;
    ship_step_encode(entry, steps);
    if (entry->kind == SHIP_FILE)
        add_data(p->item.head, steps);
    return true;
}

bool packer_fill(struct packer *p, struct buf *steps, size_t size, struct error *err)
{
    const char *problem = NULL;

    while (!problem && !p->finished && steps->len < size) {
        if (p->left) {
            buf_clear(&p->data);

            ssize_t count = buf_read(&p->data, p->file, MIN(p->left, size - steps->len));
            problem = count < 0 ? explain(errno) : count == 0 ? "its size has changed" : NULL;
            p->left -= p->data.len;
            p->read += p->data.len;
            add_data(buf_span(&p->data), steps);
            continue;
        }
        close_file(p);
        p->finished = p->index == p->items->count;
        if (!p->finished && !add_entry(p, steps))
            problem = explain(errno);
    }
    return !problem || fail(err, "%.*s: %s", SPAN_ARG(p->item.source), problem);
}
