/* One file, several roles. The name that it is called by picks one, unless --as says otherwise. */
#include <string.h>

#include "base/file.h"
#include "base/relro.h"
#include "base/spawn.h"
#include "daemon/main.h"
#include "roles/launcher.h"
#include "wrapper/main.h"

static const struct role {
    const char *program, *option;
    int (*run)(int argc, char **argv);
    bool starts_processes;
} roles[] = {
    {"muster", "--as=launcher", launcher_main, true},
    {"torchrun", "--as=torchrun", torchrun_main, true},
    {"musterd", "--as=daemon", daemon_main, true},
    {"muster-rank", "--as=rank", wrapper_main, false},
};

int main(int argc, char **argv)
{
    const struct role *role = roles;

    relro_protect();
    if (argc < 1)
        return STATUS_MUSTER;
    for (const struct role *each = roles; each < roles + LENGTH(roles); each++)
        if (strcmp(file_base_name(argv[0]), each->program) == 0)
            role = each;
    for (const struct role *each = roles; argc > 1 && each < roles + LENGTH(roles); each++) {
        if (strcmp(argv[1], each->option) == 0) {
            role = each;
            argv[1] = argv[0];
            argv++;
            argc--;
            break;
        }
    }
    if (role->starts_processes)
        process_init();
    return role->run(argc, argv);
}
