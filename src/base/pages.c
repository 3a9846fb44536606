#include "base/pages.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 64, LARGEST = 8 * PAGE };

static _Alignas(PAGE) char arena[PAGES * PAGE];
/* A bit for each page that is in use. There is no lock, which a fork could leave held. */
static _Atomic uint64_t used;
/* A bit for each page that has ever been given back. Such a page is zeroed when it is handed out
 * again, and not sooner, since zeroing a page that was never touched costs a fault. */
static _Atomic uint64_t dirty;

static uint64_t bits_for(size_t size)
{
    return (UINT64_C(1) << (size + PAGE - 1) / PAGE) - 1;
}

void *pages_map(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool is_heap = !address && size <= LARGEST && protection == (PROT_READ | PROT_WRITE) &&
                   flags == (MAP_PRIVATE | MAP_ANONYMOUS);
    uint64_t seen = used;

    for (size_t page = 0; is_heap && page * PAGE + size <= sizeof arena; page++) {
        uint64_t bits = bits_for(size) << page;

        if (seen & bits || !atomic_compare_exchange_strong(&used, &seen, seen | bits))
            continue;
        if (dirty & bits) /* calloc relies on a fresh mapping's zeros */
            memset(arena + page * PAGE, 0, (size + PAGE - 1) / PAGE * PAGE);
        return arena + page * PAGE;
    }
    return mmap(address, size, protection, flags, fd, offset);
}

int pages_unmap(void *address, size_t size)
{
    size_t page = ((uintptr_t)address - (uintptr_t)arena) / PAGE;

    if (page >= PAGES)
        return (int)syscall(SYS_munmap, address, size);
    dirty |= bits_for(size) << page;
    used &= ~(bits_for(size) << page);
    return 0;
}
