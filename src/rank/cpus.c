#include "rank/cpus.h"

#include <ctype.h>
#include <string.h>

#include "placement/keywords.h"

bool cpus_has(const struct cpus *set, uint32_t cpu)
{
    return CPU_ISSET_S(cpu, sizeof *set, set->words);
}

void cpus_add(struct cpus *set, uint32_t cpu)
{
    CPU_SET_S(cpu, sizeof *set, set->words);
}

void cpus_remove_all(struct cpus *set, const struct cpus *other)
{
    struct cpus both;

    CPU_AND_S(sizeof both, both.words, set->words, other->words);
    CPU_XOR_S(sizeof both, set->words, set->words, both.words);
}

uint32_t cpus_count(const struct cpus *set)
{
    uint32_t count = 0;
    uint64_t word;

    /* Counts a word at a time, because musl's CPU_COUNT slowly tests each bit. */
    for (size_t at = 0; at < sizeof *set; at += sizeof word) {
        memcpy(&word, (const char *)set + at, sizeof word);
        count += word ? (uint32_t)__builtin_popcountll(word) : 0;
    }
    return count;
}

static bool parse_mask(struct span digits, struct cpus *set)
{
    if (digits.len == 0 || digits.len > MAX_CPUS / 4)
        return false;
    for (uint32_t bit = 0; bit < 4 * digits.len; bit++) {
        int digit = tolower((unsigned char)digits.ptr[digits.len - 1 - bit / 4]);

        if (!isxdigit(digit))
            return false;
        if ((isdigit(digit) ? digit - '0' : digit - 'a' + 10) >> bit % 4 & 1)
            cpus_add(set, bit);
    }
    return true;
}

bool cpus_parse(struct span list, struct cpus *set)
{
    char separator = span_has(list, '+') ? '+' : ',';

    *set = (struct cpus){0};
    if (span_skip(&list, "0x") || span_skip(&list, "0X"))
        return parse_mask(list, set);
    if (list.len == 0)
        return false;
    while (list.len) {
        struct number_range range;

        if (!number_range_parse(span_cut(&list, separator), '-', MAX_CPUS - 1, &range))
            return false;
        for (uint32_t cpu = range.first; cpu <= range.last; cpu++)
            cpus_add(set, cpu);
    }
    return true;
}

void cpus_format(const struct cpus *set, struct buf *out)
{
    const char *separator = "";

    for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++) {
        uint32_t first = cpu;

        if (!cpus_has(set, cpu))
            continue;
        while (cpus_has(set, cpu + 1))
            cpu++;
        buf_printf(out, "%s%u", separator, first);
        if (cpu > first)
            buf_printf(out, "-%u", cpu);
        separator = ",";
    }
}

void cpus_allowed(struct cpus *set)
{
    *set = (struct cpus){0};
    if (sched_getaffinity(0, sizeof *set, set->words) < 0)
        cpus_add(set, 0);
}
