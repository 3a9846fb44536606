/* Gets daemons on hosts, as children of the launcher's node: by a fork, an agent or a call. */
#pragma once

#include "boot/standing/client.h"
#include "overlay/overlay.h"
#include "plan/plan.h"

/* All zeros, but for the first three, is ready for use. */
struct daemon_starter {
    struct overlay *overlay; /* it hears of each arrival and failure */
    const struct plan *plan;
    const struct credentials *credentials; /* for --connect */

    struct interfaces interfaces;
    struct connections *connections;
    struct list guards; /* those of this host that have yet to exit */
};

void daemon_starter_fini(struct daemon_starter *s);

/* Whether some daemon will start others. */
bool daemons_form_levels(const struct daemon_starter *s);
const struct interfaces *daemon_starter_interfaces(struct daemon_starter *s);

void start_all_daemons(struct daemon_starter *s);
void start_one_daemon(struct daemon_starter *s, uint32_t host); /* with no host below it */
void start_local_daemon(struct daemon_starter *s, uint32_t host);

void daemon_starter_cancel(struct daemon_starter *s);
void daemon_starter_forget_guards(struct daemon_starter *s); /* stops waiting for them */
