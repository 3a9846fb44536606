#include "rank/nics.h"

#include "base/file.h"

struct nics {
    struct nic {
        char *name, *device;
        uint32_t numa_id, users;
    } * v;
    size_t count;
};

static const struct kind {
    const char *class, *state_file, *down;
} kinds[] = {
    {"infiniband", "ports/1/state", "1:* 2:* 3:*"}, /* down, initialising, armed */
    {"cxi", "device/port/0/link/state", "down"},
    {"net", "operstate", "down lowerlayerdown notpresent"},
};

static void find(struct nics *nics, const char *root, const struct kind *kind)
{
    char *directory = xformat("%s/sys/class/%s", root, kind->class);
    struct strv names = {0};
    struct buf text = {0};

    file_list(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *link = xformat("%s/%s/device", directory, names.v[i]);
        struct span state =
            file_read_at(&text, "%s/%s/%s", directory, names.v[i], kind->state_file);
        char *device = span_among(state, kind->down) ? NULL : realpath(link, NULL);

        if (device) {
            struct nic *nic = PUSH(nics->v, nics->count);

            *nic = (struct nic){xstrdup(names.v[i]), device, NO_NUMA, 0};
            span_u32(file_read_at(&text, "%s/numa_node", device), NO_NUMA, &nic->numa_id);
        }
        free(link);
    }
    buf_fini(&text);
    strv_fini(&names);
    free(directory);
}

/* Higher is nearer. A device's path in /sys names each PCI bridge on the way to the device, so the
 * longer the common start of two paths, the more bridges they share. */
static size_t nearness(const struct gpu *gpu, const struct nic *nic)
{
    size_t shared = 0;

    for (size_t i = 0; gpu->device && gpu->device[i] && gpu->device[i] == nic->device[i]; i++)
        shared += gpu->device[i] == '/';
    return 2 * shared + (gpu->numa_id == nic->numa_id);
}

void nics_match(struct gpus *gpus, const char *root)
{
    struct nics nics = {0};

    for (size_t i = 0; i < LENGTH(kinds) && !nics.count; i++)
        find(&nics, root, &kinds[i]);
    for (size_t i = 0; nics.count && i < gpus->count; i++) {
        struct gpu *gpu = &gpus->v[i];
        struct nic *best = nics.v;

        for (struct nic *nic = nics.v; nic < nics.v + nics.count; nic++)
            if (nearness(gpu, nic) > nearness(gpu, best) ||
                (nearness(gpu, nic) == nearness(gpu, best) && nic->users < best->users))
                best = nic;
        best->users++;
        gpu->nic = xstrdup(best->name);
    }
    for (size_t i = 0; i < nics.count; i++) {
        free(nics.v[i].name);
        free(nics.v[i].device);
    }
    free(nics.v);
}
