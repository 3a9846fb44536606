/* What a parent tells a daemon through the agent: where to call, and as whom. Nothing in it is
 * secret. It travels as words that need no quoting, in a command or in a script for sh:
 *
 *     --as=daemon --build=BUILD --parent=HEX [--remove-self] */
#pragma once

#include "base/address.h"
#include "base/strv.h"
#include "link/noise.h"

#define CONTACT_SECRET "-" /* as the key path: look in MUSTER_SECRET */

enum contact_kind {
    CONTACT_PIPES,   /* the daemon's stdin and stdout may lead to its parent */
    CONTACT_STEP,    /* one srun gives it to every host, so each adds its name to the ticket */
    CONTACT_SILENT,  /* the daemon's stdout is the batch job's, so it prints nothing there */
    CONTACT_CONFIRM, /* start no daemon, but check the hello's claim: boot/agent/confirm.h */
};

struct contact {
    enum contact_kind kind;
    struct noise_hello hello;
    struct key parent_key;
    struct addresses addresses;
    uint16_t port;
    uint32_t patience_ms;
    char *key_path; /* NULL, or a key file that the hosts may share */
};

void contact_fini(struct contact *c);
void contact_words(const struct contact *c, struct strv *words);
bool contact_parse(struct contact *c, const char *hex);
/* The ticket of one host of a Slurm step, given the ticket that the whole step was sent. */
uint64_t contact_ticket_for(uint64_t ticket, const char *step_host);
