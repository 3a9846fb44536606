#include "boot/agent/script.h"

#include "base/text.h"
#include "link/key.h"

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
