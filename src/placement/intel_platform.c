#include "placement/intel_platform.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/alloc.h"

static const struct xeon {
    uint8_t model, last_stepping;
    bool has_avx512;
    struct intel_platform platform;
} xeons[] = {
    {0x55, 4, true, {NULL, "skx_avx2"}},  /* Skylake */
    {0x55, 15, true, {NULL, "clx_avx2"}}, /* Cascade Lake */
    {0x6a, 15, true, {"icx", "icx"}},     /* Ice Lake */
    {0x6c, 15, true, {"icx", "icx"}},     /* Ice Lake D */
    {0x8f, 15, true, {"spr", "spr"}},     /* Sapphire Rapids */
    {0xcf, 15, true, {"emr", "spr"}},     /* Emerald Rapids */
    {0xad, 15, true, {"gnr", "gnr"}},     /* Granite Rapids */
    {0xae, 15, true, {"gnr", "gnr"}},     /* Granite Rapids D */
    {0xaf, 15, false, {"srf", NULL}},     /* Sierra Forest */
};

struct intel_platform intel_platform_of(uint32_t signature, bool has_avx512)
{
    uint32_t family = signature >> 8 & 0xf, stepping = signature & 0xf;
    uint32_t model = (signature >> 12 & 0xf0) | (signature >> 4 & 0xf);

    for (const struct xeon *x = xeons; family == 6 && x < xeons + LENGTH(xeons); x++)
        if (x->model == model && stepping <= x->last_stepping && x->has_avx512 == has_avx512)
            return x->platform;
    return (struct intel_platform){0};
}

struct intel_platform intel_platform(void)
{
#ifdef __x86_64__
    /* Cached, because in a virtual machine each CPUID traps to the hypervisor. */
    static uint32_t signature, features;
    uint32_t b, c, d, ignored;

    if (!signature) {
        __cpuid(1, signature, b, c, d);
        __cpuid_count(7, 0, ignored, features, c, d);
    }
    return intel_platform_of(signature, features & bit_AVX512F);
#else
    return (struct intel_platform){0};
#endif
}
