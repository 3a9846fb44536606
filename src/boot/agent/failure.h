/* Why a login failed: the words for the user, and whether to try again. */
#pragma once

#include "placement/config.h"

enum { SSH_FAILED = 255 }; /* its exit status, where any other is the command's */

/* WHAT the agent did, its own last WORDS, and a hint that starts with ADVICE. */
void failure_of_agent(const struct tree_config *config, const char *host, const char *what,
                      const char *words, const char *advice, struct error *why);
void failure_without_key(const struct tree_config *config, struct error *why);
void failure_of_machine(struct span machine, struct error *why);
void failure_of_build(struct span build, struct error *why);
void failure_to_copy(struct error *why);

/* Whether ssh's last WORDS say that the server hung up before it had identified itself, as sshd
 * does past MaxStartups. */
bool failure_is_busy_sshd(const char *words);
/* How long to wait after that many earlier refusals. Random, so that jobs spread out. */
uint32_t failure_pause_ms(unsigned refusals);
