#include "rank/topology.h"

#include <string.h>

#include "base/file.h"

bool cpus_has(const struct cpus *set, uint32_t cpu)
{
    return CPU_ISSET_S(cpu, sizeof *set, set->words);
}

void cpus_add(struct cpus *set, uint32_t cpu)
{
    CPU_SET_S(cpu, sizeof *set, set->words);
}

uint32_t cpus_count(const struct cpus *set)
{
    return (uint32_t)CPU_COUNT_S(sizeof *set, set->words);
}

bool cpus_parse(struct span list, struct cpus *set)
{
    char separator = span_has(list, '+') ? '+' : ',';

    *set = (struct cpus){0};
    if (list.len == 0)
        return false;
    while (list.len) {
        struct span to = span_cut(&list, separator);
        bool single = !span_has(to, '-');
        struct span from = span_cut(&to, '-');
        uint32_t first, last;

        if (!span_u32(from, MAX_CPUS - 1, &first) ||
            !span_u32(single ? from : to, MAX_CPUS - 1, &last) || first > last)
            return false;
        while (first <= last)
            cpus_add(set, first++);
    }
    return true;
}

void cpus_format(const struct cpus *set, struct buf *out)
{
    const char *separator = "";

    for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++) {
        uint32_t first = cpu;

        if (!cpus_has(set, cpu))
            continue;
        while (cpus_has(set, cpu + 1))
            cpu++;
        buf_printf(out, "%s%u", separator, first);
        if (cpu > first)
            buf_printf(out, "-%u", cpu);
        separator = ",";
    }
}

void cpus_allowed(struct cpus *set)
{
    *set = (struct cpus){0};
    if (sched_getaffinity(0, sizeof *set, set->words) < 0)
        cpus_add(set, 0);
}

static int by_place(const void *a, const void *b)
{
    const struct cpu *x = a, *y = b;

    for (enum level level = LEVEL_SOCKET; level > LEVEL_NONE; level--)
        if (x->place[level] != y->place[level])
            return x->place[level] < y->place[level] ? -1 : 1;
    return 0;
}

static void read_numa(struct topology *t, const char *root, struct buf *text)
{
    char *directory = xformat("%s/sys/devices/system/node", root);
    struct strv names = {0};

    file_list(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct span name = span_of(names.v[i]);
        struct cpus members;
        uint32_t node;

        if (!span_skip(&name, "node") || !span_u32(name, MAX_CPUS, &node) ||
            !cpus_parse(file_read_at(text, "%s/%s/cpulist", directory, names.v[i]), &members))
            continue;
        for (struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
            if (cpus_has(&members, cpu->id))
                cpu->numa_id = cpu->place[LEVEL_NUMA] = node;
    }
    strv_fini(&names);
    free(directory);
}

/* Turns the kernel's numbers, which have gaps, into a count from 0 at each level. */
static void renumber(struct topology *t)
{
    uint32_t previous[LEVEL_COUNT] = {0};

    for (size_t i = 0; i < t->count; i++) {
        uint32_t *place = t->cpus[i].place;
        bool fresh = i == 0;

        for (enum level level = LEVEL_SOCKET; level > LEVEL_NONE; level--) {
            fresh |= place[level] != previous[level];
            previous[level] = place[level];
            t->places[level] += fresh;
            place[level] = t->places[level] - 1;
        }
    }
    t->places[LEVEL_NONE] = 1;
}

void topology_read(struct topology *t, const char *root, const struct cpus *allowed)
{
    static const char path[] = "%s/sys/devices/system/cpu/cpu%u/topology/%s";
    struct buf text = {0};

    *t = (struct topology){0};
    for (uint32_t id = 0; id < MAX_CPUS; id++) {
        if (!cpus_has(allowed, id))
            continue;

        struct cpu *cpu = PUSH(t->cpus, t->count);
        cpu->id = cpu->place[LEVEL_HWTHREAD] = cpu->place[LEVEL_CORE] = id;
        span_u32(file_read_at(&text, path, root, id, "physical_package_id"), UINT32_MAX,
                 &cpu->place[LEVEL_SOCKET]);

        /* A core goes by its first thread: core_id repeats across the dies of one socket. */
        struct span siblings = file_read_at(&text, path, root, id, "thread_siblings_list");
        siblings = span_cut(&siblings, ',');
        span_u32(span_cut(&siblings, '-'), MAX_CPUS, &cpu->place[LEVEL_CORE]);
    }
    read_numa(t, root, &text);
    if (t->count)
        qsort(t->cpus, t->count, sizeof *t->cpus, by_place);
    renumber(t);
    buf_fini(&text);
}

void topology_fini(struct topology *t)
{
    free(t->cpus);
    *t = (struct topology){0};
}

static uint32_t quota_of(const char *root, struct span group, bool unified, struct buf *text)
{
    static const char path[] = "%s/sys/fs/cgroup%s%.*s/%s";
    const char *controller = unified ? "" : "/cpu";
    struct span words = file_read_at(text, path, root, controller, SPAN_ARG(group),
                                     unified ? "cpu.max" : "cpu.cfs_quota_us");
    uint32_t quota, period;

    if (!span_u32(span_word(&words), INT32_MAX, &quota))
        return UINT32_MAX;
    if (!unified)
        words = file_read_at(text, path, root, controller, SPAN_ARG(group), "cpu.cfs_period_us");
    if (!span_u32(span_trim(words), INT32_MAX, &period) || period == 0)
        return UINT32_MAX;
    return MAX((quota + period - 1) / period, 1);
}

uint32_t cpu_quota(const char *root)
{
    struct buf groups = {0}, text = {0};
    uint32_t least = UINT32_MAX;

    /* Lines are ID:CONTROLLERS:PATH. A quota on any ancestor binds us too. */
    for (struct span lines = file_read_at(&groups, "%s/proc/self/cgroup", root); lines.len;) {
        struct span group = span_cut(&lines, '\n');

        span_cut(&group, ':');

        struct span controllers = span_cut(&group, ':');
        while (controllers.len == 0 || span_among(controllers, "cpu cpu,* cpuacct,cpu")) {
            const char *slash = memrchr(group.ptr, '/', group.len);
            uint32_t quota = quota_of(root, group, controllers.len == 0, &text);

            least = MIN(least, quota);
            if (!slash || group.len == 1)
                break;
            group.len = (size_t)(slash - group.ptr);
        }
    }
    buf_fini(&groups);
    buf_fini(&text);
    return least;
}
