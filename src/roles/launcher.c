#include "roles/launcher.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "attach/commands.h"
#include "attach/detach.h"
#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/log.h"
#include "base/stall.h"
#include "base/version.h"
#include "cli/modes.h"
#include "cli/torchrun.h"
#include "cli/torchrun_nodes.h"
#include "console/rank_logs.h"
#include "console/report.h"
#include "console/termination_log.h"
#include "launcher/joiner.h"
#include "launcher/run.h"
#include "placement/environment.h"
#include "plan/dry_run.h"
#include "pool/command.h"
#include "pool/request.h"
#include "pool/resume_preview.h"
#include "pool/run.h"
#include "pool/submit.h"
#include "pool/tasks.h"
#include "status/sockets.h"

static int print_take(struct buf *text)
{
    struct error err;
    bool written = file_write_all(STDOUT_FILENO, buf_span(text)) ||
                   fail(&err, "cannot write to stdout: %s", explain(errno));

    buf_fini(text);
    return written ? 0 : error_print(&err);
}

static bool check_request(struct options *o, struct error *err)
{
    const struct origin *hosts = options_origin(o, "-H");

    if (o->doctor && !o->apps.v[0].argv.count)
        strv_add(&o->apps.v[0].argv, "");
    if (o->tasks && !o->doctor && o->apps.v[0].argv.count)
        return fail(err, "with --tasks the commands are the file's, so '%s' has no meaning",
                    o->apps.v[0].argv.v[0]);
    if (o->tasks && o->dry_run)
        strv_add(&o->apps.v[0].argv, "/bin/sh");
    if (!o->tasks && (is_on_command_line(o, "--task-log") || is_on_command_line(o, "--resume")))
        return fail(err, "--task-log and --resume are for --tasks");
    if (!o->tasks && is_on_command_line(o, "--max-failures"))
        return fail(err, "--max-failures is for --tasks");
    if (!o->apps.v[0].argv.count && !o->tasks) {
        fail(err, "no program was given");
        return hint(err, "`muster --help` shows how");
    }
    if (o->ready)
        return fail(err, "--ready is for --status");
    if (o->join && o->connect)
        return fail(err, "--join and --connect are two ways to reach the hosts; choose one");
    if (o->join && hosts && hosts->level == FROM_COMMAND_LINE)
        return fail(err, "with --join the hosts come by themselves, so -H has no meaning");
    if ((o->files.cert || o->files.cert_key || o->files.ca) && !o->connect)
        return fail(err, "certificates are for --connect");
    return !o->report || report_check(o->report, err);
}

/* Makes the loop and chooses the source of hosts. With --join, a process that is not node 0 serves
 * as a daemon until the job is over, and then returns false with the job's verdict in END. */
static bool prepare(struct plan *plan, const struct strv *env, struct loop **loop,
                    struct host_access *access, struct error *end)
{
    static struct credentials credentials;
    static struct join join;
    struct options *o = plan->options;

    access->source = o->join ? &source_join : o->connect ? &source_connect : &source_login;
    access->credentials = o->connect ? &credentials : NULL;
    if ((o->connect && !credentials_load(&credentials, &o->files, end)) ||
        (o->join && !joiner_describe(&join, o, env, end)) || !(*loop = loop_new(end)))
        return false;
    if (o->join && !(access->join_server = joiner_take_part(*loop, plan, &join, end))) {
        xreplace(&o->report, NULL); /* only node 0 writes the report */
        return false;
    }
    return true;
}

/* Open MPI's --report-pid: to a file, or "-" for stdout and "+" for stderr. */
static bool report_pid(const char *where, struct error *err)
{
    if (!where)
        return true;

    bool standard = span_among(span_of(where), "- +");
    FILE *file = !standard ? fopen(where, "we") : *where == '-' ? stdout : stderr;
    bool written = file && fprintf(file, "%d\n", getpid()) > 0;

    return (file && (standard ? fflush : fclose)(file) == 0 && written) ||
           fail(err, "--report-pid: cannot write %s: %s", where, explain(errno));
}

/* For --debug-rank: the rank's own terminal echoes, edits lines, and takes Ctrl-C and Ctrl-Z. */
static bool pass_keys_on(struct termios *before)
{
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, before) < 0)
        return false;

    struct termios raw = *before;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    raw.c_cc[VINTR] = raw.c_cc[VSUSP] = _POSIX_VDISABLE;
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    return tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

/* Sets WORKLOAD if the request is for a pool. Opening a file may hang and no loop is running, so
 * the signals that end muster are unblocked meanwhile. */
static bool open_workload(const struct options *o, char **argv, const struct strv *env,
                          struct workload **workload, struct error *err)
{
    sigset_t ending, before;

    if ((!o->pool && !o->tasks) || o->doctor)
        return true;
    if (env_get(env, POOL_VARIABLE))
        notice("this pool is inside another, and neither knows which slots the other uses");
    sigemptyset(&ending);
    for (int number = 1; number < SIGRTMIN; number++)
        if (signal_asks_to_end(number))
            sigaddset(&ending, number);
    sigprocmask(SIG_UNBLOCK, &ending, &before);
    *workload = o->tasks ? tasks_new(o, argv, env, err) : command_new(o, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return *workload;
}

static bool dry_run(struct plan *plan, char **argv, const struct strv *env, int *status,
                    struct error *err)
{
    const struct options *o = plan->options;
    struct buf preview = {0}, text = {0};
    bool planned = (!o->tasks || !o->resume || resume_preview(o, argv, env, &preview, err)) &&
                   plan_dry_run(plan, buf_span(&preview), &text, err);

    buf_fini(&preview);
    if (planned)
        *status = print_take(&text);
    return planned;
}

static bool launch(struct options *o, char **argv, const struct strv *env, int *status,
                   struct error *end)
{
    static struct plan plan;
    struct host_access access = {0};
    struct workload *workload = NULL;
    struct loop *loop;

    if (!plan_init(&plan, o, env, end))
        return false;
    if (o->dry_run)
        return dry_run(&plan, argv, env, status, end);
    plan.tree.job_name = job_name_of_this_process();
    if (o->torchrun.called && !rank_logs_prepare(&o->torchrun, end))
        return false;
    /* Of the hosts that join, only node 0 need have the files. */
    if ((!o->join && !open_workload(o, argv, env, &workload, end)) ||
        !prepare(&plan, env, &loop, &access, end))
        return false;
    if (o->join && !open_workload(o, argv, env, &workload, end)) {
        join_server_free(access.join_server, end);
        return false;
    }
    *status = workload ? pool_run(loop, &plan, access, workload) : launch_run(loop, &plan, access);
    return true;
}

/* False if the request ended before it had a job. The caller must then print END. */
static bool run_request(struct options *o, char **argv, const struct strv *env, int *status,
                        struct error *end)
{
    const char *pool = o->torchrun.called ? NULL : submit_target(o, env);
    struct termios before;

    if (!pool && !torchrun_check_not_awaited(o, end))
        return false;
    if (!o->dry_run && !report_pid(o->pid_file, end))
        return false;

    bool changed = o->debugger.count && !o->dry_run && pass_keys_on(&before);
    bool ran = pool ? submit(pool, o, env, status, end) : launch(o, argv, env, status, end);
    if (changed)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    return ran;
}

typedef bool parser(struct options *o, const char *name, char *const *argv, const struct strv *env,
                    struct error *err);

/* The options are still being parsed when the first files are read. */
static const struct options *watched_options;

static uint32_t file_patience_ms(void)
{
    enum { UNTIL_SETTLED_MS = 30000 };

    return watched_options->launch_ms == UNSET ? UNTIL_SETTLED_MS : watched_options->launch_ms;
}

static void give_up_on_file(const char *path, uint32_t patience_ms)
{
    struct error why;

    stall_explain("this host", path, patience_ms, &why);
    _exit(error_print(&why));
}

static void watch_file_calls(void)
{
    stall_watch_start(file_patience_ms, give_up_on_file);
}

static int run(parser *parse, char **argv)
{
    static struct options o;
    struct report report = {.started_ms = clock_wall_ms()};
    static struct strv env;
    struct strv inherited = strv_view(environ);
    struct buf text = {0};
    struct error end, ignored;
    int status;

    watched_options = &o;
    watch_file_calls();
    environment_drop_guesses(&inherited, &env);

    bool valid = parse(&o, argv[0], argv + 1, &env, &end) && modes_check(&o, &end);
    log_set_verbose(o.verbose);
    if (valid && o.help) {
        options_help(&o, &text);
        return print_take(&text);
    }
    if (valid && o.version) {
        /* Horovod looks for one of those two names, to learn which options to use. */
        buf_printf(&text, "muster %s (build %s, %s)\naccepts Open MPI and MPICH options\n",
                   MUSTER_VERSION, muster_build, muster_machine);
        return print_take(&text);
    }
    if (valid && o.keygen)
        return key_generate_file(o.keygen, &end) ? 0 : error_print(&end);
    if (valid && asks_for_running_job(&o))
        return turn_to_running_job(&o, argv);

    if (o.report)
        report_name(&o.report);
    valid = valid && check_request(&o, &end);
    if (valid && o.detach && !o.dry_run && !o.doctor)
        detach(watch_file_calls);
    if (valid && run_request(&o, argv, &env, &status, &end))
        return status;

    if (!env_get(&env, POOL_VARIABLE))
        termination_log_write(&o, NO_BYTES, &end);
    if (o.report && report_check(o.report, &ignored)) {
        report_format(&report, &o.apps, NULL, &end, &text);
        report_save(o.report, buf_span(&text), &ignored);
    }
    return error_print(&end);
}

int launcher_main(int argc, char **argv)
{
    return detach_record_end(run(options_parse_as, argv));
}

int torchrun_main(int argc, char **argv)
{
    return run(torchrun_parse, argv);
}
