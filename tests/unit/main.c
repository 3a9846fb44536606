#include <stdio.h>

#include "unit/unit.h"

int main(void)
{
    int failed = test_base() + test_cli() + test_gpus() + test_job() + test_link() + test_pmi() +
                 test_properties() + test_affinity() + test_sites() + test_tree();

    printf("%d unit tests failed\n", failed);
    return failed != 0;
}
