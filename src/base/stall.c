#include "base/stall.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"

enum { TICK_MS = 250, STACK_BYTES = 128 * 1024 };

/* The watcher ends only when one of its looks finds it resting. So a launcher that starts an agent
 * in each turn of its loop does not start a thread for each. */
enum watcher { NO_WATCHER, RESTING, WATCHING };

/* Where a system call's arguments name its file. */
enum subject { PATH_FIRST, PATH_SECOND, DESCRIPTOR_FIRST, SPAWNED_PROGRAM };

static const struct {
    uint16_t number;
    uint8_t subject;
} file_calls[] = {
#ifdef SYS_open /* aarch64 has only the *at calls */
    {SYS_open, PATH_FIRST},        {SYS_stat, PATH_FIRST},
    {SYS_lstat, PATH_FIRST},       {SYS_access, PATH_FIRST},
    {SYS_readlink, PATH_FIRST},    {SYS_mkdir, PATH_FIRST},
    {SYS_rmdir, PATH_FIRST},       {SYS_unlink, PATH_FIRST},
    {SYS_rename, PATH_FIRST},
#endif
    {SYS_statfs, PATH_FIRST},      {SYS_openat, PATH_SECOND},
    {SYS_newfstatat, PATH_SECOND}, {SYS_faccessat, PATH_SECOND},
    {SYS_readlinkat, PATH_SECOND}, {SYS_mkdirat, PATH_SECOND},
    {SYS_unlinkat, PATH_SECOND},   {SYS_renameat, PATH_SECOND},
    {SYS_read, DESCRIPTOR_FIRST},  {SYS_pread64, DESCRIPTOR_FIRST},
    {SYS_write, DESCRIPTOR_FIRST}, {SYS_fstat, DESCRIPTOR_FIRST},
    {SYS_fsync, DESCRIPTOR_FIRST}, {SYS_getdents64, DESCRIPTOR_FIRST},
    {SYS_clone, SPAWNED_PROGRAM},
};

static struct {
    _Atomic enum watcher watcher;
    pid_t process;
    pthread_t thread;
    bool has_thread; /* that has yet to be joined */
    uint32_t (*patience_ms)(void);
    stall_handler *give_up;
    char program[PATH_MAX]; /* of the main thread's latest spawn */
} watch;

/* The call may end, and its argument be freed, at any moment. So the kernel does the reading. */
static void copy_string(unsigned long address, char name[PATH_MAX])
{
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);

    pread(memory, name, PATH_MAX - 1, (off_t)address);
    close(memory);
}

static void name_descriptor(int fd, char name[PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, name, PATH_MAX - 1) < 0 || name[0] != '/' ||
        span_among(span_of(name), "/dev/*") || fcntl(fd, F_GETPIPE_SZ) >= 0)
        name[0] = '\0';
}

bool stall_find(pid_t thread, struct buf *path)
{
    char name[PATH_MAX] = "", *rest;

    /* The call's number and its arguments in hexadecimal, or "running". */
    file_read_at(path, "/proc/self/task/%d/syscall", thread);

    const char *line = buf_string(path);
    long number = strtol(line, &rest, 10);
    bool blocked = rest != line;
    unsigned long first = strtoul(rest, &rest, 16), second = strtoul(rest, NULL, 16);

    for (size_t i = 0; blocked && i < LENGTH(file_calls); i++) {
        if (file_calls[i].number != number)
            continue;
        if (file_calls[i].subject == DESCRIPTOR_FIRST)
            name_descriptor((int)first, name);
        else if (file_calls[i].subject == SPAWNED_PROGRAM)
            copy_string((unsigned long)watch.program, name);
        else
            copy_string(file_calls[i].subject == PATH_FIRST ? first : second, name);
    }
    buf_clear(path);
    buf_puts(path, name);
    return path->len;
}

void stall_explain(const char *host, const char *path, uint32_t patience_ms, struct error *err)
{
    fail(err, "on %s, the file system gave no answer about %s within the --launch-timeout of %g s",
         host, path, patience_ms / 1000.0);
    hint(err, "a network mount may have lost its server");
}

/* A long series of calls on one file is not a stall: the thread's I/O counters then change. */
static void *keep_watch(void *unused)
{
    struct buf path = {0}, seen = {0}, before = {0};

    for (uint32_t waited_ms = 0;;) {
        usleep(TICK_MS * 1000);
        if (atomic_compare_exchange_strong(&watch.watcher, &(enum watcher){RESTING}, NO_WATCHER))
            break;

        bool stalled = stall_find(watch.process, &path);
        uint32_t patience_ms = watch.patience_ms();

        file_read_at(&seen, "/proc/self/task/%d/io", watch.process);
        buf_add(&seen, buf_span(&path));
        waited_ms =
            stalled && span_equal(buf_span(&seen), buf_span(&before)) ? waited_ms + TICK_MS : 0;
        if (patience_ms && waited_ms >= patience_ms)
            watch.give_up(buf_string(&path), patience_ms);
        buf_clear(&before);
        buf_add(&before, buf_span(&seen));
    }
    buf_fini(&path);
    buf_fini(&seen);
    buf_fini(&before);
    return NULL;
}

static bool start_watcher(void)
{
    static char stack[STACK_BYTES]; /* to map and unmap one would slow every launch */
    pthread_attr_t attributes;
    sigset_t all, before;

    if (watch.has_thread) /* the last one may still use the stack */
        pthread_join(watch.thread, NULL);
    process_reserve_descriptors();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* signals are the main thread's */
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    watch.has_thread = pthread_create(&watch.thread, &attributes, keep_watch, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return watch.has_thread;
}

static void resume(void)
{
    if (atomic_exchange(&watch.watcher, WATCHING) == NO_WATCHER && !start_watcher())
        watch.watcher = NO_WATCHER;
}

void stall_watch_start(uint32_t (*patience_ms)(void), stall_handler *give_up)
{
    if (watch.process != getpid()) { /* a forked child inherits the record, but not the thread */
        watch.process = getpid();
        watch.watcher = NO_WATCHER;
        watch.has_thread = false;
    }
    watch.patience_ms = patience_ms;
    watch.give_up = give_up;
    resume();
}

void stall_watch_spawn(const char *program)
{
    if (watch.process != getpid())
        return;
    snprintf(watch.program, sizeof watch.program, "%s", program);
    resume();
}

void stall_watch_stop(void)
{
    if (watch.watcher == WATCHING)
        watch.watcher = RESTING;
}
