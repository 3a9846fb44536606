/* Saved hosts with GPUs, laid out as the vendors' drivers lay out sys, proc and dev. */
#include "unit/unit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rank/nics.h"
#include "unit/saved_host.h"

/* EXPECTED is the variable, then NAME@NUMA or NAME@NUMA>NIC for each GPU. */
static void check(const char *variables, const char *expected)
{
    struct strv env = {0};
    struct buf text = {0};
    struct gpus gpus;
    uid_t user = geteuid();

    strv_add_words(&env, span_of(variables));
    assert_true(user != 0 || setresuid(65534, 65534, 0) == 0); /* root can open anything */
    gpus_find(&gpus, saved_root, &env);
    assert_int_equal(setresuid(user, user, user), 0);
    nics_match(&gpus, saved_root);
    buf_puts(&text, gpus.variable ? gpus.variable : "none");
    for (const struct gpu *gpu = gpus.v; gpu && gpu < gpus.v + gpus.count; gpu++)
        buf_printf(&text, " %s@%d%s%s", gpu->name, (int)gpu->numa_id, gpu->nic ? ">" : "",
                   gpu->nic ? gpu->nic : "");
    assert_string_equal(buf_string(&text), expected);
    gpus_fini(&gpus);
    strv_fini(&env);
    buf_fini(&text);
}

static void put_device(const char *stem, unsigned minor, mode_t mode)
{
    char *path = xformat("%s/dev/%s%u", saved_root, stem, minor);

    saved_put("", "dev/%s%u", stem, minor);
    assert_int_equal(chmod(path, mode), 0);
    free(path);
}

/* Puts card NUMBER behind a PCI bridge, and returns its directory until the next call. */
static const char *put_card(unsigned number, const char *bridge, const char *vendor,
                            const char *numa)
{
    static char device[100];

    snprintf(device, sizeof device, "sys/devices/%s/0000:%02x:00.0", bridge, number);
    saved_put(vendor, "%s/vendor", device);
    saved_put(numa, "%s/numa_node", device);
    saved_link(device, "sys/bus/pci/devices/0000:%02x:00.0", number);
    return device;
}

static void put_nvidia(unsigned number, unsigned minor, mode_t mode)
{
    char *text =
        xformat("Model: \t\t X\nGPU UUID: \t GPU-%u0ab\nDevice Minor: \t %u", number, minor);

    saved_put(text, "proc/driver/nvidia/gpus/0000:%02x:00.0/information", number);
    put_device("nvidia", minor, mode);
    free(text);
}

static void put_four_nvidia_cards(void)
{
    static const char *const numbers[] = {"0", "1", "2", "3"};

    for (unsigned i = 0; i < 4; i++)
        put_card(i, "pci0", "0x10de", numbers[i]);
}

/* NVIDIA's container runtime leaves the bus as it is, and lists only the container's own GPUs. */
static void a_container_has_only_its_own(void **state)
{
    put_four_nvidia_cards();
    check("", "none");
    put_nvidia(2, 1, 0666);
    check("", "CUDA_VISIBLE_DEVICES 0@2");
}

static void those_that_cannot_be_opened_have_no_number(void **state)
{
    put_four_nvidia_cards();
    for (unsigned i = 0; i < 4; i++)
        put_nvidia(i, 3 - i, i % 2 ? 0666 : 0);
    check("", "CUDA_VISIBLE_DEVICES 0@1 1@3");
    check("CUDA_VISIBLE_DEVICES=1,0,2,1", "CUDA_VISIBLE_DEVICES 1@3 0@1");
    check("CUDA_VISIBLE_DEVICES=GPU-30,MIG-x", "CUDA_VISIBLE_DEVICES GPU-30@3 MIG-x@-1");
}

static void devices_that_exist_beat_another_vendors_list(void **state)
{
    check("ROCR_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES 0@-1");
    put_four_nvidia_cards();
    put_nvidia(0, 0, 0666);
    put_nvidia(1, 1, 0666);
    check("ROCR_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES 0@0 1@1");
}

static void devices_that_cuda_will_make_are_counted(void **state)
{
    char *modprobe = xformat("%s/usr/bin/nvidia-modprobe", saved_root);

    put_four_nvidia_cards();
    put_nvidia(0, 0, 0); /* as the device cgroup closes it */
    saved_put("Device Minor: 1", "proc/driver/nvidia/gpus/0000:01:00.0/information");
    check("", "none");
    saved_put("", "usr/bin/nvidia-modprobe");
    assert_int_equal(chmod(modprobe, 0755), 0);
    check("", "CUDA_VISIBLE_DEVICES 0@1");
    free(modprobe);
}

static void hip_counts_within_rocr(void **state)
{
    static const char *const numa[] = {"3", "1", "0", "2"};

    saved_put("simd_count 0\ndrm_render_minor 0", "sys/class/kfd/kfd/topology/nodes/0/properties");
    for (unsigned i = 0; i < 4; i++) {
        char *text = xformat("simd_count 440\ndrm_render_minor %u\nunique_id %u", 128 + i, 10 + i);

        saved_put(text, "sys/class/kfd/kfd/topology/nodes/%u/properties", i + 1);
        saved_link(put_card(9 - i, "pci0", "0x1002", numa[i]), "sys/class/drm/renderD%u/device",
                   128 + i);
        put_device("dri/renderD", 128 + i, i == 1 ? 0 : 0666);
        free(text);
    }
    check("", "ROCR_VISIBLE_DEVICES 0@3 1@0 2@2");
    check("CUDA_VISIBLE_DEVICES=2,1 ROCR_VISIBLE_DEVICES=2,1", "ROCR_VISIBLE_DEVICES 2@2 1@0");
    check("CUDA_VISIBLE_DEVICES=2,1", "CUDA_VISIBLE_DEVICES 2@2 1@0");
    check("ROCR_VISIBLE_DEVICES=2,1 HIP_VISIBLE_DEVICES=1,0,2", "HIP_VISIBLE_DEVICES 1@0 0@2");
    check("ROCR_VISIBLE_DEVICES=GPU-000000000000000d",
          "ROCR_VISIBLE_DEVICES GPU-000000000000000d@2");
}

static void intel_counts_tiles_unless_told_otherwise(void **state)
{
    for (unsigned i = 0; i < 2; i++) {
        const char *device = put_card(i + 1, "pci0", "0x8086", i ? "1" : "0");

        saved_put("", "%s/drm/renderD%u/dev", device, 128 + i);
        put_device("dri/renderD", 128 + i, 0666);
        for (unsigned tile = 0; tile < 2; tile++)
            saved_put("", "%s/%s%u/id", device, i ? "tile" : "drm/card0/gt/gt", tile);
    }
    put_card(3, "pci0", "0x8086", "0"); /* not a GPU */
    check("", "ZE_AFFINITY_MASK 0@0 1@0 2@1 3@1");
    check("ZE_FLAT_DEVICE_HIERARCHY=FLAT ZE_AFFINITY_MASK=1,2", "ZE_AFFINITY_MASK 1@0 2@1");
    check("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "ZE_AFFINITY_MASK 0@0 1@1");
    check("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ZE_AFFINITY_MASK=1.0", "ZE_AFFINITY_MASK 1.0@1");
}

static void each_gpu_gets_the_nearest_card_that_is_up(void **state)
{
    static const char *const gpus[] = {"pci0/b", "pci0/a", "pci0/a", "pci1"};
    static const char *const nics[] = {"pci0/a", "pci0/a", "pci0/b", "pci1", "pci2"};

    for (unsigned i = 0; i < LENGTH(gpus); i++) {
        put_card(i, gpus[i], "0x10de", i < 3 ? "0" : "1");
        put_nvidia(i, i, 0666);
    }
    for (unsigned i = 0; i < LENGTH(nics); i++) {
        saved_link(put_card(16 + i, nics[i], "0x15b3", i < 3 ? "0" : "1"),
                   "sys/class/infiniband/ib%u/device", i);
        saved_put(i == 3 ? "1: DOWN" : "4: ACTIVE", "sys/class/infiniband/ib%u/ports/1/state", i);
    }
    check("", "CUDA_VISIBLE_DEVICES 0@0>ib2 1@0>ib0 2@0>ib1 3@1>ib4");
}

#define ON_A_SAVED_HOST(test)                                                                      \
    cmocka_unit_test_setup_teardown(test, saved_host_set_up, saved_host_tear_down)

SUITE(gpus)
{
    const struct CMUnitTest tests[] = {
        ON_A_SAVED_HOST(a_container_has_only_its_own),
        ON_A_SAVED_HOST(those_that_cannot_be_opened_have_no_number),
        ON_A_SAVED_HOST(devices_that_exist_beat_another_vendors_list),
        ON_A_SAVED_HOST(devices_that_cuda_will_make_are_counted),
        ON_A_SAVED_HOST(hip_counts_within_rocr),
        ON_A_SAVED_HOST(intel_counts_tiles_unless_told_otherwise),
        ON_A_SAVED_HOST(each_gpu_gets_the_nearest_card_that_is_up),
    };

    return cmocka_run_group_tests_name("gpus", tests, NULL, NULL);
}
