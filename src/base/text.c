#include "base/text.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

/* Takes one character off the front of TEXT. An invalid byte comes back as WEOF. */
static wint_t next_character(struct span *text, struct span *bytes)
{
    static locale_t utf8;
    mbstate_t state = {0};
    wchar_t c;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

    locale_t old = uselocale(utf8);
    size_t length = mbrtowc(&c, text->ptr, text->len, &state);
    uselocale(old);

    bool valid = length <= text->len && c <= 0x10ffff;
    *bytes = span_take(text, valid && length ? length : 1);
    return valid ? (wint_t)c : WEOF;
}

static bool is_control(wint_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0);
}

void text_printable(struct buf *out, struct span text)
{
    while (text.len) {
        struct span bytes;
        wint_t c = next_character(&text, &bytes);

        if (c != WEOF && !is_control(c))
            buf_add(out, bytes);
        else
            for (size_t i = 0; i < bytes.len; i++)
                buf_printf(out, "\\x%02x", (unsigned char)bytes.ptr[i]);
    }
}

static bool needs_no_escape(char c)
{
    return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

void text_json(struct buf *out, struct span text)
{
    char *quoted = buf_reserve(out, 1 + text.len);
    size_t plain = 0;

    quoted[0] = '"';
    for (; plain < text.len && needs_no_escape(text.ptr[plain]); plain++)
        quoted[1 + plain] = text.ptr[plain];
    out->len += 1 + span_take(&text, plain).len;
    while (text.len) {
        struct span bytes;
        wint_t c = next_character(&text, &bytes);

        if (c == WEOF || is_control(c))
            buf_printf(out, "\\u%04x", c == WEOF ? 0xfffdU : (unsigned)c);
        else if (c == '"' || c == '\\')
            buf_printf(out, "\\%c", (char)c);
        else
            buf_add(out, bytes);
    }
    buf_u8(out, '"');
}

void text_shell(struct buf *out, const char *text)
{
    buf_u8(out, '\'');
    for (; *text; text++)
        buf_add(out, *text == '\'' ? SPAN("'\\''") : (struct span){text, 1});
    buf_u8(out, '\'');
}

bool text_is_plain(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789+,-./:=@_";

    return *word && word[strspn(word, plain)] == '\0';
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
