/* What a parent tells a daemon through the agent: where to call, and as whom. Nothing in it is
 * secret. It travels as words that need no quoting, in a command or in a script for sh:
 *
 *     --as=daemon --build=BUILD --parent=HEX [--remove-self]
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

#include "base/address.h"
#include "base/strv.h"
#include "link/noise.h"

#define SCRIPT_MARK "@muster"
#define CONTACT_SECRET "-" /* as the key path: look in MUSTER_SECRET */

struct contact {
    struct noise_hello hello;
    struct key parent_key;
    struct addresses addresses;
    uint16_t port;
    uint32_t patience_ms;
    char *key_path; /* NULL, or a key file that the hosts may share */
    bool for_step;  /* one srun gives it to every host, so each adds its name to the ticket */
};

void contact_fini(struct contact *s);
void contact_words(const struct contact *s, struct strv *words);
bool contact_parse(struct contact *s, const char *hex);
uint64_t contact_ticket_for(uint64_t ticket, const char *step_host);

struct script {
    const struct strv *wrapper, *words;
    const char *installed; /* where to look first; may be NULL */
    bool look;             /* whether to look at all */
    size_t file_size;
};

void script_write(const struct script *script, struct buf *out);
