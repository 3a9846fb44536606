#include "rank/topology.h"

#include <string.h>

#include "base/file.h"

#define CPU_PATH "%s/sys/devices/system/cpu/cpu%u/"
#define NOT_READ UINT32_MAX

enum { CACHES_MAX = 8 }; /* the most caches that are read for one CPU */

/* Groups the CPUs at LEVEL. Each CPU's FILE in sysfs lists the members of its group, and the lowest
 * member's number becomes the group's place. The file is read once for each group. Returns false if
 * some CPU has no valid list. */
static bool read_groups(struct topology *t, const char *root, enum level level, const char *file,
                        struct buf *text)
{
    struct cpu *end = t->cpus + t->count;
    bool complete = true;

    for (struct cpu *cpu = t->cpus; cpu < end; cpu++) {
        struct cpus members;
        uint32_t lowest = 0;

        if (cpu->place[level] != NOT_READ)
            continue;
        if (!cpus_parse(file_read_at(text, CPU_PATH "%s", root, cpu->id, file), &members) ||
            !cpus_has(&members, cpu->id)) {
            complete = false;
            continue;
        }
        while (!cpus_has(&members, lowest))
            lowest++;
        for (struct cpu *other = cpu; other < end; other++)
            if (cpus_has(&members, other->id))
                other->place[level] = lowest;
    }
    return complete;
}

static void read_caches(struct topology *t, const char *root, struct buf *text)
{
    uint32_t id = t->cpus[0].id, depth;

    t->missing[LEVEL_L1] = t->missing[LEVEL_L2] = t->missing[LEVEL_L3] = true;
    for (unsigned i = 0; i < CACHES_MAX; i++) {
        if (!span_u32(file_read_at(text, CPU_PATH "cache/index%u/level", root, id, i), 9, &depth))
            break;
        if (depth < 1 || depth > 3 ||
            span_is(file_read_at(text, CPU_PATH "cache/index%u/type", root, id, i), "Instruction"))
            continue;

        enum level level = LEVEL_L1 + depth - 1;
        char *file = xformat("cache/index%u/shared_cpu_list", i);
        t->missing[level] = !read_groups(t, root, level, file, text);
        free(file);
    }
    for (struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
        for (enum level level = LEVEL_L1; level <= LEVEL_L3; level++)
            if (t->missing[level])
                cpu->place[level] = cpu->place[level == LEVEL_L3 ? LEVEL_SOCKET : LEVEL_CORE];
}

static void read_sockets(struct topology *t, const char *root, struct buf *text)
{
    read_groups(t, root, LEVEL_SOCKET, "topology/core_siblings_list", text);
    for (struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
        if (cpu->place[LEVEL_SOCKET] == NOT_READ)
            cpu->place[LEVEL_SOCKET] = 0;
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
                cpu->numa_id = node;
    }
    for (struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
        cpu->place[LEVEL_NUMA] = cpu->numa_id;
    strv_fini(&names);
    free(directory);
}

/* Orders the levels from the widest down, and ends with LEVEL_NONE. No order holds on every host: a
 * NUMA node contains several L3 caches on AMD's chiplets, but is only a part of one L3 cache with
 * Intel's sub-NUMA clustering. */
static void order_levels(const struct topology *t, enum level order[LEVEL_COUNT])
{
    uint32_t places[LEVEL_COUNT];
    size_t count = 0;

    for (enum level level = LEVEL_SOCKET; level > LEVEL_NONE; level--) {
        struct cpus seen = {0};
        size_t at = count++;

        for (size_t i = 0; i < t->count; i++)
            cpus_add(&seen, t->cpus[i].place[level]);
        places[level] = cpus_count(&seen);
        for (; at && places[order[at - 1]] > places[level]; at--)
            order[at] = order[at - 1];
        order[at] = level;
    }
    order[count] = LEVEL_NONE;
}

static int by_place(const void *a, const void *b, void *order)
{
    const struct cpu *x = a, *y = b;

    for (const enum level *level = order; *level; level++)
        if (x->place[*level] != y->place[*level])
            return x->place[*level] < y->place[*level] ? -1 : 1;
    return 0;
}

/* Sorts the CPUs, and numbers the places of each level from 0, with no gaps. */
static void renumber(struct topology *t)
{
    uint32_t previous[LEVEL_COUNT] = {0};
    enum level order[LEVEL_COUNT];

    order_levels(t, order);
    if (t->count)
        qsort_r(t->cpus, t->count, sizeof *t->cpus, by_place, order);
    for (size_t i = 0; i < t->count; i++) {
        uint32_t *place = t->cpus[i].place;
        bool fresh = i == 0;

        for (const enum level *level = order; *level; level++) {
            fresh |= place[*level] != previous[*level];
            previous[*level] = place[*level];
            t->places[*level] += fresh;
            place[*level] = t->places[*level] - 1;
        }
    }
    t->places[LEVEL_NONE] = 1;
}

static void read_cores(struct topology *t, const char *root, const struct cpus *allowed,
                       struct buf *text)
{
    *t = (struct topology){0};
    for (uint32_t id = 0, count = cpus_count(allowed); t->count < count; id++) {
        if (!cpus_has(allowed, id))
            continue;

        struct cpu *cpu = PUSH(t->cpus, t->count);
        cpu->id = cpu->place[LEVEL_HWTHREAD] = id;
        for (enum level level = LEVEL_CORE; level < LEVEL_COUNT; level++)
            cpu->place[level] = NOT_READ;
    }
    /* The core_id file cannot identify a core, since it repeats across the dies of one socket. */
    if (!span_is(file_read_at(text, "%s/sys/devices/system/cpu/smt/active", root), "0"))
        read_groups(t, root, LEVEL_CORE, "topology/thread_siblings_list", text);
    for (size_t i = 0; i < t->count; i++)
        if (t->cpus[i].place[LEVEL_CORE] == NOT_READ)
            t->cpus[i].place[LEVEL_CORE] = t->cpus[i].id;
}

void topology_read_cores(struct topology *t, const char *root, const struct cpus *allowed)
{
    struct buf text = {0};

    read_cores(t, root, allowed, &text);
    for (size_t i = 0; i < t->count; i++)
        for (enum level level = LEVEL_CORE + 1; level < LEVEL_COUNT; level++)
            t->cpus[i].place[level] = 0;
    renumber(t);
    buf_fini(&text);
}

void topology_read(struct topology *t, const char *root, const struct cpus *allowed)
{
    struct buf text = {0};

    read_cores(t, root, allowed, &text);
    if (t->count) {
        read_sockets(t, root, &text);
        read_caches(t, root, &text);
        read_numa(t, root, &text);
    }
    renumber(t);
    buf_fini(&text);
}

void topology_restrict(struct topology *t, const struct topology *from, const struct cpus *keep)
{
    *t = (struct topology){0};
    memcpy(t->missing, from->missing, sizeof t->missing);
    for (size_t i = 0; i < from->count; i++)
        if (cpus_has(keep, from->cpus[i].id))
            *PUSH(t->cpus, t->count) = from->cpus[i];
    renumber(t);
}

void topology_allowed(const char *root, struct cpus *set)
{
    struct buf text = {0};
    bool saved = false;

    if (*root) {
        struct span lines = file_read_at(&text, "%s/proc/self/status", root);

        while (lines.len && !span_skip(&lines, "Cpus_allowed_list:"))
            span_cut(&lines, '\n');
        saved = cpus_parse(span_word(&lines), set) ||
                cpus_parse(file_read_at(&text, "%s/sys/devices/system/cpu/online", root), set);
    }
    if (!saved || cpus_count(set) == 0)
        cpus_allowed(set);
    buf_fini(&text);
}

void topology_locality(const struct topology *t, const struct cpus *cpus, struct buf *out)
{
    static const struct {
        const char *tag;
        enum level level;
    } fields[] = {{"SK", LEVEL_SOCKET}, {":L3", LEVEL_L3},   {":L2", LEVEL_L2},
                  {":L1", LEVEL_L1},    {":CR", LEVEL_CORE}, {":HT", LEVEL_HWTHREAD},
                  {":NM", LEVEL_NUMA}};

    for (size_t i = 0; i < LENGTH(fields); i++) {
        struct cpus places = {0};

        if (t->missing[fields[i].level])
            continue;
        for (const struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
            if (cpus_has(cpus, cpu->id))
                cpus_add(&places, cpu->place[fields[i].level]);
        buf_puts(out, fields[i].tag);
        cpus_format(&places, out);
    }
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

    /* Lines are ID:CONTROLLERS:PATH. The quota of every ancestor cgroup applies too. */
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
