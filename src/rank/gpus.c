#include "rank/gpus.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"

enum { NVIDIA_MINORS = 255 };

void gpus_fini(struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        free(gpus->v[i].name);
        free(gpus->v[i].uuid);
        free(gpus->v[i].device);
        free(gpus->v[i].nic);
    }
    free(gpus->v);
    gpus->v = NULL;
    gpus->count = 0;
}

/* A container sees all of the host's GPUs in /sys, and a job under Slurm's ConstrainDevices sees
 * them in /dev too. access asks the device cgroup as open does, and open can take seconds on a GPU.
 * faccessat with flags would need faccessat2, which older seccomp profiles refuse. Sets errno. */
static bool can_open(const char *root, const char *stem, struct span minor)
{
    char *path = xformat("%s/dev/%s%.*s", root, stem, SPAN_ARG(minor));
    int error = !minor.len ? ENODEV : access(path, R_OK | W_OK) == 0 ? 0 : errno;

    free(path);
    errno = error;
    return !error;
}

/* After a boot, /dev/nvidiaN may not exist until the first CUDA program has nvidia-modprobe make
 * it. A container that was given only some GPUs has no nvidia-modprobe. */
static bool cuda_makes_device_files(const char *root)
{
    char *path = xformat("%s/usr/bin/nvidia-modprobe", root);
    bool is_installed = access(path, X_OK) == 0;

    free(path);
    return is_installed;
}

/* Returns the word after LABEL, in lines such as "Device Minor: 3". */
static struct span field(struct span lines, const char *label)
{
    while (lines.len && !span_skip(&lines, label))
        span_cut(&lines, '\n');
    return span_word(&lines);
}

/* Adds a GPU under the next number. DEVICE is the GPU's directory in /sys, or NULL, and is freed.
 */
static struct gpu *add_take(struct gpus *gpus, char *device)
{
    struct gpu gpu = {xformat("%zu", gpus->count), .numa_id = NO_NUMA};
    struct buf text = {0};

    if (device && (gpu.device = realpath(device, NULL)))
        span_u32(file_read_at(&text, "%s/numa_node", device), NO_NUMA, &gpu.numa_id);
    *PUSH(gpus->v, gpus->count) = gpu;
    buf_fini(&text);
    free(device);
    return &gpus->v[gpus->count - 1];
}

static void list_under(const char *root, const char *directory, struct strv *names)
{
    char *path = xformat("%s/%s", root, directory);

    file_list(path, names);
    free(path);
}

/* CUDA counts the GPUs that it can open. The driver lists them by PCI address. */
static void find_nvidia(struct gpus *gpus, const char *root, const struct strv *env)
{
    struct strv buses = {0};
    struct buf text = {0};

    list_under(root, "proc/driver/nvidia/gpus", &buses);
    for (size_t i = 0; i < buses.count; i++) {
        struct span lines =
            file_read_at(&text, "%s/proc/driver/nvidia/gpus/%s/information", root, buses.v[i]);

        if (can_open(root, "nvidia", field(lines, "Device Minor:")) ||
            (errno == ENOENT && cuda_makes_device_files(root)))
            add_take(gpus, xformat("%s/sys/bus/pci/devices/%s", root, buses.v[i]))->uuid =
                span_dup(field(lines, "GPU UUID:"));
    }
    gpus->inaccessible = buses.count && !gpus->count;
    /* A sandbox such as gVisor may have the devices and no list. */
    if (!buses.count && can_open(root, "nvidia", SPAN("ctl"))) {
        for (unsigned minor = 0; minor < NVIDIA_MINORS; minor++) {
            buf_clear(&text);
            buf_decimal(&text, minor);
            if (can_open(root, "nvidia", buf_span(&text)))
                add_take(gpus, NULL);
        }
    }
    strv_fini(&buses);
    buf_fini(&text);
}

/* ROCr counts the kernel driver's nodes that it can open, which need not be in PCI order. */
static void find_amd(struct gpus *gpus, const char *root, const struct strv *env)
{
    static const char nodes[] = "sys/class/kfd/kfd/topology/nodes";
    struct strv names = {0};
    struct buf text = {0};

    list_under(root, nodes, &names);
    for (size_t node = 0; node < names.count; node++) {
        struct span lines = file_read_at(&text, "%s/%s/%zu/properties", root, nodes, node);
        struct span minor = field(lines, "drm_render_minor ");
        uint64_t id;

        if (span_is(field(lines, "simd_count "), "0") || !can_open(root, "dri/renderD", minor))
            continue;

        struct gpu *gpu =
            add_take(gpus, xformat("%s/sys/class/drm/renderD%.*s/device", root, SPAN_ARG(minor)));
        if (span_number(field(lines, "unique_id "), UINT64_MAX, &id))
            gpu->uuid = xformat("GPU-%016llx", (unsigned long long)id);
    }
    strv_fini(&names);
    buf_fini(&text);
}

/* Returns how many names in DIRECTORY start with PREFIX, and the last of them in REST. */
static size_t count_named(const char *directory, const char *prefix, struct buf *rest)
{
    struct strv names = {0};
    size_t count = 0;

    file_list(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct span name = span_of(names.v[i]);

        if (span_skip(&name, prefix)) {
            buf_clear(rest);
            buf_add(rest, name);
            count++;
        }
    }
    strv_fini(&names);
    return count;
}

/* The xe driver lists a card's tiles in its own directory, and i915 under drm/cardN/gt. */
static size_t count_tiles(const char *device, const char *drm)
{
    struct buf number = {0};
    size_t tiles = count_named(device, "tile", &number);

    if (!tiles && count_named(drm, "card", &number)) {
        char *directory = xformat("%s/card%s/gt", drm, buf_string(&number));

        tiles = count_named(directory, "gt", &number);
        free(directory);
    }
    buf_fini(&number);
    return MAX(tiles, 1);
}

static void add_intel(struct gpus *gpus, const char *root, const char *bus, bool by_tile)
{
    char *device = xformat("%s/sys/bus/pci/devices/%s", root, bus);
    char *drm = xformat("%s/drm", device);
    struct buf text = {0};

    if (span_is(file_read_at(&text, "%s/vendor", device), "0x8086") &&
        count_named(drm, "renderD", &text) && can_open(root, "dri/renderD", buf_span(&text)))
        for (size_t left = by_tile ? count_tiles(device, drm) : 1; left; left--)
            add_take(gpus, xstrdup(device));
    buf_fini(&text);
    free(drm);
    free(device);
}

/* Level Zero counts tiles, unless its hierarchy is COMPOSITE, and puts an integrated GPU last. */
static void find_intel(struct gpus *gpus, const char *root, const struct strv *env)
{
    static const char integrated[] = "0000:00:02.0";
    const char *hierarchy = env_get(env, "ZE_FLAT_DEVICE_HIERARCHY");
    struct strv buses = {0};

    list_under(root, "sys/bus/pci/devices", &buses);
    for (size_t i = 0; i < buses.count; i++)
        if (strcmp(buses.v[i], integrated) != 0)
            add_intel(gpus, root, buses.v[i], !hierarchy || strcmp(hierarchy, "COMPOSITE") != 0);
    add_intel(gpus, root, integrated, false);
    strv_fini(&buses);
}

static const struct vendor {
    void (*find)(struct gpus *gpus, const char *root, const struct strv *env);
    const char *lists[2]; /* variables that list visible GPUs; the second indexes the first */
    const char *order_variable, *order_value;
    const char *borrowed_list; /* another vendor's, which the runtime reads if LISTS are unset */
} vendors[] = {
    {find_nvidia, {"CUDA_VISIBLE_DEVICES"}, "CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
    {find_amd,
     {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
     .borrowed_list = "CUDA_VISIBLE_DEVICES"},
    {find_intel, {"ZE_AFFINITY_MASK"}, "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"},
};

/* Finds the GPU that NAME stands for: a number, Intel's CARD.TILE, or the start of a UUID. */
static const struct gpu *look_up(const struct gpus *gpus, struct span name, bool *is_number)
{
    struct span rest = name;
    uint32_t index;

    if ((*is_number = span_u32(span_cut(&rest, '.'), UINT32_MAX, &index)))
        return index < gpus->count ? &gpus->v[index] : NULL;
    for (size_t i = 0; i < gpus->count; i++)
        if (gpus->v[i].uuid && strncmp(gpus->v[i].uuid, name.ptr, name.len) == 0)
            return &gpus->v[i];
    return NULL;
}

/* Keeps the GPUs that LIST names, under the names that LIST uses. As in the vendors' runtimes, LIST
 * ends at a number that is no GPU. If no GPU was FOUND on the host, every number is believed. */
static void narrow(struct gpus *gpus, struct span list, bool found)
{
    struct gpus all = *gpus;

    gpus->v = NULL;
    gpus->count = 0;
    while (list.len) {
        struct span name = span_trim(span_cut(&list, ','));
        bool is_number;

        if (name.len == 0 || name.ptr[0] == '-' || span_is(name, "NoDevFiles"))
            break;

        const struct gpu *known = look_up(&all, name, &is_number);
        if (found && is_number && !known)
            break;

        struct gpu *gpu = PUSH(gpus->v, gpus->count);
        *gpu = (struct gpu){span_dup(name), .numa_id = known ? known->numa_id : NO_NUMA};
        xreplace(&gpu->device, known ? known->device : NULL);
    }
    gpus_fini(&all);
}

/* Finds one vendor's GPUs and applies the vendor's visible lists. Sets gpus->variable only if such
 * a list is set. Returns whether the host has any GPU of this vendor. */
static bool find_visible(struct gpus *gpus, const struct vendor *vendor, const char *root,
                         const struct strv *env)
{
    *gpus = (struct gpus){0};
    vendor->find(gpus, root, env);

    bool found = gpus->count;
    for (size_t i = 0; i < LENGTH(vendor->lists) && vendor->lists[i]; i++) {
        const char *list = env_get(env, vendor->lists[i]);

        if (list) {
            narrow(gpus, span_of(list), found);
            gpus->variable = vendor->lists[i];
        }
    }

    const char *borrowed = vendor->borrowed_list ? env_get(env, vendor->borrowed_list) : NULL;
    if (found && borrowed && !gpus->variable) {
        narrow(gpus, span_of(borrowed), found);
        gpus->variable = vendor->borrowed_list;
    }
    return found;
}

void gpus_find(struct gpus *gpus, const char *root, const struct strv *env)
{
    /* Slurm sets every vendor's list, and a site may set a list for GPUs that this host lacks. So
     * a vendor whose devices exist beats one that only has a list. */
    enum { HAS_LIST = 1, HAS_DEVICES = 2, HAS_BOTH = 3 };
    bool inaccessible = false;
    int best = 0;

    *gpus = (struct gpus){0};
    for (size_t i = 0; i < LENGTH(vendors) && best < HAS_BOTH; i++) {
        const struct vendor *vendor = &vendors[i];
        struct gpus these;
        int merit = find_visible(&these, vendor, root, env) ? HAS_DEVICES : 0;

        inaccessible |= these.inaccessible;
        if (these.variable) {
            merit |= HAS_LIST;
        } else {
            these.variable = vendor->lists[0];
            these.order_variable = vendor->order_variable;
            these.order_value = vendor->order_value;
        }
        if (merit > best) {
            gpus_fini(gpus);
            *gpus = these;
            best = merit;
        } else {
            gpus_fini(&these);
        }
    }
    gpus->inaccessible = inaccessible;
}
