/* --check and --check-pairs: finds out which of a fleet's hosts are sick. This module makes no
 * system call.
 *
 * All hosts that are due run --check at once. Those that pass are paired up for --check-pairs. A
 * pair that fails does not show which of its hosts is sick, so each is then paired with a host that
 * has passed, and is sick if it fails again. */
#pragma once

#include "hosts/trial.h"

enum health {
    HEALTH_UNKNOWN, /* due to be checked, once the host is up */
    HEALTH_TESTING,
    HEALTH_GOOD,
    HEALTH_SICK, /* until its daemon is lost */
};

struct checks_ops {
    /* HOST has failed a check. WHY is a sentence, and WORDS are the command's last lines. */
    void (*sick)(void *ctx, uint32_t host, const struct error *why, struct span words);
};

/* NULL if the options ask for no check. Every function takes that, and finds every host good. */
struct checks *checks_new(struct fleet *fleet, const struct checks_ops *ops, void *ctx);
void checks_free(struct checks *c);

/* Checks the hosts that are up and due. Call before each wait for as long as it returns true, which
 * means that checks are under way. */
bool checks_advance(struct checks *c);
/* Show it every message first. True if the message was a check's, and is for nobody else. */
bool checks_take(struct checks *c, const struct message *m);
void checks_doubt(struct checks *c, uint32_t host); /* a good host becomes due again */
enum health checks_health(const struct checks *c, uint32_t host);
size_t checks_count(const struct checks *c, enum health health); /* TESTING or SICK */
