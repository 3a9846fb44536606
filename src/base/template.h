/* Expands $NAME and ${NAME} in text, with the syntax of Python's string.Template. */
#pragma once

#include "base/strv.h"

/* VALUES holds NAME=VALUE entries. $$ becomes $, and a reference to a name that is not in VALUES is
 * left as it is. */
void template_expand(const char *text, const struct strv *values, struct buf *out);
