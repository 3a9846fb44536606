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

int test_base(void);
int test_cli(void);
int test_gpus(void);
int test_job(void);
int test_link(void);
int test_pmi(void);
int test_properties(void);
int test_affinity(void);
int test_sites(void);
int test_tree(void);
