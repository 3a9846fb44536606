#include "boot/agent/script.h"

#include "base/text.h"
#include "link/key.h"

/* The file is opened once, and that descriptor is both checked and run, so nobody can swap it. In
 * the usual case this forks nothing. */
static const char define_try[] =
    "try() { [ -f \"$1\" ] && [ -r \"$1\" ] && [ -x \"$1\" ] || return; "
    "exec 3<\"$1\"; f=/proc/self/fd/3; "
    "[ -O $f ] || [ \"$(stat -Lc %u $f 2>/dev/null)\" = 0 ] || return; "
    "echo $m found; run $f; }; ";
static const char try_path[] = "; command -v muster >/dev/null && try \"$(command -v muster)\"; ";

/* Together these two look for a directory that will hold muster. Between them goes a test of the
 * new, empty file $f: either quick_test or careful_test. */
static const char before_test[] =
    "umask 077; f=; trap \"rm -f \\\"\\$f\\\"\" EXIT; trap \"exit 126\" HUP INT PIPE TERM; set -C; "
    "for d in \"${TMPDIR:-/tmp}\" /var/tmp /dev/shm \"$HOME\"; do "
    "[ -k \"$d\" ] || [ -O \"$d\" ] && true 2>/dev/null >\"$d/$n.$$\" || continue; "
    "f=$d/$n.$$; chmod 700 \"$f\" && ";
/* The file is sent only when asked for, since some shells read ahead. */
static const char after_test[] =
    " && break; rm -f \"$f\"; f=; done; set +C; [ \"$f\" ] || { echo $m nowhere; exit 126; }; "
    "read a 2>/dev/null </proc/sys/kernel/arch || a=$(uname -m); "
    "echo $m need $a; head -c $s >\"$f\" && ";

/* The quick test and check fork nothing. The parent answers "got" only if it is alive and has sent
 * the whole file. */
static const char quick_test[] = "[ -x \"$f\" ]";
static const char quick_check[] = "echo $m got && read a";

/* The careful test runs a file of muster's size, and so detects both a full disk and noexec. */
static const char careful_test[] = "(printf '#!/bin/sh\\nexit\\n'; exec head -c $s /dev/zero) "
                                   "2>/dev/null >>\"$f\" && \"$f\" 2>/dev/null";
static const char careful_check[] = "[ $(wc -c <\"$f\") -eq $s ]";

static void add_word(struct buf *out, const char *word)
{
    if (text_is_plain(word))
        buf_puts(out, word);
    else
        text_shell(out, word);
}

void script_write(const struct script *script, struct buf *out)
{
    char *random = random_hex(8);

    buf_printf(out, "m=" SCRIPT_MARK " s=%zu n=muster.%s; run() { exec ", script->file_size,
               random);
    for (size_t i = 0; i < script->wrapper->count; i++) {
        add_word(out, script->wrapper->v[i]);
        buf_u8(out, ' ');
    }
    buf_puts(out, "\"$1\" ");
    strv_join(script->words, " ", out);
    buf_puts(out, " ${2-}; }; ");
    if (!script->careful) {
        buf_puts(out, define_try);
        buf_puts(out, "try ");
        add_word(out, script->installed ? script->installed : "/");
        buf_puts(out, try_path);
    }
    buf_puts(out, before_test);
    buf_puts(out, script->careful ? careful_test : quick_test);
    buf_puts(out, after_test);
    buf_puts(out, script->careful ? careful_check : quick_check);
    buf_puts(out, " && run \"$f\" --remove-self; exit 126");
    free(random);
}

/* Only shells of sh's family have `readonly`. The others, such as tcsh and fish, read this line
 * too, and go on to its end. */
char *script_for_login_shell(const char *script)
{
    return xformat("readonly _m && eval '%s'; echo " SCRIPT_MARK " script; sh", script);
}
