/* The script for sh that finds or receives muster on a host, and runs it as a daemon.
 *
 * The script and the daemon answer on stdout, in lines that start with SCRIPT_MARK:
 *
 *     script         the login shell is not of sh's family: send the script to sh
 *     found          a muster is installed, and is about to be run
 *     other BUILD    but it is another build
 *     need MACHINE   send the file
 *     got            it has been read: send an empty line
 *     nowhere        no directory would hold and run it
 *     key TICKET HEX the daemon's public key
 *     stdio          the link runs over the agent, from the next byte */
#pragma once

#include "base/strv.h"
#include "boot/agent/contact.h"

#define SCRIPT_MARK "@muster"

struct script {
    const struct strv *wrapper, *words; /* what goes before and after muster's path */
    const char *installed;              /* where to look first; may be NULL */
    bool careful;                       /* copy without looking, and try each directory in full */
    size_t file_size;
};

/* Writes the script as one line, with no line feed. The line has no single quote, unless the script
 * is careful or one of its words needs quoting. */
void script_write(const struct script *script, struct buf *out);
/* A command that spares a second shell where the login shell can run SCRIPT, which has no single
 * quote. */
char *script_for_login_shell(const char *script);
