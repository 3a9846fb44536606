/* Text with $NAME and ${NAME} in it, as Python's string.Template has them. */
#pragma once

#include "base/strv.h"

/* VALUES holds NAME=VALUE entries. $$ becomes $, and a name that is not among them stays. */
void template_expand(const char *text, const struct strv *values, struct buf *out);
