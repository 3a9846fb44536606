#include <stdio.h>

#include "unit/unit.h"

enum { SUITES_MAX = 100 };

static int (*suites[SUITES_MAX])(void);
static size_t count;

void add_suite(int (*run)(void))
{
    suites[count++] = run;
}

int main(void)
{
    int failed = 0;

    for (size_t i = 0; i < count; i++)
        failed += suites[i]();
    printf("%d unit tests failed\n", failed);
    return failed != 0;
}
