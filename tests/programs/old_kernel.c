/* old_kernel COMMAND...: runs COMMAND with two behaviours of Linux 3.10. Every system call from
 * sched_setattr (3.14) on fails with ENOSYS. waitid fails with EINVAL when given __WALL, __WCLONE
 * or __WNOTHREAD, as kernel/exit.c had it until 4.7. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* From linux/filter.h and linux/seccomp.h, which musl does not bring. */
enum { LOAD = 0x20, IF_EQUAL = 0x15, IF_AT_LEAST = 0x35, IF_ANY_BIT = 0x45, RETURN = 0x06 };
enum { AT_NUMBER = 0, AT_FOURTH_ARGUMENT = 40, FILTER_MODE = 2 };
enum { ALLOW = 0x7fff0000, FAIL = 0x00050000 };

struct instruction {
    uint16_t code;
    uint8_t skip_if_true, skip_if_false;
    uint32_t operand;
};

static const struct instruction filter[] = {
    {LOAD, 0, 0, AT_NUMBER},
    {IF_EQUAL, 6, 0, SYS_pidfd_open}, /* the cluster's rsh needs it */
    {IF_AT_LEAST, 0, 1, SYS_sched_setattr},
    {RETURN, 0, 0, FAIL | ENOSYS},
    {IF_EQUAL, 0, 3, SYS_waitid},
    {LOAD, 0, 0, AT_FOURTH_ARGUMENT},
    {IF_ANY_BIT, 0, 1, __WALL | __WCLONE | __WNOTHREAD},
    {RETURN, 0, 0, FAIL | EINVAL},
    {RETURN, 0, 0, ALLOW},
};

int main(int argc, char **argv)
{
    struct {
        unsigned short length;
        const struct instruction *filter;
    } program = {sizeof filter / sizeof *filter, filter};

    if (argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, FILTER_MODE, &program) == 0)
        execvp(argv[1], argv + 1);
    perror("old_kernel");
    return 127;
}
