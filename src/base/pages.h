/* Where the C library's allocator gets its small mappings. The Makefile links these two in place of
 * musl's mmap and munmap.
 *
 * The allocator maps a page or a few for each size of block, and unmaps them when they are empty.
 * That took a twentieth of a short job's time, so the first such pages come from a static arena. */
#pragma once

#include <sys/types.h>

void *pages_map(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int pages_unmap(void *address, size_t size);
