#include "boot/agent/login.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/version.h"
#include "boot/agent/confirm.h"
#include "boot/agent/failure.h"
#include "boot/agent/process.h"
#include "link/net.h"

enum {
    KEY_PATIENCE_MS = 10000,  /* for a public key, once its daemon has called */
    LINGER_MS = 2000,         /* for an agent to exit once it is not needed */
    UNCLEAR_HANG_UPS_MAX = 3, /* for an agent that cannot be asked for ssh's debugging output */
};

/* One run of the agent, by one method. */
struct attempt {
    struct login *login;
    enum method method;
    struct agent *agent;
    struct buf script;
    size_t needs, keys; /* how many "need" and "key" lines have come; see script.h */
    bool found;         /* a "found" line has come */
    bool ended;
    struct timer retry;
};

struct login {
    struct login_context *context;
    struct login_host **hosts;
    size_t nhosts;
    size_t awaited, present; /* hosts in the states HOST_AWAITED and HOST_ARRIVED */
    struct slurm_step step;  /* a shallow copy */
    struct attempt attempts[METHOD_COUNT];
    struct attempt confirmation; /* see confirm.h */
    struct ticket *confirming;
    uint64_t started_ms;
    struct timer deadline, linger;
    struct timer fallback; /* to try METHOD_DIRECT too, or to give up waiting for a key */
    unsigned retries;
    unsigned hang_ups; /* times that sshd has hung up and ssh has not said at what point */
    bool called_before_key;
};

static void kill_agents(void *ctx)
{
    struct login *login = ctx;

    for (enum method m = 0; m < METHOD_COUNT; m++)
        if (login->attempts[m].agent)
            agent_signal(login->attempts[m].agent, SIGKILL);
    if (login->confirmation.agent)
        agent_signal(login->confirmation.agent, SIGKILL);
}

/* Ends the agents of a login that has brought no daemon. An agent such as nsenter becomes the
 * host's shell, and that must get the chance to remove a half-written copy of muster. A script that
 * has asked for the copy ends with its input, and is not signalled, since it may be starting a
 * daemon that has yet to remove the file. srun's shells are ended by Slurm. */
static void dismiss_agents(struct login *login)
{
    int number = login->context->config->agent_kind == AGENT_SLURM ? SIGKILL : SIGTERM;

    for (struct attempt *a = login->attempts; a < login->attempts + METHOD_COUNT; a++) {
        if (a->agent && a->needs && number != SIGKILL)
            agent_close_input(a->agent);
        else if (a->agent)
            agent_signal(a->agent, number);
    }
    if (login->confirmation.agent)
        agent_signal(login->confirmation.agent, SIGKILL);
    timer_start(&login->linger, login->context->loop, LINGER_MS, kill_agents, login);
}

static void stop_trying(struct login *login)
{
    timer_stop(&login->deadline);
    timer_stop(&login->fallback);
    for (enum method m = 0; m < METHOD_COUNT; m++)
        timer_stop(&login->attempts[m].retry);
}

static void settle(struct login_host *host, enum login_host_state state)
{
    struct login *login = host->login;

    host->state = state;
    login->present += state == HOST_ARRIVED;
    if (--login->awaited)
        return;
    stop_trying(login);
    if (!login->present)
        dismiss_agents(login);
    login->context->settled(login->context);
}

void login_fail(struct login *login, const struct error *why)
{
    const struct login_context *c = login->context;

    for (size_t i = 0; i < login->nhosts; i++) {
        struct login_host *host = login->hosts[i];
        struct error named = *why;

        if (host->state != HOST_AWAITED)
            continue;
        settle(host, HOST_GONE);
        fail_at(&named, "cannot start on %s: ", host->name);
        c->ops->failed(c->ctx, host->number, (uint32_t)(loop_now(c->loop) - login->started_ms),
                       &named);
    }
}

void login_cancel(struct login *login)
{
    for (size_t i = 0; i < login->nhosts; i++)
        if (login->hosts[i]->state == HOST_AWAITED)
            settle(login->hosts[i], HOST_GONE);
}

static void blame_agent(struct attempt *a, const char *what, const char *advice)
{
    struct error why;

    failure_of_agent(a->login->context->config, a->login->hosts[0]->name, what,
                     agent_last_words(a->agent), advice, &why);
    login_fail(a->login, &why);
}

static void ask_for_key_file(void *ctx)
{
    struct login *login = ctx;
    struct error why;

    failure_without_key(login->context->config, &why);
    login_fail(login, &why);
}

static void out_of_time(void *ctx)
{
    struct login *login = ctx;
    struct attempt *telling = NULL;
    char *what =
        xformat("brought no daemon within %g s", login->context->config->launch_ms / 1000.0);

    for (struct attempt *a = login->attempts; a < login->attempts + METHOD_COUNT; a++)
        if (a->agent && (!telling || !*agent_last_words(telling->agent)))
            telling = a;
    if (login->called_before_key)
        ask_for_key_file(login);
    else if (telling)
        blame_agent(telling, what, "--launch-timeout changes the limit; ");
    free(what);
}

static void heard_need(struct attempt *a, struct span machine)
{
    struct span file = a->login->context->commands.file;
    struct error why;

    if (machine.len && !span_is(machine, muster_machine)) {
        failure_of_machine(machine, &why);
        login_fail(a->login, &why);
    } else if (++a->needs == a->login->nhosts) { /* srun copies its stdin to every host */
        trace("%s: sending this muster, %zu bytes", a->login->hosts[0]->name, file.len);
        agent_write_file(a->agent, file);
    }
}

static void said(void *ctx, struct span line)
{
    struct attempt *a = ctx;
    struct acceptor *acceptor = &a->login->context->acceptor;
    struct span word = span_word(&line), unread;
    struct error why;
    int from, to;

    if (span_is(word, "script")) {
        agent_write(a->agent, buf_span(&a->script));
        return;
    }
    timer_stop(&a->login->fallback);
    if (span_is(word, "found")) {
        a->found = true;
    } else if (span_is(word, "got")) {
        agent_write(a->agent, SPAN("\n"));
    } else if (span_is(word, "key") && acceptor_hear_key(acceptor, a, line)) {
        a->keys++;
        a->login->called_before_key = false;
    } else if (span_is(word, "need")) {
        heard_need(a, span_trim(line));
    } else if (span_is(word, "stdio") && agent_hand_over(a->agent, &from, &to, &unread)) {
        authenticator_add_take(acceptor->auth, from, to, unread);
    } else if (span_is(word, "nowhere") && a->method != METHOD_COPY) {
        a->needs++; /* so METHOD_COPY follows: the login shell may be a restricted one */
    } else if (span_is(word, "nowhere")) {
        failure_to_copy(&why);
        login_fail(a->login, &why);
    } else if (span_is(word, "other") && a->method == METHOD_DIRECT) {
        failure_of_build(span_trim(line), &why);
        login_fail(a->login, &why);
    }
}

/* Starts the agent for the attempt A, in place of any that A has run before. */
static bool run_agent(struct attempt *a, const struct contact *contact, const struct agent_ops *ops,
                      struct error *why)
{
    const struct login *login = a->login;
    const struct commands *commands = &login->context->commands;
    struct strv names = {0}, argv = {0};

    agent_free(a->agent);
    a->agent = NULL;
    a->ended = false;
    buf_clear(&a->script);
    for (size_t i = 0; i < login->nhosts; i++)
        strv_add(&names, login->hosts[i]->name);
    command_begin(commands, login->hang_ups > 0, &argv);
    if (command_build(commands, a->method, &names, &login->step, contact, &argv, &a->script, why))
        a->agent = agent_start(login->context->loop, commands->agent, &argv, &commands->env,
                               commands->config->agent_kind == AGENT_SLURM, ops, a, why);
    if (a->agent && a->method != METHOD_INLINE)
        agent_write(a->agent, buf_span(&a->script));
    strv_fini(&names);
    strv_fini(&argv);
    return a->agent;
}

static void ended(void *ctx, int status);

static bool attempt(struct login *login, enum method method, struct error *why)
{
    static const struct agent_ops ops = {.said = said, .ended = ended};
    struct acceptor *acceptor = &login->context->acceptor;
    struct attempt *a = &login->attempts[method];

    a->login = login;
    a->method = method;
    acceptor->contact.hello.ticket++;
    acceptor->contact.patience_ms = login->hosts[0]->patience_ms;
    if (!run_agent(a, &acceptor->contact, &ops, why))
        return false;
    for (size_t i = 0; i < login->nhosts; i++)
        acceptor_issue(acceptor, login->hosts[i]->name, a, login->hosts[i]);
    return true;
}

static bool has_live_attempt(const struct login *login)
{
    for (const struct attempt *a = login->attempts; a < login->attempts + METHOD_COUNT; a++)
        if (a->agent && (!a->ended || timer_running(&a->retry)))
            return true;
    return false;
}

static void try_instead(struct login *login, enum method method)
{
    struct error why;

    if (!attempt(login, method, &why))
        login_fail(login, &why);
}

static void retry(void *ctx)
{
    const struct attempt *a = ctx;

    try_instead(a->login, a->method);
}

/* No retry starts just before the deadline, so that the error can quote the refusal. */
static void retry_later(struct attempt *a, const char *reason)
{
    struct login *login = a->login;
    struct loop *loop = login->context->loop;
    uint32_t pause_ms = failure_pause_ms(login->retries++),
             patience_ms = login->hosts[0]->patience_ms;

    timer_stop(&login->fallback); /* a second connection would only add to the load */
    if (patience_ms && loop_now(loop) + 2 * (uint64_t)pause_ms >= login->started_ms + patience_ms)
        return;
    trace("%s: %s; trying again in %u ms", login->hosts[0]->name, reason, pause_ms);
    timer_start(&a->retry, loop, pause_ms, retry, a);
}

/* A busy sshd hangs up before it sends its version. One that refuses the account, as PAM may, hangs
 * up later, and to keep trying could get the user banned. ssh's error can be the same for both, so
 * after such an error ssh is run with debugging output, which tells them apart. */
static void handle_hang_up(struct attempt *a)
{
    struct login *login = a->login;
    const char *words = agent_last_words(a->agent);
    enum ssh_progress progress = agent_ssh_progress(a->agent);
    bool is_unclear = progress == SSH_UNTOLD && !failure_is_before_greeting(words);
    struct error why;

    if (progress == SSH_GREETED || (is_unclear && ++login->hang_ups == UNCLEAR_HANG_UPS_MAX)) {
        failure_of_refusal(words, progress == SSH_GREETED, &why);
        login_fail(login, &why);
    } else {
        retry_later(a, is_unclear ? "its sshd hung up" : "its sshd is busy");
    }
}

static void ended(void *ctx, int status)
{
    struct attempt *a = ctx;
    struct login *login = a->login;
    /* Whether the script or a daemon has answered, and whether the agent has run a command. */
    bool spoke = a->found || a->needs || a->keys;
    bool reached = WIFEXITED(status) && WEXITSTATUS(status) != SSH_FAILED;
    struct error why;

    a->ended = true;
    if (!login->awaited)
        return;
    if (spoke && !a->keys && a->method < METHOD_COPY) {
        trace("%s: passing over %s", login->hosts[0]->name,
              a->needs ? "a copy that did not run" : "the muster that is installed there");
        try_instead(login, METHOD_COPY);
    } else if (!spoke && reached && a->method == METHOD_INLINE) {
        trace("%s: its login shell has run no script", login->hosts[0]->name);
        try_instead(login, METHOD_LOOK);
    } else if (!spoke && !reached && failure_is_hang_up(agent_last_words(a->agent))) {
        handle_hang_up(a);
    } else if (!spoke && !reached && net_names_appear_late() &&
               strstr(agent_last_words(a->agent), "ould not resolve")) {
        retry_later(a, "its name does not resolve yet");
    } else if (!spoke && login->step.gres && strstr(agent_last_words(a->agent), "(gres)")) {
        notice("Slurm refused a step with --gres=%s, so %s may get only some of its GPUs",
               login->step.gres, login->hosts[0]->name);
        login->step.gres = NULL;
        timer_start(&a->retry, login->context->loop, 0, retry, a);
    } else if (!spoke && reached && !login->attempts[METHOD_DIRECT].login) {
        if (attempt(login, METHOD_DIRECT, &why))
            return;
        if (status && *agent_last_words(a->agent))
            blame_agent(a, describe_wait_status(status), "if there is no sh, use --remote-path; ");
        else
            login_fail(login, &why);
    } else if ((status || spoke) && !has_live_attempt(login)) {
        blame_agent(a, describe_wait_status(status), "");
    } /* Otherwise a daemon may be on its way, behind an agent that returns no output. */
}

/* An agent may give its command a stdin that stays open and empty, so that sh never gets the
 * script. So after half of the time, the direct command is tried beside it. */
static void try_direct_too(void *ctx)
{
    struct login *login = ctx;
    struct error ignored;

    if (!login->attempts[METHOD_DIRECT].login)
        attempt(login, METHOD_DIRECT, &ignored);
}

bool login_ticket_is_valid(const struct ticket *ticket)
{
    return ticket->host->state == HOST_AWAITED;
}

void login_called_before_key(const struct ticket *ticket)
{
    struct login *login = ticket->host->login;

    if (login->called_before_key || ticket->attempt->keys)
        return;
    login->called_before_key = true;
    timer_start(&login->fallback, login->context->loop,
                ticket->attempt->ended ? 0 : KEY_PATIENCE_MS, ask_for_key_file, login);
}

static void ignore_line(void *ctx, struct span line)
{
}

static void confirmation_ended(void *ctx, int status)
{
    struct attempt *a = ctx;
    int answer = WIFEXITED(status) ? WEXITSTATUS(status) : 0;

    if (answer == CONFIRM_YES || answer == CONFIRM_NO)
        acceptor_hear_confirmation(&a->login->context->acceptor, a->login->confirming,
                                   answer == CONFIRM_YES);
    else
        blame_agent(a, describe_wait_status(status), "with --key FILE it is run only once; ");
}

/* This runs within a handshake, where a failure must not be reported. If the agent cannot be
 * started, the login's deadline reports it.  */
void login_confirm(struct ticket *ticket, const struct key *claimed)
{
    static const struct agent_ops ops = {.said = ignore_line, .ended = confirmation_ended};
    struct login *login = ticket->host->login;
    struct contact contact = {.kind = CONTACT_CONFIRM,
                              .hello = login->context->acceptor.contact.hello};
    struct error why;

    contact.hello.ticket = ticket->number;
    contact.hello.claimed = *claimed;
    login->confirming = ticket;
    if (!run_agent(&login->confirmation, &contact, &ops, &why))
        notice("cannot confirm the key of %s: %s", ticket->host->name, why.cause);
}

void login_admit(const struct ticket *ticket, struct link *link)
{
    const struct login_context *c = ticket->host->login->context;

    if (ticket->attempt->agent)
        agent_forget_words(ticket->attempt->agent); /* a banner would not explain a later loss */
    admission_send(link, ADMISSION_WELCOME, NULL);
    settle(ticket->host, HOST_ARRIVED);
    c->ops->arrived(c->ctx, ticket->host->number, link);
}

struct login *login_new(struct login_context *context, struct login_host *const *hosts,
                        size_t count, const struct slurm_step *step)
{
    struct login *login = NEW(struct login);

    *login = (struct login){.context = context,
                            .awaited = count,
                            .confirmation = {.login = login, .method = METHOD_DIRECT},
                            .started_ms = loop_now(context->loop)};
    if (step)
        login->step = *step;
    for (size_t i = 0; i < count; i++) {
        hosts[i]->state = HOST_AWAITED;
        hosts[i]->login = login;
        *PUSH(login->hosts, login->nhosts) = hosts[i];
    }
    return login;
}

void login_start(struct login *login)
{
    struct login_context *c = login->context;
    uint32_t patience_ms = login->hosts[0]->patience_ms;
    struct error why;

    if (patience_ms) {
        timer_start(&login->deadline, c->loop, patience_ms, out_of_time, login);
        timer_start(&login->fallback, c->loop, patience_ms / 2, try_direct_too, login);
    }
    if (!acceptor_open(&c->acceptor, c->loop, MAX(login->nhosts, c->config->fanout), &why) ||
        !attempt(login, command_first_method(c->config), &why))
        login_fail(login, &why);
}

void login_release(struct login_host *host)
{
    struct login *login = host->login;

    if (host->state != HOST_ARRIVED)
        return;
    host->state = HOST_GONE;
    if (--login->present)
        return;
    for (enum method m = 0; m < METHOD_COUNT; m++)
        if (login->attempts[m].agent)
            agent_close_input(login->attempts[m].agent);
    timer_start(&login->linger, login->context->loop, LINGER_MS, kill_agents, login);
}

bool login_runs_agent(const struct login *login)
{
    for (enum method m = 0; m < METHOD_COUNT; m++)
        if (login->attempts[m].agent && agent_is_running(login->attempts[m].agent))
            return true;
    return login->confirmation.agent && agent_is_running(login->confirmation.agent);
}

const char *login_last_words(const struct login *login)
{
    for (enum method m = METHOD_COUNT; m--;)
        if (login->attempts[m].agent)
            return agent_last_words(login->attempts[m].agent);
    return "";
}

void login_free(struct login *login)
{
    stop_trying(login);
    timer_stop(&login->linger);
    for (enum method m = 0; m < METHOD_COUNT; m++) {
        agent_free(login->attempts[m].agent);
        buf_fini(&login->attempts[m].script);
    }
    agent_free(login->confirmation.agent);
    buf_fini(&login->confirmation.script);
    free(login->hosts);
    free(login);
}
