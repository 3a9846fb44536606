/* What PMI-1 and PMI-2 have in common: a request is a list of KEY=VALUE fields, and the requests
 * for the launcher differ only in their spelling. */
#pragma once

#include "pmi/request.h"

struct fields {
    struct field {
        struct span key, value;
    } * v;
    size_t count;
};

void fields_add(struct fields *f, struct span pair);
struct span fields_get(const struct fields *f, const char *key); /* empty if it is missing */

/* VALUE is used by a publish alone. */
bool fields_request_name(struct pmi_client *c, enum request_kind kind, struct span name,
                         struct span value, resume_fn *resume, struct span note, struct error *err);
/* Whether the request succeeded; for a lookup, VALUE is what it found. */
bool fields_name_result(struct span result, struct span *value);

bool fields_request_spawn(struct pmi_client *c, const struct fields *f, resume_fn *resume,
                          struct span note, struct error *err);
/* Applies an MPI_Info key of MPI_Comm_spawn, or PMIx's key for it less the "pmix.". */
void app_set_info(struct app *app, struct span key, struct span value);
