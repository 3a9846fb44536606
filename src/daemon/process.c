#include "daemon/process.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "base/procfs.h"
#include "base/spawn.h"
#include "boot/agent/confirm.h"
#include "boot/agent/connect_back.h"
#include "daemon/guard.h"

enum { GUARD_STOPPED_PINGS = 4 };

struct daemon_process {
    struct loop *loop;
    struct daemon *daemon;
    struct host_files *files;
    struct host_info info;
    bool joined;
    pid_t guard;
    pid_t slurmstepd;       /* the guard's parent if srun started the daemon, or else 0 */
    unsigned guard_stopped; /* how many pings in a row have found the guard stopped */
};

static void check_guard(void *ctx)
{
    struct daemon_process *p = ctx;
    struct process_stat guard;

    if (!process_stat(p->guard, &guard) || guard.state != 'T')
        p->guard_stopped = 0;
    else if (++p->guard_stopped == GUARD_STOPPED_PINGS)
        daemon_leave(p->daemon, "its muster-guard is stopped, and could not clean up after a crash",
                     SIGTERM);
}

static void signalled(void *ctx, int number)
{
    struct daemon_process *p = ctx;
    struct signal_origin origin = loop_signal_origin(p->loop);
    bool orphaned = getppid() != p->guard;
    char *what = xformat("its musterd was told to stop, by %s", signal_name(number));

    if (p->slurmstepd && origin.sender == p->slurmstepd && number != SIGTSTP)
        daemon_take_step_signal(p->daemon, number, origin.relayed);
    else if (signal_asks_to_end(number) && orphaned)
        daemon_leave(p->daemon, "its muster-guard was killed", SIGKILL);
    else if (signal_asks_to_end(number)) /* the command of a host that joined picks the signal */
        daemon_leave(p->daemon, what, p->joined ? number : SIGTERM);
    else if (p->joined && signal_is_for_ranks(number))
        daemon_pass_signal(p->daemon, number);
    free(what);
}

static void start(struct daemon_process *p, int link_fd, pid_t parent)
{
    struct error err;

    p->guard = getpid();
    p->files = guard_start(link_fd, parent);
    log_to(NULL, NULL);
    log_set_verbose(false);
    p->loop = loop_new(&err);
    if (!p->loop)
        _exit(error_print(&err));
}

static _Noreturn void serve(struct daemon_process *p, struct link *link,
                            const struct own_command *own)
{
    p->daemon = daemon_new_take(p->loop, link, &p->info, p->files, own);
    p->joined = own;
    daemon_on_ping(p->daemon, check_guard, p);
    loop_on_signal(p->loop, signalled, p);
    while (daemon_advance(p->daemon))
        loop_turn(p->loop);
    if (getppid() == p->guard)
        kill(p->guard, SIGCONT);
    _exit(0);
}

pid_t daemon_fork_take(struct link *link, const struct own_command *own)
{
    pid_t parent = own ? getpid() : 0, pid = process_fork(link_fd(link));

    if (pid == 0) {
        struct daemon_process p = {0};

        start(&p, link_fd(link), parent);
        if (own) {
            own->outcome->joiner = parent;
            own->outcome->daemon = getpid();
        }
        serve(&p, link, own);
    }

    int error = errno;
    link_free(link);
    errno = error;
    return pid;
}

void daemon_connect_back(const struct contact *contact)
{
    struct daemon_process p = {0};
    pid_t first = getpid();
    struct error err;

    if (contact->kind == CONTACT_CONFIRM)
        _exit(confirm_check(&contact->hello));
    p.slurmstepd = contact->kind == CONTACT_STEP ? getppid() : 0;
    start(&p, -1, guard_leave_children() ? first : 0);

    struct link *link = connect_back(p.loop, contact, &p.info, &err);
    if (!link)
        _exit(error_print(&err));
    serve(&p, link, NULL);
}
