#include "doctor/host_checks.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/elf.h"
#include "base/file.h"
#include "base/worker.h"
#include "doctor/findings.h"
#include "link/listener.h"
#include "link/net.h"
#include "rank/program.h"

enum {
    LEAST_FILES = 256,
    LEAST_PROCESSES = 128,
    LEAST_SHM_MIB = 32,
};

struct examination {
    struct checked_host host;
    struct process_limits limits;
    struct program *programs;
    size_t nprograms;
    struct findings findings;
    struct listener listener;
};

/* Shows the limit that a rank would have. INHERITED is the launcher's, where that is passed on. */
static void check_limit(struct findings *f, const char *check, int resource, rlim_t inherited,
                        rlim_t least, const char *remedy)
{
    struct rlimit limit;

    getrlimit(resource, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(inherited, limit.rlim_max)); /* as a rank gets it */
    if (limit.rlim_cur == RLIM_INFINITY)
        findings_add(f, check, NULL, "unlimited");
    else
        findings_add(f, check, limit.rlim_cur < least ? remedy : NULL, "%llu",
                     (unsigned long long)limit.rlim_cur);
}

static void check_limits(struct findings *f, const struct process_limits *launchers)
{
    struct strv fabrics = {0};

    file_list("/sys/class/infiniband", &fabrics);
    check_limit(f, "open files", RLIMIT_NOFILE, 0, LEAST_FILES, "raise `ulimit -Hn` on that host");
    check_limit(f, "processes", RLIMIT_NPROC, 0, LEAST_PROCESSES, "raise `ulimit -u` on that host");
    check_limit(f, "locked memory", RLIMIT_MEMLOCK, launchers->soft[LIMIT_MEMLOCK],
                fabrics.count ? RLIM_INFINITY : 0, "RDMA needs `ulimit -l unlimited`");
    check_limit(f, "stack size", RLIMIT_STACK, launchers->soft[LIMIT_STACK], 0, NULL);
    strv_fini(&fabrics);
}

static void check_shared_memory(struct findings *f)
{
    static const char remedy[] =
        "MPI libraries need room in /dev/shm; in a container, use --shm-size";
    struct statvfs fs;

    if (access("/dev/shm", W_OK) < 0 || statvfs("/dev/shm", &fs) < 0) {
        findings_add(f, "/dev/shm", remedy, "%s", strerror(errno));
        return;
    }

    uint64_t free_mib = (uint64_t)fs.f_bavail * fs.f_frsize >> 20;
    if (fs.f_blocks && free_mib < LEAST_SHM_MIB)
        findings_add(f, "/dev/shm", remedy, "only %" PRIu64 " MiB free", free_mib);
    else
        findings_add(f, "/dev/shm", NULL, "%" PRIu64 " MiB",
                     (uint64_t)fs.f_blocks * fs.f_frsize >> 20);
}

static void check_libraries(struct findings *f, const char *path, const struct strv *env)
{
    struct strv found = {0}, missing = {0};
    struct buf names = {0};
    struct elf elf;

    elf_read(path, &elf);
    if (elf.loader && access(elf.loader, X_OK) < 0)
        strv_add(&missing, elf.loader);
    else
        elf_list_libraries(&elf, path, env->v, &found, &missing);
    strv_join(&missing, ", ", &names);
    if (missing.count)
        findings_add(f, "libraries", "install them there, set LD_LIBRARY_PATH, or use --ship",
                     "%s needs %s, which cannot be found", path, buf_string(&names));
    else
        findings_add(f, "libraries", NULL, "%zu found", found.count / 2);
    for (size_t i = 0; i < found.count; i += 2)
        if (span_among(span_of(found.v[i]), "libmpi.* libmpich.*"))
            findings_add(f, "MPI library", NULL, "%s", found.v[i + 1]);
    buf_fini(&names);
    strv_fini(&found);
    strv_fini(&missing);
    elf_fini(&elf);
}

static void check_program(struct findings *f, struct program *p)
{
    struct stat file;

    program_locate(p);
    if (p->directory_error)
        findings_add(f, "directory", "create it there, or name another with --wdir", "%s: %s",
                     p->directory, strerror(p->directory_error));
    else
        findings_add(f, "directory", NULL, "%s", p->directory);

    if (p->path && stat(p->path, &file) == 0) {
        findings_add(f, "program", NULL, "%s, %lld bytes", p->path, (long long)file.st_size);
        check_libraries(f, p->path, &p->env.env);
    } else if (p->argv.v[0][0]) {
        findings_add(f, "program", "put it on that host, or use --ship", "%s: %s", p->argv.v[0],
                     strerror(p->path_error));
    }
    program_fini(p);
}

static void look(void *ctx)
{
    struct examination *e = ctx;
    struct utsname system;

    uname(&system);
    findings_add(&e->findings, "system", NULL, "Linux %s on %s", system.release, system.machine);
    findings_add(&e->findings, "cores", NULL, "%u", e->host.cpus);
    for (size_t i = 0; i < e->nprograms; i++)
        check_program(&e->findings, &e->programs[i]);
    check_limits(&e->findings, &e->limits);
    check_shared_memory(&e->findings);
}

/* Several hosts may share an address, so a probe is answered with this host's number, and with
 * nothing else. */
static void identify(void *ctx, int fd)
{
    const struct examination *e = ctx;
    struct buf number = {0};

    buf_u32(&number, e->host.number);
    buf_write(&number, fd);
    buf_fini(&number);
    close(fd);
}

static void report(void *ctx)
{
    static const struct listener_ops ops = {.accepted = identify};
    struct examination *e = ctx;
    int fd = net_listen(NULL, e->host.ports.first, e->host.ports.last, &e->findings.probe_port);
    struct buf payload = {0};

    if (fd >= 0)
        listener_start_take(&e->listener, e->host.loop, fd, &ops, e);
    else
        findings_add(&e->findings, "ports", "widen --ports", "cannot listen: %s", explain(errno));
    e->findings.clock_ms = clock_wall_ms();
    findings_encode(&e->findings, &payload);
    message_send(e->host.to,
                 &(struct message){.type = MSG_FINDINGS, .payload = buf_span(&payload)});
    buf_fini(&payload);
}

bool host_checks_start(const struct checked_host *host, const struct job_config *job,
                       struct span apps)
{
    static struct examination e; /* a tree has one; its listener lasts as long as the daemon */
    struct reader r = reader_of(apps);
    struct apps decoded = {0};

    apps_decode(&decoded, &r);
    reader_require(&r, !e.host.loop);
    if (reader_done(&r)) {
        e.host = *host;
        e.limits = job->limits;
        for (size_t i = 0; i < decoded.count; i++)
            program_init(PUSH(e.programs, e.nprograms), job, &decoded.v[i], NULL);
        worker_run(host->loop, look, report, &e);
    }
    apps_fini(&decoded);
    return reader_done(&r);
}
