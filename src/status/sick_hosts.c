#include "status/sick_hosts.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

enum { HOSTS_SHOWN = 8 }; /* a check that is simply wrong fails on every host */

void sick_hosts_fini(struct sick_hosts *all)
{
    for (size_t i = 0; i < all->count; i++) {
        free(all->v[i].name);
        free(all->v[i].message);
        free(all->v[i].last_lines);
    }
    free(all->v);
}

void sick_hosts_add(struct sick_hosts *all, const char *host, const struct error *why,
                    struct span last_lines, struct buf *shown)
{
    *PUSH(all->v, all->count) = (struct sick_host){
        .name = xstrdup(host), .message = xstrdup(why->cause), .last_lines = span_dup(last_lines)};
    while (last_lines.len && all->count <= HOSTS_SHOWN) {
        buf_puts(shown, "    ");
        text_printable(shown, span_cut(&last_lines, '\n'));
        buf_u8(shown, '\n');
    }
    log_line(shown, "set aside a host: ", why->cause);
}

void sick_hosts_text(const struct sick_hosts *all, struct buf *out)
{
    for (size_t i = 0; i < MIN(all->count, HOSTS_SHOWN); i++) {
        buf_puts(out, "set aside: ");
        text_printable(out, span_of(all->v[i].message));
        buf_u8(out, '\n');
    }
    if (all->count > HOSTS_SHOWN)
        buf_printf(out, "set aside: %zu more hosts\n", all->count - HOSTS_SHOWN);
}

void sick_hosts_json(const struct sick_hosts *all, struct buf *out)
{
    json_open(out, "set_aside", '[');
    for (size_t i = 0; all && i < all->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "host", all->v[i].name);
        json_string(out, "message", all->v[i].message);
        json_string(out, "last_words", all->v[i].last_lines);
        json_close(out, '}');
    }
    json_close(out, ']');
}
