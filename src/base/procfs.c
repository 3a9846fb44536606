#include "base/procfs.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

bool process_stat(pid_t pid, struct process_stat *out)
{
    enum {
        FIRST = 4,
        FLAGS = 9,
        USER = 14,
        SYSTEM = 15,
        START = 22,
        RESIDENT = 24,
        PF_EXITING = 4
    };
    uint64_t fields[RESIDENT + 1] = {0};
    struct buf text = {0};

    file_read_at(&text, "/proc/%d/stat", pid);

    const char *name_end = strrchr(buf_string(&text), ')');
    if (name_end) {
        struct span rest = span_of(name_end + 1);

        out->state = span_word(&rest).ptr[0];
        for (size_t i = FIRST; i < LENGTH(fields); i++)
            span_number(span_word(&rest), UINT64_MAX, &fields[i]);
        out->exiting = fields[FLAGS] & PF_EXITING;
        out->cpu_us = (fields[USER] + fields[SYSTEM]) * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
        out->start_ticks = fields[START];
        out->resident_bytes = fields[RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
    }
    buf_fini(&text);
    return name_end;
}

uint64_t process_ticks_now(void)
{
    uint64_t per_second = (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * per_second + (uint64_t)now.tv_nsec * per_second / 1000000000;
}
