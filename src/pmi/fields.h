/* The code that PMI-1 and PMI-2 share. In both, a request is a list of KEY=VALUE fields, and the
 * requests that go on to the launcher differ only in their spelling. */
#pragma once

#include "pmi/request.h"

struct field {
    struct span key, value;
};

/* A zeroed struct is empty. It must not be moved. */
struct fields {
    struct field *v;
    size_t count;
    struct field few[8]; /* holds all but a spawn's, so that a request needs no allocation */
};

void fields_fini(struct fields *f); /* leaves F empty and usable */
void fields_add(struct fields *f, struct span pair);
struct span fields_get(const struct fields *f, const char *key); /* empty if it is missing */

/* Asks the launcher to publish, look up or unpublish NAME. Only a publish uses VALUE. */
bool fields_request_name(struct pmi_client *c, enum request_kind kind, struct span name,
                         struct span value, resume_fn *resume, struct span note, struct error *err);
/* Returns whether such a request succeeded. For a lookup, sets VALUE to what was found. */
bool fields_name_result(struct span result, struct span *value);

bool fields_request_spawn(struct pmi_client *c, const struct fields *f, resume_fn *resume,
                          struct span note, struct error *err);
/* Applies one MPI_Info key of MPI_Comm_spawn to APP. PMIx's keys are accepted too, without their
 * "pmix." prefix. */
void app_set_info(struct app *app, struct span key, struct span value);
