/* Reads what the kernel and the program leave behind when a rank dies: a count of out-of-memory
 * kills, a core file, and PyTorch's error file. These functions read only /proc, /sys and memory,
 * so they do not block. ROOT is put before those paths, and is "" except in tests. */
#pragma once

#include <sys/types.h>

#include "blame/death.h"

#define OOM_UNCOUNTED UINT64_MAX /* Linux before 4.13 keeps no count */

/* How many processes the out-of-memory killer has killed so far. */
struct oom_kills {
    uint64_t on_host;
    uint64_t in_cgroup; /* in this process's cgroup, which its ranks share */
};

struct oom_kills oom_kills(const char *root);
/* Judges whether the out-of-memory killer sent the SIGKILL that ended a rank. *EXPLAINED holds the
 * counts from before the rank started. They are raised by one for each death that is attributed to
 * the killer, so that one kill never explains two deaths. */
enum oom_finding oom_judge(const char *root, struct oom_kills *explained);

/* Appends the path of the core file that PID dumped, or for CORE_PIPED the name of the handler that
 * received the core. DIRECTORY is where the process started. */
enum core_kind core_locate(const char *root, pid_t pid, int signal, const char *directory,
                           struct buf *out);

/* Appends the traceback, or else the message, from the JSON that PyTorch's @record writes. If TEXT
 * has neither, appends TEXT unchanged. */
void error_file_parse(struct span text, struct buf *out);
