/* The script for sh that finds or receives muster on a host, and runs it as a daemon.
 *
 * The script and the daemon answer on stdout, in lines that start with SCRIPT_MARK:
 *
 *     found          a muster is installed, and is about to be run
 *     other BUILD    but it is another build
 *     need MACHINE   send the file
 *     nowhere        no directory would hold and run it
 *     key TICKET HEX the daemon's public key
 *     stdio          the link runs over the agent, from the next byte */
#pragma once

#include "base/strv.h"
#include "boot/agent/contact.h"

#define SCRIPT_MARK "@muster"

struct script {
    const struct strv *wrapper, *words;
    const char *installed; /* where to look first; may be NULL */
    bool look;             /* whether to look at all */
    size_t file_size;
};

void script_write(const struct script *script, struct buf *out);
