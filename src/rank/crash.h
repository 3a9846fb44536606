/* What the kernel and the program leave behind when a rank dies: a count of out-of-memory kills, a
 * core file, and PyTorch's error file. These read only /proc, /sys and memory, so they do not
 * block. ROOT is "" but in tests. */
#pragma once

#include <sys/types.h>

#include "blame/death.h"

#define OOM_UNCOUNTED UINT64_MAX /* before Linux 4.13 */

/* How many processes the out-of-memory killer has killed so far. */
struct oom_kills {
    uint64_t on_host;
    uint64_t in_cgroup; /* this process's, which its ranks share */
};

struct oom_kills oom_kills(const char *root);
/* For a rank that SIGKILL has ended. *EXPLAINED has the counts from before it started, which grow
 * by one for each death that is put down to the killer. */
enum oom_verdict oom_judge(const char *root, struct oom_kills *explained);

/* Where the core that PID has dumped went. DIRECTORY is the one that it started in. */
enum core_kind core_locate(const char *root, pid_t pid, int signal, const char *directory,
                           struct buf *out);

/* Adds the traceback, or else the message, from the JSON that torch's @record writes. Any other
 * text is added as it is. */
void error_file_parse(struct span text, struct buf *out);
