#include "base/relro.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first object is the program itself. Its last page may hold variables too, and is left out. */
static int protect(struct dl_phdr_info *program, size_t size, void *ctx)
{
    uintptr_t page = ~((uintptr_t)getpagesize() - 1);

    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &program->dlpi_phdr[i];
        uintptr_t start = program->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;

        if (segment->p_type == PT_GNU_RELRO)
            mprotect((void *)(start & page), (end & page) - (start & page), PROT_READ);
    }
    return 1;
}

void relro_protect(void)
{
    dl_iterate_phdr(protect, NULL);
}
