/* The shipped code signals processes and removes files. Whatever call it gains, none that the
 * simulator has not replaced may reach the real system: each fails, as on a host with no files. */
#include <errno.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sim/sim.h"

/* The kernel's interface, for which musl has no headers. */
enum { LOAD_WORD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06 };
enum { MODE_FILTER = 2, ALLOW = 0x7fff0000, FAIL_WITH = 0x00050000 };

struct instruction {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t operand;
};

bool sim_confine(void)
{
    static const uint32_t allowed[] = {
        SYS_mmap,  SYS_munmap, SYS_mremap,     SYS_mprotect,        SYS_madvise,
        SYS_brk,   SYS_writev, SYS_exit_group, SYS_rt_sigprocmask,  SYS_clone,
        SYS_wait4, SYS_gettid, SYS_exit,       SYS_set_tid_address, SYS_clock_gettime,
#ifdef SYS_fork
        SYS_fork,
#endif
    };
    enum { COUNT = LENGTH(allowed) };
    struct instruction code[COUNT + 3] = {{LOAD_WORD, 0, 0, 0 /* the call's number */}};
    struct {
        unsigned short length;
        struct instruction *code;
    } program = {LENGTH(code), code};

    for (size_t i = 0; i < COUNT; i++)
        code[1 + i] = (struct instruction){JUMP_IF_EQUAL, (uint8_t)(COUNT - i), 0, allowed[i]};
    code[COUNT + 1] = (struct instruction){RETURN, 0, 0, FAIL_WITH | ENOENT};
    code[COUNT + 2] = (struct instruction){RETURN, 0, 0, ALLOW};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, MODE_FILTER, &program) == 0;
}
