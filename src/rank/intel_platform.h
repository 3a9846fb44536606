/* Intel MPI's name for a processor, by which it chooses its collectives' tuning. Its own launcher
 * describes the processor to it. Under any other it takes every newer Xeon for a Skylake. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The value for I_MPI_PLATFORM on this host, or NULL if the library needs none. */
const char *intel_platform(void);
/* SIGNATURE is what CPUID's leaf 1 leaves in EAX. A hypervisor may hide AVX-512. */
const char *intel_platform_of(uint32_t signature, bool has_avx512);
