#include "rank/gpus.h"

#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"

static const struct vendor {
    const char *pci_id;
    const char *variables[2]; /* the first that is set holds the list; else we set the last */
} vendors[] = {
    {"0x10de", {"CUDA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}},
    {"0x1002", {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}},
    {"0x8086", {"ZE_AFFINITY_MASK", "ZE_AFFINITY_MASK"}},
};

void gpus_fini(struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++)
        free(gpus->v[i].name);
    free(gpus->v);
    gpus->v = NULL;
    gpus->count = 0;
}

/* A container sees all of the host's GPUs in /sys, and only its own in /dev. */
static bool is_withheld(const char *root, const char *bus, struct buf *text)
{
    file_read_at(text, "%s/proc/driver/nvidia/gpus/%s/information", root, bus);

    const char *label = strstr(buf_string(text), "Device Minor:");
    if (!label)
        return false;

    struct span rest = span_of(strchr(label, ':') + 1), minor = span_word(&rest);
    char *device = xformat("%s/dev/nvidia%.*s", root, SPAN_ARG(minor));
    bool withheld = access(device, F_OK) < 0;
    free(device);
    return withheld;
}

static void find_on_bus(struct gpus *gpus, const char *root, const struct vendor *vendor)
{
    char *directory = xformat("%s/sys/bus/pci/devices", root);
    struct strv names = {0};
    struct buf text = {0};

    file_list(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *bus = names.v[i];

        /* Display controllers of any kind, and processing accelerators. */
        if (!span_among(file_read_at(&text, "%s/%s/class", directory, bus), "0x03* 0x1200*") ||
            !span_is(file_read_at(&text, "%s/%s/vendor", directory, bus), vendor->pci_id) ||
            is_withheld(root, bus, &text))
            continue;

        struct gpu gpu = {xformat("%zu", gpus->count), NO_NUMA};
        span_u32(file_read_at(&text, "%s/%s/numa_node", directory, bus), NO_NUMA, &gpu.numa_id);
        *PUSH(gpus->v, gpus->count) = gpu;
    }
    buf_fini(&text);
    strv_fini(&names);
    free(directory);
}

static void take_list(struct gpus *gpus, struct span list, const struct gpus *on_bus)
{
    while (list.len) {
        struct span name = span_trim(span_cut(&list, ','));
        uint32_t index;

        if (name.len == 0 || name.ptr[0] == '-' || span_is(name, "NoDevFiles"))
            break;

        bool known = span_u32(name, UINT32_MAX, &index) && index < on_bus->count;
        *PUSH(gpus->v, gpus->count) =
            (struct gpu){span_dup(name), known ? on_bus->v[index].numa_id : NO_NUMA};
    }
}

void gpus_find(struct gpus *gpus, const char *root, const struct strv *env)
{
    const struct vendor *end = vendors + LENGTH(vendors);

    *gpus = (struct gpus){0};
    /* Slurm sets every vendor's list, so one whose vendor is on the bus comes first. */
    for (const struct vendor *vendor = vendors; vendor < end; vendor++) {
        const char *name = vendor->variables[!env_get(env, vendor->variables[0])];
        struct gpus on_bus = {0};

        if (!env_get(env, name))
            continue;
        find_on_bus(&on_bus, root, vendor);

        bool present = on_bus.count;
        if (present || !gpus->variable) {
            gpus_fini(gpus);
            gpus->variable = name;
            take_list(gpus, span_of(env_get(env, name)), &on_bus);
        }
        gpus_fini(&on_bus);
        if (present)
            return;
    }
    for (const struct vendor *vendor = vendors; !gpus->variable && vendor < end; vendor++) {
        find_on_bus(gpus, root, vendor);
        gpus->variable = gpus->count ? vendor->variables[1] : NULL;
        gpus->by_pci_order = gpus->count && vendor == vendors;
    }
}
