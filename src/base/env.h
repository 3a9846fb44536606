/* Treats a list of NAME=VALUE strings as an environment. */
#pragma once

#include "base/strv.h"

struct span env_name(const char *entry);
const char *env_get(const struct strv *env, const char *name); /* NULL if unset */
void env_put(struct strv *env, const char *entry);
void env_put_take(struct strv *env, char *entry);
void env_put_all(struct strv *env, const struct strv *entries);
void env_set(struct strv *env, const char *name, const char *value);
/* Sets NAME unless it is already set. */
void env_default(struct strv *env, const char *name, const char *value);
void env_unset(struct strv *env, const char *name);
