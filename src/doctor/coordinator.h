/* --doctor: builds the job's tree, has each host examined, and tests TCP between the hosts. */
#pragma once

#include "launcher/run.h"

struct doctor *doctor_new(struct run *run);
void doctor_free(struct doctor *d);

void doctor_note_unreached(struct doctor *d, uint32_t host, const struct error *why);
void doctor_begin(struct doctor *d); /* once every host is up or unreached */
bool doctor_take(struct doctor *d, enum message type, uint32_t host, struct reader *message);
/* True once it has printed its findings, and failed the run if any is a problem. */
bool doctor_advance(struct doctor *d);
