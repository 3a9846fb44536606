/* Holds the requests that cannot be answered yet. Each is queued under the event that it waits for,
 * such as the release of a fence. */
#pragma once

#include "pmi/store.h"

enum event_kind { EVENT_FENCE, EVENT_RECORD, EVENT_REPLY, EVENT_HOST_VALUE };

struct pmi_event {
    enum event_kind kind;
    uint32_t world; /* 0 if KEY alone identifies the event */
    struct span key;
};

/* Answers a request whose event has happened. NOTE is a copy of the bytes given to pending_add.
 * What RESULT holds depends on the kind of event. */
typedef void resume_fn(struct pmi_client *c, struct span note, struct span result);

/* Queues a request until EVENT. Fails only if the rank has too many requests open. */
bool pending_add(struct pmi_client *c, struct pmi_event event, resume_fn *resume, struct span note,
                 struct error *err);
/* Gives the request that was just added a time limit, unless SECONDS is 0. EXPIRED is then called
 * in place of RESUME, with the event's key as its RESULT. */
void pending_limit(struct pmi_client *c, uint32_t seconds, resume_fn *expired);
void pending_expire(struct pmi *pmi);
bool pending_exists(const struct pmi *pmi, struct pmi_event event);
void pending_resume(struct pmi *pmi, struct pmi_event event, struct span result);
/* Resumes, with an empty RESULT, every request that waits on a world that has been removed. */
void pending_resume_world(struct pmi *pmi, uint32_t world);
/* Calls VISIT for each awaited event of this KIND. VISIT must not resume any request. */
void pending_visit(struct pmi *pmi, enum event_kind kind,
                   void (*visit)(struct pmi *pmi, struct pmi_event event));
void pending_cancel(struct pmi_client *c);
