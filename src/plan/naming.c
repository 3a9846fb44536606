#include "plan/naming.h"

#include "link/key.h"

void naming_init(struct naming *n)
{
    random_fill(n, sizeof *n);
    n->made = 0;
}

/* Open MPI 5 makes its job id from 15 bits of the number after the @, and a hash of the text before
 * it. */
void naming_apply(struct naming *n, struct world *w)
{
    struct buf text = {0};

    if (!world_is_helpers(w))
        w->index = n->made++;
    buf_puts(&text, "muster-");
    buf_hex(&text, BYTES_OF(n->secret));
    if (w->index >= MAX_WORLDS)
        buf_printf(&text, "-%u", w->index / MAX_WORLDS);
    buf_u8(&text, '@');
    buf_decimal(&text, w->index % MAX_WORLDS + 1);
    w->name = span_dup(buf_span(&text));

    buf_clear(&text);
    buf_hex(&text, BYTES_OF(n->fabric[0]));
    buf_u8(&text, '-');
    buf_hex(&text, BYTES_OF(n->fabric[1]));
    w->fabric = span_dup(buf_span(&text));
    buf_fini(&text);
}
