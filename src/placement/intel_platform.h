/* Intel MPI's names for a processor. The library's own launcher describes the processor to it.
 * Under any other it tunes its collectives for Skylake, and its shared memory for Broadwell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each is NULL where the library is left to itself. */
struct intel_platform {
    const char *tuning;    /* for I_MPI_PLATFORM */
    const char *transport; /* for I_MPI_SHM */
};

struct intel_platform intel_platform(void); /* this host's */
/* SIGNATURE is what CPUID's leaf 1 leaves in EAX. A hypervisor may hide AVX-512. */
struct intel_platform intel_platform_of(uint32_t signature, bool has_avx512);
