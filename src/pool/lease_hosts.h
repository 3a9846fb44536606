/* Keeps a lease's hosts informed: of the job, of its worlds, and of whatever a host has missed
 * while it was detached from the tree. This module makes no system call. */
#pragma once

#include "pool/lease_table.h"

struct member *lease_find_member(const struct lease *l, uint32_t host); /* or NULL */
void lease_add_own_hosts(struct lease *l);
/* Makes OTHER's hosts members of L, and announces L's job there, so that the two jobs can connect.
 */
void lease_add_hosts_of(struct lease *l, const struct lease *other);
/* Sends M to the job's hosts in the set OWN, which uses the job's own numbers. If OWN is NULL, M
 * goes to every member. */
void lease_send_to_members(const struct lease *l, struct message m, const struct span *own);
/* Announces the job, with no settings, to the members that are to start none of its ranks. Once the
 * job is ending, that is every member. A host ignores the announcement of a job that it knows. */
void lease_announce_empty_job(const struct lease *l);
void lease_forget(struct lease *l, uint32_t world_or_job);

/* The tree no longer leads to HOSTS: they are lost, or have yet to re-attach. */
void leases_note_unrouted(struct leases *all, struct span hosts);
void leases_take_reattached(struct leases *all, struct span hosts);
