#include "boot/agent/script.h"

#include <sodium.h>

#include "base/text.h"
#include "base/version.h"

void contact_fini(struct contact *s)
{
    addresses_fini(&s->addresses);
    free(s->key_path);
}

void contact_words(const struct contact *s, struct strv *words)
{
    struct buf bytes = {0}, word = {0};

    buf_add(&bytes, BYTES_OF(s->hello.job));
    buf_u64(&bytes, s->hello.ticket);
    buf_add(&bytes, BYTES_OF(s->parent_key));
    addresses_encode(&s->addresses, &bytes);
    buf_u16(&bytes, s->port);
    buf_u32(&bytes, s->patience_ms);
    buf_text(&bytes, s->key_path);
    buf_u8(&bytes, s->for_step);
    buf_puts(&word, "--parent=");
    buf_hex(&word, buf_span(&bytes));

    strv_add(words, "--as=daemon");
    strv_add_take(words, xformat("--build=%s", muster_build));
    strv_add(words, buf_string(&word));
    buf_fini(&bytes);
    buf_fini(&word);
}

bool contact_parse(struct contact *s, const char *hex)
{
    struct span text = span_of(hex);
    char *bytes = xcalloc(text.len / 2, 1);
    struct reader r = reader_of((struct span){bytes, text.len / 2});

    reader_require(&r, hex_decode(text, bytes, text.len / 2));
    reader_copy(&r, s->hello.job, sizeof s->hello.job);
    s->hello.ticket = reader_u64(&r);
    reader_copy(&r, &s->parent_key, sizeof s->parent_key);
    addresses_decode(&s->addresses, &r);
    s->port = reader_u16(&r);
    s->patience_ms = reader_u32(&r);
    s->key_path = reader_optional(&r);
    s->for_step = reader_u8(&r);
    free(bytes);
    return reader_done(&r);
}

uint64_t contact_ticket_for(uint64_t ticket, const char *step_host)
{
    struct key hash;
    struct reader r = reader_of(BYTES_OF(hash));

    crypto_hash_sha256(hash.bytes, (const uint8_t *)step_host, span_of(step_host).len);
    return ticket ^ reader_u64(&r);
}

/* The file is opened once, and that descriptor is both checked and run, so nobody can swap it. In
 * the usual case this forks nothing. */
static const char look[] = "try() {\n"
                           "  [ -f \"$1\" ] && [ -r \"$1\" ] && [ -x \"$1\" ] || return\n"
                           "  exec 3<\"$1\"; f=/proc/self/fd/3\n"
                           "  [ -O $f ] || [ \"$(stat -Lc %u $f 2>/dev/null)\" = 0 ] || return\n"
                           "  echo $m found; run $f\n"
                           "}\n";

/* A directory is tried by running a file of the full size from it: that finds out noexec, read-only
 * and full alike. The file is sent only when asked for, since some shells read ahead. */
static const char copy[] = "u=$(umask); umask 077; f=\n"
                           "trap 'rm -f \"$f\"' EXIT; trap 'exit 126' HUP INT PIPE TERM\n"
                           "for d in \"${TMPDIR:-/tmp}\" /var/tmp /dev/shm \"$HOME\"; do\n"
                           "  [ -k \"$d\" ] || [ -O \"$d\" ] || continue\n"
                           "  f=$d/$n.$$\n"
                           "  (set -C; exec >\"$f\"; printf '#!/bin/sh\\nexit\\n'; exec head -c $s "
                           "/dev/zero) 2>/dev/null &&\n"
                           "    chmod 700 \"$f\" && \"$f\" 2>/dev/null && break\n"
                           "  rm -f \"$f\" 2>/dev/null; f=\n"
                           "done\n"
                           "[ \"$f\" ] || { echo $m nowhere; exit 126; }\n"
                           "echo $m need $(uname -m); head -c $s >\"$f\"; umask $u\n"
                           "[ $(wc -c <\"$f\") -eq $s ] && run \"$f\" --remove-self\n"
                           "exit 126\n";

void script_write(const struct script *script, struct buf *out)
{
    char *random = random_hex(8);

    /* The braces make the shell read it all before it runs anything that reads stdin. */
    buf_printf(out, "{ m=" SCRIPT_MARK " s=%zu n=muster.%s\nrun() { exec ", script->file_size,
               random);
    for (size_t i = 0; i < script->wrapper->count; i++) {
        text_shell(out, script->wrapper->v[i]);
        buf_u8(out, ' ');
    }
    buf_puts(out, "\"$1\" ");
    strv_join(script->words, " ", out);
    buf_puts(out, " $2; }\n");
    if (script->look) {
        buf_puts(out, look);
        buf_puts(out, "try ");
        text_shell(out, script->installed ? script->installed : "");
        buf_puts(out, "\ntry \"$(command -v muster)\"\n");
    }
    buf_puts(out, copy);
    buf_puts(out, "}\n");
    free(random);
}
