/* FUZZ_TARGET=NAME fuzzer CORPUS [OPTION...]: adds the target's seeds to CORPUS, and fuzzes it.
 * With no argument, it lists the targets. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "fuzz/targets.h"

static const struct target *target;

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const char *name = getenv("FUZZ_TARGET");
    struct buf seed = {0};

    if (*argc < 2) {
        for (size_t i = 0; i < ntargets; i++)
            puts(targets[i].name);
        exit(0);
    }
    for (size_t i = 0; name && i < ntargets; i++)
        if (strcmp(name, targets[i].name) == 0)
            target = &targets[i];
    if (!target)
        abort();
    for (unsigned i = 0; target->seed(i, &seed); i++, buf_clear(&seed)) {
        char *path = xformat("%s/seed-%u", (*argv)[1], i);

        file_replace(path, buf_span(&seed));
        free(path);
    }
    buf_fini(&seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    target->run((struct span){data, size});
    return 0;
}
