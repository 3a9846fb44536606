#include "base/procfs.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

enum { FAMILY_MAX = 1024 };

static uint64_t ticks_to_us(uint64_t ticks)
{
    return ticks * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool process_stat(pid_t pid, struct process_stat *out)
{
    enum {
        FIRST = 4,
        FLAGS = 9,
        USER = 14,
        SYSTEM = 15,
        REAPED_USER = 16,
        REAPED_SYSTEM = 17,
        THREADS = 20,
        START = 22,
        RESIDENT = 24,
        CODE = 26,
        PF_EXITING = 4
    };
    uint64_t fields[CODE + 1] = {0};
    struct buf text = {0};

    file_read_at(&text, "/proc/%d/stat", pid);

    const char *name_end = strrchr(buf_string(&text), ')');
    if (name_end) {
        struct span rest = span_of(name_end + 1);

        out->state = span_word(&rest).ptr[0];
        for (size_t i = FIRST; i < LENGTH(fields); i++)
            span_number(span_word(&rest), UINT64_MAX, &fields[i]);
        out->exiting = fields[FLAGS] & PF_EXITING;
        out->cpu_us = ticks_to_us(fields[USER] + fields[SYSTEM]);
        out->reaped_cpu_us = ticks_to_us(fields[REAPED_USER] + fields[REAPED_SYSTEM]);
        out->start_ticks = fields[START];
        out->threads = fields[THREADS];
        out->code_address = fields[CODE];
        out->resident_bytes = fields[RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
    }
    buf_fini(&text);
    return name_end;
}

bool process_catches(pid_t pid, int signal)
{
    struct buf text = {0};

    file_read_at(&text, "/proc/%d/status", pid);

    const char *line = strstr(buf_string(&text), "SigCgt:");
    bool catches = line && strtoull(line + strlen("SigCgt:"), NULL, 16) >> (signal - 1) & 1;
    buf_fini(&text);
    return catches;
}

uint64_t process_ticks_now(void)
{
    uint64_t per_second = (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * per_second + (uint64_t)now.tv_nsec * per_second / 1000000000;
}

static uint64_t peak_bytes(uint32_t pid, struct buf *text)
{
    uint64_t kb = 0;

    for (struct span lines = file_read_at(text, "/proc/%u/status", pid); lines.len;) {
        struct span line = span_cut(&lines, '\n');

        if (span_skip(&line, "VmHWM:"))
            span_number(span_word(&line), UINT64_MAX / 1024, &kb);
    }
    return kb * 1024;
}

struct process_usage process_family_usage(pid_t pid)
{
    uint32_t family[FAMILY_MAX] = {(uint32_t)pid};
    struct process_usage usage = {0};
    struct process_stat now;
    struct buf text = {0};

    for (size_t i = 0, count = 1; i < count; i++) {
        struct span children =
            file_read_at(&text, "/proc/%u/task/%u/children", family[i], family[i]);

        while (count < FAMILY_MAX && span_u32(span_word(&children), INT32_MAX, &family[count]))
            count++;
        if (count > 1 && process_stat((pid_t)family[i], &now)) {
            uint64_t peak = peak_bytes(family[i], &text);

            usage.cpu_us += now.cpu_us + now.reaped_cpu_us;
            usage.peak_bytes = MAX(usage.peak_bytes, peak);
        }
    }
    buf_fini(&text);
    return usage;
}
