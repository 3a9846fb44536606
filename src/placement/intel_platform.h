/* Intel MPI's names for processor models. Intel's launcher tells the library which processor it
 * runs on. Under a launcher that does not, the library tunes its collectives for Skylake and its
 * shared memory for Broadwell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A field is NULL if its variable should be left unset. */
struct intel_platform {
    const char *tuning;    /* for I_MPI_PLATFORM */
    const char *transport; /* for I_MPI_SHM */
};

struct intel_platform intel_platform(void); /* for this host's processor */
/* SIGNATURE is the value of EAX after CPUID leaf 1. HAS_AVX512 is passed separately because a
 * hypervisor may hide AVX-512 on a model that has it. */
struct intel_platform intel_platform_of(uint32_t signature, bool has_avx512);
