#include "daemon/rank_spawn.h"

#include <errno.h>

#include "base/elf.h"

/* A script with no #! line goes to sh, as it would from a shell or through execvp. */
static void spawn_alone(struct starting_rank *r)
{
    struct spawn how = r->how;
    struct strv argv = {0};
    struct elf elf;

    r->pid = process_spawn(&how);
    r->error = errno;
    if (r->pid >= 0 || r->error != ENOEXEC)
        return;
    if (!elf_read(how.path, &elf)) {
        strv_add_all(&argv, (char *[]){"sh", (char *)how.path, NULL});
        strv_add_all(&argv, how.argv + 1);
        how.path = "/bin/sh";
        how.argv = argv.v;
        r->pid = process_spawn(&how);
        r->error = errno;
    }
    elf_fini(&elf);
    strv_fini(&argv);
}

/* A child inherits the memory policy of the thread that starts it. */
static void spawn_with_memory(struct starting_rank *r)
{
    struct thread_memory before;
    bool wanted = r->affinity && r->affinity->memory.policy,
         applied = wanted && memory_apply(&r->affinity->memory, &before);

    r->memory_error = wanted && !applied ? errno : 0;
    spawn_alone(r);
    if (applied)
        memory_restore(&before);
}

void ranks_spawn(struct starting_rank *ranks, size_t count, bool one_by_one)
{
    pid_t pids[SPAWN_BATCH_MAX];
    struct spawn_batch batch;
    bool together = count > 1 && !one_by_one && spawn_batch_open(&batch);

    for (size_t i = 0; together && i < count; i++)
        spawn_batch_add(&batch, &ranks[i].how);
    if (together)
        spawn_batch_close(&batch, pids);
    for (size_t i = 0; i < count; i++) {
        ranks[i].pid = together ? pids[i] : -1;
        if (ranks[i].pid < 0)
            spawn_with_memory(&ranks[i]);
    }
}
