#include "boot/agent/login.h"

#include <sys/wait.h>

#include "base/file.h"
#include "base/list.h"
#include "base/log.h"
#include "base/version.h"
#include "boot/agent/accept.h"
#include "boot/agent/command.h"
#include "boot/agent/process.h"

enum {
    KEY_PATIENCE_MS = 10000, /* for a public key that a call has outrun */
    LINGER_MS = 2000,        /* for an agent to exit after its daemon has */

    SSH_FAILED = 255,
    STARTS_PER_TURN = 8, /* so that the first daemons are answered while the last are started */
};

enum guest_state { GUEST_QUEUED, GUEST_AWAITED, GUEST_ARRIVED, GUEST_GONE };

struct guest {
    uint32_t host, patience_ms;
    const char *name;
    enum guest_state state;
    struct login *login;
};

/* One agent command. */
struct attempt {
    struct login *login;
    enum method method;
    struct agent *agent;
    struct buf script;
    size_t needs, keys; /* lines of each kind */
    bool found, ended;
};

/* The hosts that share their attempts and a deadline: one, or all those of a Slurm step. */
struct login {
    struct list_link link;
    struct logins *all;
    struct guest **guests;
    size_t nguests, awaited, present;
    struct attempt attempts[METHOD_COUNT];
    uint64_t started_ms;
    struct timer deadline, second_thoughts, linger;
    bool called_without_key;
};

struct logins {
    struct loop *loop;
    const struct tree_config *config;
    struct commands commands;
    struct reception reception;

    struct guest **guests;
    size_t nguests, next; /* in the order of their turns */
    struct table by_host;
    struct list logins;
    size_t under_way;
    struct timer turn;
    const struct arrival_ops *ops;
    void *ctx;
};

static void take_turns(void *ctx);

static void dismiss_agents(void *ctx)
{
    struct login *login = ctx;

    for (enum method m = 0; m < METHOD_COUNT; m++)
        if (login->attempts[m].agent)
            agent_kill(login->attempts[m].agent);
}

static void settle(struct guest *guest, enum guest_state state)
{
    struct login *login = guest->login;

    guest->state = state;
    login->present += state == GUEST_ARRIVED;
    if (--login->awaited)
        return;
    timer_stop(&login->deadline);
    timer_stop(&login->second_thoughts);
    if (!login->present)
        dismiss_agents(login);
    login->all->under_way--;
    timer_start(&login->all->turn, login->all->loop, 0, take_turns, login->all);
}

static void give_up(struct login *login, const struct error *why)
{
    struct logins *l = login->all;

    for (size_t i = 0; i < login->nguests; i++) {
        struct guest *guest = login->guests[i];
        struct error named = *why;

        if (guest->state != GUEST_AWAITED)
            continue;
        settle(guest, GUEST_GONE);
        fail_at(&named, "cannot start on %s: ", guest->name);
        l->ops->failed(l->ctx, guest->host, (uint32_t)(loop_now(l->loop) - login->started_ms),
                       &named);
    }
}

/* Gives up with what happened, the agent's own words, and how to check the agent by hand. */
static void blame_agent(struct attempt *a, const char *what, const char *advice)
{
    const struct tree_config *config = a->login->all->config;
    const char *words = agent_last_words(a->agent), *agent = file_base_name(config->agent.v[0]);
    struct error why;

    fail(&why, "%s %s%s%s", agent, what, *words ? ": " : "", words);
    if (config->agent_kind == AGENT_SLURM)
        hint(&why, "%s`srun --overlap true` must work in this allocation", advice);
    else
        hint(&why, "%s`%s %s true` must work without a password; --join needs no %s", advice,
             config->agent.v[0], a->login->guests[0]->name, agent);
    give_up(a->login, &why);
}

static void ask_for_key_file(void *ctx)
{
    struct login *login = ctx;
    struct error why;

    fail(&why, "the daemon called back, but %s did not pass its output on, which holds its key",
         file_base_name(login->all->config->agent.v[0]));
    hint(&why, "make a key file that all hosts can read, with `muster --keygen FILE`, and pass "
               "--key FILE");
    give_up(login, &why);
}

static void out_of_time(void *ctx)
{
    struct login *login = ctx;
    struct attempt *telling = NULL;
    char *what = xformat("brought no daemon within %g s", login->all->config->launch_ms / 1000.0);

    for (struct attempt *a = login->attempts; a < login->attempts + METHOD_COUNT; a++)
        if (a->agent && (!telling || !*agent_last_words(telling->agent)))
            telling = a;
    if (login->called_without_key)
        ask_for_key_file(login);
    else if (telling)
        blame_agent(telling, what, "--launch-timeout changes the limit; ");
    free(what);
}

static void heard_need(struct attempt *a, struct span machine)
{
    struct span file = a->login->all->commands.file;
    struct error why;

    if (machine.len && !span_is(machine, muster_machine)) {
        fail(&why, "it is %.*s, and this muster is built for %s", SPAN_ARG(machine),
             muster_machine);
        hint(&why, "put the %.*s file of the same release there, and name it with --remote-path",
             SPAN_ARG(machine));
        give_up(a->login, &why);
    } else if (++a->needs == a->login->nguests) { /* srun copies its stdin to every host */
        trace("%s: sending this muster, %zu bytes", a->login->guests[0]->name, file.len);
        agent_write(a->agent, file);
    }
}

static void said(void *ctx, struct span line)
{
    struct attempt *a = ctx;
    struct reception *reception = &a->login->all->reception;
    struct span word = span_word(&line), unread;
    struct error why;
    int from, to;

    timer_stop(&a->login->second_thoughts);
    if (span_is(word, "found")) {
        a->found = true;
    } else if (span_is(word, "key") && reception_hear_key(reception, a, line)) {
        a->keys++;
        a->login->called_without_key = false;
    } else if (span_is(word, "need")) {
        heard_need(a, span_trim(line));
    } else if (span_is(word, "stdio") && agent_hand_over(a->agent, &from, &to, &unread)) {
        authenticator_add_take(reception->auth, from, to, unread);
    } else if (span_is(word, "nowhere")) {
        fail(&why,
             "none of $TMPDIR, /tmp, /var/tmp, /dev/shm and $HOME there can hold and run muster");
        hint(&why, "install muster there, and name it with --remote-path");
        give_up(a->login, &why);
    } else if (span_is(word, "other") && a->method == METHOD_DIRECT) {
        fail(&why, "the muster there is build %.*s, and this one is %s", SPAN_ARG(span_trim(line)),
             muster_build);
        hint(&why, "use the same muster file on every host");
        give_up(a->login, &why);
    }
}

static void ended(void *ctx, int status);

static bool attempt(struct login *login, enum method method, struct error *why)
{
    static const struct agent_ops ops = {said, ended};
    struct logins *l = login->all;
    struct attempt *a = &login->attempts[method];
    struct strv hosts = {0}, argv = {0};

    a->login = login;
    a->method = method;
    l->reception.contact.hello.ticket++;
    for (size_t i = 0; i < login->nguests; i++)
        strv_add(&hosts, login->guests[i]->name);
    if (command_build(&l->commands, method, &hosts, &l->reception.contact, &argv, &a->script, why))
        a->agent = agent_start(l->loop, l->commands.agent, &argv, &l->commands.env, &ops, a, why);
    for (size_t i = 0; a->agent && i < login->nguests; i++)
        reception_issue(&l->reception, login->guests[i]->name, a, login->guests[i]);
    if (a->agent)
        agent_write(a->agent, buf_span(&a->script));
    strv_fini(&hosts);
    strv_fini(&argv);
    return a->agent;
}

static bool has_live_attempt(const struct login *login)
{
    for (enum method m = 0; m < METHOD_COUNT; m++)
        if (login->attempts[m].agent && !login->attempts[m].ended)
            return true;
    return false;
}

static void ended(void *ctx, int status)
{
    struct attempt *a = ctx;
    struct login *login = a->login;
    bool spoke = a->found || a->needs || a->keys;
    bool reached = WIFEXITED(status) && WEXITSTATUS(status) != SSH_FAILED;
    struct error why;

    a->ended = true;
    if (!login->awaited)
        return;
    if (a->found && !a->keys && !a->needs) {
        trace("%s: passing over the muster that is installed there", login->guests[0]->name);
        if (!attempt(login, METHOD_COPY, &why))
            give_up(login, &why);
    } else if (!spoke && reached && !login->attempts[METHOD_DIRECT].login) {
        if (attempt(login, METHOD_DIRECT, &why))
            return;
        if (status && *agent_last_words(a->agent))
            blame_agent(a, describe_wait_status(status), "if there is no sh, use --remote-path; ");
        else
            give_up(login, &why);
    } else if ((status || spoke) && !has_live_attempt(login)) {
        blame_agent(a, describe_wait_status(status), "");
    } /* Otherwise a daemon may be on its way, behind an agent that returns no output. */
}

/* The script may be waiting on a stdin that stays open and empty. */
static void try_direct_too(void *ctx)
{
    struct login *login = ctx;
    struct error ignored;

    if (!login->attempts[METHOD_DIRECT].login)
        attempt(login, METHOD_DIRECT, &ignored);
}

static bool is_valid(const struct ticket *ticket)
{
    return ticket->guest->state == GUEST_AWAITED;
}

static void outran_key(const struct ticket *ticket)
{
    struct login *login = ticket->guest->login;

    if (login->called_without_key || ticket->attempt->keys)
        return;
    login->called_without_key = true;
    timer_start(&login->second_thoughts, login->all->loop,
                ticket->attempt->ended ? 0 : KEY_PATIENCE_MS, ask_for_key_file, login);
}

static void admit(const struct ticket *ticket, struct link *link)
{
    struct logins *l = ticket->guest->login->all;

    agent_forget_words(ticket->attempt->agent); /* a banner would not explain a later loss */
    verdict_send(link, VERDICT_WELCOME, NULL);
    settle(ticket->guest, GUEST_ARRIVED);
    l->ops->arrived(l->ctx, ticket->guest->host, link);
}

static void starved(void *ctx, int errnum)
{
    struct logins *l = ctx;
    struct error why;

    fail(&why, "cannot accept its call: %s", explain(errnum));
    for (struct list_link *at = l->logins.first; at; at = at->next)
        give_up(LIST_ITEM(at, struct login, link), &why);
}

static void start_login(struct logins *l, size_t count)
{
    struct login *login = NEW(struct login);
    uint32_t patience_ms = l->guests[l->next]->patience_ms;
    struct error why;

    *login = (struct login){.all = l, .awaited = count, .started_ms = loop_now(l->loop)};
    while (login->nguests < count) {
        struct guest *guest = l->guests[l->next++];

        guest->state = GUEST_AWAITED;
        guest->login = login;
        *PUSH(login->guests, login->nguests) = guest;
    }
    list_append(&l->logins, &login->link);
    l->under_way++;
    if (patience_ms) {
        timer_start(&login->deadline, l->loop, patience_ms, out_of_time, login);
        timer_start(&login->second_thoughts, l->loop, patience_ms / 2, try_direct_too, login);
    }
    l->reception.contact.patience_ms = patience_ms;
    if (!reception_open(&l->reception, l->loop, MAX(count, l->config->fanout), &why) ||
        !attempt(login, command_first_method(l->config), &why))
        give_up(login, &why);
}

static void take_turns(void *ctx)
{
    struct logins *l = ctx;

    for (int started = 0; l->next < l->nguests && l->under_way < l->config->fanout; started++) {
        if (started == STARTS_PER_TURN) {
            timer_start(&l->turn, l->loop, 0, take_turns, l);
            return;
        }
        start_login(l, l->reception.contact.for_step ? l->nguests - l->next : 1);
    }
}

struct logins *logins_new(struct loop *loop, const struct tree_config *config,
                          const struct interfaces *interfaces, const struct arrival_ops *ops,
                          void *ctx)
{
    static const struct reception_ops calls = {is_valid, outran_key, admit, starved};
    struct logins *l = NEW(struct logins);

    *l = (struct logins){.loop = loop, .config = config, .ops = ops, .ctx = ctx};
    commands_init(&l->commands, config);
    reception_init(&l->reception, config, interfaces, &calls, l);
    return l;
}

void logins_add(struct logins *l, uint32_t host, const char *name, uint32_t patience_ms)
{
    struct guest *guest = NEW(struct guest);

    *guest = (struct guest){host, patience_ms, name, GUEST_QUEUED, NULL};
    *PUSH(l->guests, l->nguests) = guest;
    table_put(&l->by_host, BYTES_OF(host), guest);
    timer_start(&l->turn, l->loop, 0, take_turns, l);
}

void logins_cancel(struct logins *l)
{
    l->next = l->nguests;
    for (size_t i = 0; i < l->nguests; i++)
        if (l->guests[i]->state == GUEST_AWAITED)
            settle(l->guests[i], GUEST_GONE);
}

void logins_release(struct logins *l, uint32_t host)
{
    struct guest *guest = table_get(&l->by_host, BYTES_OF(host));

    if (!guest || guest->state != GUEST_ARRIVED)
        return;
    guest->state = GUEST_GONE;

    struct login *login = guest->login;
    if (--login->present)
        return;
    for (enum method m = 0; m < METHOD_COUNT; m++)
        if (login->attempts[m].agent)
            agent_close_input(login->attempts[m].agent);
    timer_start(&login->linger, l->loop, LINGER_MS, dismiss_agents, login);
}

bool logins_are_over(const struct logins *l)
{
    if (l->next < l->nguests || l->under_way)
        return false;
    for (const struct list_link *at = l->logins.last; at; at = at->prev) {
        const struct attempt *attempts = LIST_ITEM(at, struct login, link)->attempts;

        for (enum method m = 0; m < METHOD_COUNT; m++)
            if (attempts[m].agent && agent_is_running(attempts[m].agent))
                return false;
    }
    return true;
}

const char *logins_last_words(struct logins *l, uint32_t host)
{
    const struct guest *guest = table_get(&l->by_host, BYTES_OF(host));

    for (enum method m = METHOD_COUNT; guest && guest->login && m--;)
        if (guest->login->attempts[m].agent)
            return agent_last_words(guest->login->attempts[m].agent);
    return "";
}

static void login_free(struct login *login)
{
    for (enum method m = 0; m < METHOD_COUNT; m++) {
        agent_free(login->attempts[m].agent);
        buf_fini(&login->attempts[m].script);
    }
    timer_stop(&login->deadline);
    timer_stop(&login->second_thoughts);
    timer_stop(&login->linger);
    free(login->guests);
    free(login);
}

void logins_free(struct logins *l)
{
    if (!l)
        return;
    reception_fini(&l->reception);
    for (struct list_link *at = l->logins.first, *next; at; at = next) {
        next = at->next;
        login_free(LIST_ITEM(at, struct login, link));
    }
    for (size_t i = 0; i < l->nguests; i++)
        free(l->guests[i]);
    free(l->guests);
    table_fini(&l->by_host, NULL);
    timer_stop(&l->turn);
    commands_fini(&l->commands);
    free(l);
}
