/* Why a login failed: the words for the user, and whether to try again. */
#pragma once

#include "placement/config.h"

enum { SSH_FAILED = 255 }; /* ssh's status when it fails; any other is the command's */

/* Each of these fills in WHY. The first says WHAT the agent did, quotes its last WORDS, and gives
 * a hint that starts with ADVICE. */
void failure_of_agent(const struct tree_config *config, const char *host, const char *what,
                      const char *words, const char *advice, struct error *why);
void failure_without_key(const struct tree_config *config, struct error *why);
void failure_of_machine(struct span machine, struct error *why);
void failure_of_build(struct span build, struct error *why);
void failure_to_copy(struct error *why);
/* IS_CERTAIN says that sshd is known to have hung up during the login, and not before it. */
void failure_of_refusal(const char *words, bool is_certain, struct error *why);

/* Whether ssh's last WORDS say that the server hung up; and whether they say that it did so before
 * it had sent its version, as sshd does when it is past MaxStartups. */
bool failure_is_hang_up(const char *words);
bool failure_is_before_greeting(const char *words);
/* How long to wait after that many earlier retries. It is random, so that jobs spread out. */
uint32_t failure_pause_ms(unsigned retries);
