#include "base/template.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"

/* TEXT follows a '$'. Returns the value of the name there, or NULL, and sets END to what follows.
 */
static const char *value_at(const char *text, const struct strv *values, const char **end)
{
    bool braced = *text == '{';
    struct span name = {text + braced, 0};

    while (isalnum((unsigned char)name.ptr[name.len]) || name.ptr[name.len] == '_')
        name.len++;
    if (braced && name.ptr[name.len] != '}')
        return NULL;
    *end = name.ptr + name.len + braced;
    for (size_t i = 0; i < values->count; i++)
        if (span_equal(env_name(values->v[i]), name))
            return values->v[i] + name.len + 1;
    return NULL;
}

void template_expand(const char *text, const struct strv *values, struct buf *out)
{
    while (*text) {
        const char *end, *value = *text == '$' ? value_at(text + 1, values, &end) : NULL;

        if (value) {
            buf_puts(out, value);
            text = end;
        } else {
            buf_u8(out, (uint8_t)*text);
            text += text[0] == '$' && text[1] == '$' ? 2 : 1;
        }
    }
}
