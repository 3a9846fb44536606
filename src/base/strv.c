#include "base/strv.h"

#include <ctype.h>
#include <string.h>

struct strv strv_view(char **texts)
{
    struct strv view = {texts, 0};

    while (texts[view.count])
        view.count++;
    return view;
}

void strv_fini(struct strv *s)
{
    for (size_t i = 0; i < s->count; i++)
        free(s->v[i]);
    free(s->v);
    *s = (struct strv){0};
}

void strv_add_take(struct strv *s, char *text)
{
    if (!s->v)
        s->v = xgrow(NULL, 0, sizeof *s->v);
    s->v[s->count++] = text;
    s->v = xgrow(s->v, s->count, sizeof *s->v);
}

void strv_add(struct strv *s, const char *text)
{
    strv_add_take(s, xstrdup(text));
}

void strv_add_all(struct strv *s, char *const *texts)
{
    for (; texts && *texts; texts++)
        strv_add(s, *texts);
}

void strv_add_words(struct strv *s, struct span text)
{
    struct buf word = {0};

    while ((text = span_trim(text)).len) {
        while (text.len && !isspace((unsigned char)text.ptr[0])) {
            struct span next = span_take(&text, 1);
            char c = next.ptr[0];

            buf_add(&word, c == '"' || c == '\'' ? span_cut(&text, c) : next);
        }
        strv_add(s, buf_string(&word));
        buf_clear(&word);
    }
    buf_fini(&word);
}

void strv_join(const struct strv *s, const char *separator, struct buf *out)
{
    for (size_t i = 0; i < s->count; i++)
        buf_printf(out, "%s%s", i ? separator : "", s->v[i]);
}

char **strv_pack(const struct strv *s, struct buf *room)
{
    size_t size = (s->count + 1) * sizeof(char *);

    for (size_t i = 0; i < s->count; i++)
        size += strlen(s->v[i]) + 1;
    buf_clear(room);

    char **copy = (char **)buf_reserve(room, size), *text = (char *)(copy + s->count + 1);
    for (size_t i = 0; i < s->count; i++)
        text = stpcpy(copy[i] = text, s->v[i]) + 1;
    copy[s->count] = NULL;
    return copy;
}

void strv_encode(const struct strv *s, struct buf *out)
{
    /* Room is made once for a long list and the fields after it, since growing would copy it. */
    enum { SHORT_LIST = 8, ROOM_FOR_MORE = 256 };
    size_t size = 0;

    for (size_t i = 0; s->count > SHORT_LIST && i < s->count; i++)
        size += sizeof(uint32_t) + strlen(s->v[i]);
    if (size)
        buf_reserve(out, size + ROOM_FOR_MORE);
    buf_u32(out, (uint32_t)s->count);
    for (size_t i = 0; i < s->count; i++)
        buf_text(out, s->v[i]);
}

void strv_decode(struct strv *s, struct reader *r)
{
    for (uint32_t left = reader_count(r, 4); left; left--)
        strv_add_take(s, reader_text(r));
}
