#include "rank/memory.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From linux/mempolicy.h, which musl does not carry. */
enum { MPOL_DEFAULT, MPOL_PREFERRED, MPOL_BIND, MPOL_INTERLEAVE, MPOL_LOCAL };

enum { KERNEL_MAX_NODES = 1024 };

bool memory_choose(struct memory_binding *m, const struct binding *b, uint32_t local_rank,
                   const struct topology *t, const struct cpus *cpus, struct error *err)
{
    *m = (struct memory_binding){.policy = b->memory};
    for (size_t i = 0; b->memory == MEMORY_LOCAL && i < t->count; i++)
        if (cpus_has(cpus, t->cpus[i].id))
            cpus_add(&m->nodes, t->cpus[i].numa_id);
    if (!b->memory_nodes.count)
        return true;

    const char *list = b->memory_nodes.v[local_rank % b->memory_nodes.count];
    return (cpus_parse(span_of(list), &m->nodes) && cpus_count(&m->nodes)) ||
           fail(err, "'%s' is not a list of NUMA nodes, such as 0-1", list);
}

void memory_describe(const struct memory_binding *m, struct buf *out)
{
    static const char *const names[] = {"none", "firsttouch", "bind",
                                        "bind", "preferred",  "interleave"};

    buf_printf(out, "%s%s", names[m->policy], cpus_count(&m->nodes) ? ":" : "");
    cpus_format(&m->nodes, out);
}

static bool set_policy(int mode, const struct cpus *nodes)
{
    return syscall(SYS_set_mempolicy, mode, nodes->words, (unsigned long)KERNEL_MAX_NODES + 1) == 0;
}

bool memory_apply(const struct memory_binding *m, struct thread_memory *before)
{
    static const int modes[] = {MPOL_DEFAULT, MPOL_LOCAL,     MPOL_BIND,
                                MPOL_BIND,    MPOL_PREFERRED, MPOL_INTERLEAVE};
    struct cpus nodes = m->nodes;

    *before = (struct thread_memory){0};
    if (m->policy == MEMORY_INTERLEAVE && cpus_count(&nodes) == 0)
        memset(&nodes, 0xff, sizeof nodes); /* the kernel drops the nodes that we may not use */
    return syscall(SYS_get_mempolicy, &before->mode, before->nodes.words,
                   (unsigned long)KERNEL_MAX_NODES + 1, NULL, 0UL) == 0 &&
           set_policy(modes[m->policy], &nodes);
}

void memory_restore(const struct thread_memory *before)
{
    set_policy(before->mode, &before->nodes);
}
