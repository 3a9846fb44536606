/* What ranks ask of the launcher: names, which all worlds share; new worlds; and the job's end.
 *
 *     request     body                                        reply
 *     PUBLISH     u8 forget after one lookup; key, value...
 *     LOOKUP      u8 mode; key...                             world's name, rank, key, value...
 *     UNPUBLISH   key...
 *     CATCH_UP
 *     SPAWN       struct apps; keys and values to preput      the new world's name
 *
 * CATCH_UP does nothing. Its reply arrives after every world that the launcher has announced so
 * far.
 */
#pragma once

#include "pmi/pending.h"

/* LOOKUP_WITHDRAW cancels the waiting lookup with the same ticket. It has no keys and gets no
 * reply. */
enum lookup_mode { LOOKUP_NOW, LOOKUP_WAIT, LOOKUP_WITHDRAW };

/* Sends a request to the launcher. RESUME's RESULT is a u8 that is true for success, followed by
 * the reply. */
bool request_send(struct pmi_client *c, enum request_kind kind, struct span body, resume_fn *resume,
                  struct span note, struct error *err);
/* Cancels a waiting lookup. KEY is the key of the event that the lookup was queued under. */
void request_withdraw_lookup(const struct pmi_client *c, struct span key);
void request_take_reply(struct pmi *pmi, const struct msg_reply *reply);

void request_abort(const struct pmi_client *c, uint32_t code, struct span text);
