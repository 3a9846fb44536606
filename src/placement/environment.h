/* Which variables travel from the launcher to the ranks, and which stay where they are. */
#pragma once

#include "base/strv.h"

/* Copies the part of the launcher's environment that holds on every host. */
void environment_for_job(const struct strv *launcher, struct strv *out);

/* A rank's environment, before muster's own variables: its host's, with the job's laid over it.
 * INHERIT is NULL or "*" for all, or the only names to take from the job's, between commas. */
void environment_for_ranks(const struct strv *host, const struct strv *job, const char *inherit,
                           struct strv *out);

/* A guess is a variable that muster set for want of the user's. It holds only for one world on one
 * host, so neither a muster that a rank starts nor a spawned world may inherit it.
 *
 * Marks the entries of a rank's ENV from FIRST on as guesses. */
void environment_mark_guesses(struct strv *env, size_t first);
/* Adds the entries of ENV that are not marked to OUT. */
void environment_drop_guesses(const struct strv *env, struct strv *out);

/* NAMES is as span_among takes them. */
bool environment_has_any(const struct strv *env, const char *names);

/* Whether another launcher set this variable to wire up or number a job of its own. */
bool environment_is_wiring(const char *entry);
