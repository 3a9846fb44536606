#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* cmocka has macros of these names. */
#undef fail
#undef skip

#include "fuzz/fixture.h"

#define assert_holds(text, part) assert_non_null(strstr(text, part))

/* Starts the function that runs one file's tests, and returns how many failed. main finds it. */
#define SUITE(name)                                                                                \
    static int run_##name(void);                                                                   \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_suite(run_##name);                                                                     \
    }                                                                                              \
    static int run_##name(void)

void add_suite(int (*run)(void));
