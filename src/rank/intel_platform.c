#include "rank/intel_platform.h"

#include <stddef.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

const char *intel_platform_of(uint32_t signature, bool has_avx512)
{
    uint32_t family = signature >> 8 & 0xf,
             model = (signature >> 12 & 0xf0) | (signature >> 4 & 0xf);

    if (family != 6)
        return NULL;
    if (!has_avx512)
        return model == 0xaf ? "srf" : NULL; /* Sierra Forest never has it */
    switch (model) {
    case 0x6a:
    case 0x6c:
        return "icx"; /* Ice Lake */
    case 0x8f:
        return "spr"; /* Sapphire Rapids */
    case 0xcf:
        return "emr"; /* Emerald Rapids */
    case 0xad:
    case 0xae:
        return "gnr"; /* Granite Rapids */
    default:
        return NULL;
    }
}

const char *intel_platform(void)
{
#ifdef __x86_64__
    static uint32_t signature, features; /* each CPUID is a call to the hypervisor */
    uint32_t b, c, d, ignored;

    if (!signature) {
        __cpuid(1, signature, b, c, d);
        __cpuid_count(7, 0, ignored, features, c, d);
    }
    return intel_platform_of(signature, features & bit_AVX512F);
#else
    return NULL;
#endif
}
