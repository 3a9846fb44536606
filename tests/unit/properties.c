/* Each parser gets its seeds, damaged in seeded ways. The sanitizers and the targets' own
 * invariants are the judges. */
#include "unit/unit.h"

#include "fuzz/targets.h"

enum { MUTANTS = 500 };

static void damage(struct buf *input, uint64_t *random)
{
    size_t at = next_random(random) % input->len, from = next_random(random) % input->len;
    size_t length = MIN(input->len - MAX(at, from), 12);
    uint64_t how = next_random(random);

    if (how % 8 == 0)
        input->len = at + 1;
    else if (how % 8 < 3)
        memmove(input->ptr + at, input->ptr + from, length);
    else
        input->ptr[at] = (char)(how % 8 == 3 ? 0xff : how >> 8);
}

static void survives_damage(void **state)
{
    const struct target *target = *state;
    struct buf seed = {0}, input = {0};
    unsigned seeds = 0;

    for (; target->seed(seeds, &seed); seeds++, buf_clear(&seed)) {
        for (uint64_t i = 0, random = seeds; i < MUTANTS; i++, buf_clear(&input)) {
            buf_add(&input, buf_span(&seed));
            for (uint64_t changes = i % 4; changes; changes--)
                damage(&input, &random);
            target->run(buf_span(&input));
        }
    }
    assert_true(seeds > 0);
    buf_fini(&seed);
    buf_fini(&input);
}

SUITE(properties)
{
    struct CMUnitTest *tests = xcalloc(ntargets, sizeof *tests);

    for (size_t i = 0; i < ntargets; i++)
        tests[i] = (struct CMUnitTest){targets[i].name, survives_damage,
                                       .initial_state = (void *)&targets[i]};

    int failed = _cmocka_run_group_tests("properties", tests, ntargets, NULL, NULL);
    free(tests);
    return failed;
}
