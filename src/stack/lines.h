/* The source file and line of an address, from the .debug_line that -g leaves in a file. */
#pragma once

#include "stack/image.h"

/* Which compilation unit covers which addresses. All zeros is an index that has yet to be built. */
struct line_index {
    struct line_range {
        uint64_t start, end;
        uint64_t unit; /* its offset in the section */
    } * ranges;
    size_t count;
    bool is_built;
};

void line_index_fini(struct line_index *index);
/* Adds "solver.c:41", without the directory; or nothing. It blocks, and the first call for an image
 * reads the whole section. */
void lines_find(const struct image *image, struct line_index *index, uint64_t address,
                struct buf *out);
