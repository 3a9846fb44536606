/* A thread's registers, numbered as DWARF numbers them on this processor. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, REGISTER_COUNT = 17 };
#elif defined(__aarch64__)
enum { REGISTER_FP = 29, REGISTER_RETURN = 30, REGISTER_SP = 31, REGISTER_COUNT = 32 };
#endif

#define REGISTER_BIT(number) ((uint64_t)1 << (number))

struct registers {
    uint64_t pc;
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a REGISTER_BIT for each of VALUES that is valid */
};
