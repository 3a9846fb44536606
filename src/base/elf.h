/* What a program needs in order to run. These block. */
#pragma once

#include "base/strv.h"

struct elf {
    char *loader;                   /* NULL for a static program */
    struct strv needed;             /* the libraries that it names itself */
    uint64_t strings, strings_size; /* where the file has its dynamic symbols' names */
};

/* False unless PATH is an ELF file of this machine's word size. OUT is set either way. */
bool elf_read(const char *path, struct elf *out);
void elf_fini(struct elf *elf);
/* Whether the name of one of the file's dynamic symbols starts so. */
bool elf_has_symbol_starting(const char *path, const char *start);

/* Asks the program's loader for all its libraries, as ldd does. FOUND gets names and paths in turn.
 */
void elf_list_libraries(const struct elf *elf, const char *path, char *const *envp,
                        struct strv *found, struct strv *missing);
