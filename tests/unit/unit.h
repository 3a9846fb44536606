#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/* cmocka has macros of these names. */
#undef fail
#undef skip

#include "fuzz/fixture.h"

#define assert_holds(text, part) assert_non_null(strstr(text, part))

/* Asserts that CONVERT turns TEXT into EXPECTED. */
static inline void assert_gives(void (*convert)(struct span, struct buf *), const char *text,
                                const char *expected)
{
    struct buf out = {0};

    convert(span_of(text), &out);
    assert_string_equal(buf_string(&out), expected);
    buf_fini(&out);
}

/* For a check that makes a loop, which takes over its process's signals. */
static inline void assert_in_child(bool (*check)(void))
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        alarm(60);
        _exit(!check());
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Starts the function that runs one file's tests, and returns how many failed. main finds it. */
#define SUITE(name)                                                                                \
    static int run_##name(void);                                                                   \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_suite(run_##name);                                                                     \
    }                                                                                              \
    static int run_##name(void)

void add_suite(int (*run)(void));
