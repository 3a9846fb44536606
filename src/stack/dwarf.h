/* DWARF's little-endian numbers and strings, on top of the checked reader. */
#pragma once

#include "base/reader.h"

uint64_t dwarf_unsigned(struct reader *r, size_t size); /* of SIZE bytes, from 0 to 8 */
int64_t dwarf_signed(struct reader *r, size_t size);    /* of SIZE bytes, from 1 to 8 */
uint64_t dwarf_uleb(struct reader *r);
int64_t dwarf_sleb(struct reader *r);
struct span dwarf_string(struct reader *r); /* up to a zero byte, which is skipped */
