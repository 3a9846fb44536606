/* Which variables travel from the launcher to the ranks, and which stay where they are. */
#pragma once

#include "base/strv.h"

/* Copies the part of the launcher's environment that holds on every host. */
void environment_for_job(const struct strv *launcher, struct strv *out);

/* In a daemon's environment: the names, between spaces, of variables that the site has set for this
 * host. Ranks get the host's value of these, and not the launcher's. */
#define HOSTS_OWN_VARIABLES "MUSTER_HOSTS_OWN"

/* Makes a rank's environment, as it is before muster adds its own variables: the HOST's variables,
 * with the JOB's laid over them. INHERIT is NULL or "*" to take all of the job's, or else lists the
 * only names to take, between commas. */
void environment_for_ranks(const struct strv *host, const struct strv *job, const char *inherit,
                           struct strv *out);

/* A guess is a variable that muster set because the user had not. It holds only for one world on
 * one host, so neither a muster that a rank starts nor a spawned world may inherit it.
 *
 * Marks the entries of a rank's ENV from FIRST on as guesses. */
void environment_mark_guesses(struct strv *env, size_t first);
/* Adds the entries of ENV that are not marked to OUT. */
void environment_drop_guesses(const struct strv *env, struct strv *out);

/* Sets the variable NAME to a list of short hashes, one for each entry of ENV from FIRST on.
 * Another process can then tell whether one of its own entries, name and value, was among those. */
void environment_add_fingerprints(struct strv *env, size_t first, const char *name);
bool environment_has_fingerprint(const char *fingerprints, const char *entry);

/* NAMES are separated by spaces, and each may end in a `*`. */
bool environment_has_any(const struct strv *env, const char *names);
void environment_encode_matches(const struct strv *env, const char *names, struct buf *out);

/* Whether another launcher set this variable to wire up or number a job of its own. */
bool environment_is_wiring(const char *entry);
