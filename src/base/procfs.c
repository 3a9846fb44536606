#include "base/procfs.h"

#include <limits.h>
#include <stdio.h>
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
        PF_EXITING = 4,
        PF_FORKNOEXEC = 0x40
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
        out->is_fork = fields[FLAGS] & PF_FORKNOEXEC;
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

static uint64_t mask_after(const char *status, const char *label)
{
    const char *line = strstr(status, label);

    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

struct signal_masks process_signals(pid_t pid)
{
    struct buf text = {0};

    file_read_at(&text, "/proc/%d/status", pid);
    const char *status = buf_string(&text);
    struct signal_masks masks = {.blocked = mask_after(status, "\nSigBlk:"),
                                 .ignored = mask_after(status, "\nSigIgn:"),
                                 .caught = mask_after(status, "\nSigCgt:")};
    buf_fini(&text);
    return masks;
}

bool process_catches(pid_t pid, int signal)
{
    return process_signals(pid).caught >> (signal - 1) & 1;
}

bool process_runs_one_of(pid_t pid, const char *names)
{
    char link[32], path[PATH_MAX] = {0};

    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, path, sizeof path - 1) < 0)
        return false;

    struct span name = span_of(file_base_name(path)); /* which " (deleted)" may follow */

    return span_among(span_word(&name), names);
}

void process_name(pid_t pid, struct buf *out)
{
    struct buf text = {0};

    buf_add(out, file_read_at(&text, "/proc/%d/comm", pid));
    buf_fini(&text);
}

void pids_add(struct pids *pids, pid_t pid)
{
    *PUSH(pids->v, pids->count) = pid;
}

bool pids_have(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->v[i] == pid)
            return true;
    return false;
}

void process_children(pid_t pid, struct pids *out)
{
    char *directory = xformat("/proc/%d/task", pid);
    struct strv threads = {0};
    struct buf text = {0};

    file_list(directory, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct span children = file_read_at(&text, "%s/%s/children", directory, threads.v[i]);

        for (uint32_t child; span_u32(span_word(&children), INT32_MAX, &child);)
            pids_add(out, (pid_t)child);
    }
    buf_fini(&text);
    strv_fini(&threads);
    free(directory);
}

uint64_t process_ticks_now(void)
{
    uint64_t per_second = (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * per_second + (uint64_t)now.tv_nsec * per_second / 1000000000;
}

static uint64_t peak_bytes(pid_t pid, struct buf *text)
{
    uint64_t kb = 0;

    for (struct span lines = file_read_at(text, "/proc/%d/status", pid); lines.len;) {
        struct span line = span_cut(&lines, '\n');

        if (span_skip(&line, "VmHWM:"))
            span_number(span_word(&line), UINT64_MAX / 1024, &kb);
    }
    return kb * 1024;
}

struct process_usage process_family_usage(pid_t pid)
{
    struct process_usage usage = {0};
    struct pids family = {0};
    struct process_stat now;
    struct buf text = {0};

    pids_add(&family, pid);
    for (size_t i = 0; i < family.count && i < FAMILY_MAX; i++) {
        process_children(family.v[i], &family);
        if (family.count > 1 && process_stat(family.v[i], &now)) {
            uint64_t peak = peak_bytes(family.v[i], &text);

            usage.cpu_us += now.cpu_us + now.reaped_cpu_us;
            usage.peak_bytes = MAX(usage.peak_bytes, peak);
        }
    }
    buf_fini(&text);
    free(family.v);
    return usage;
}
