#include "pool/task_options.h"

#include "base/log.h"
#include "cli/option.h"
#include "pool/task_file.h"

enum { UNUSED_MAX = 128 };

static void task_options_free(struct task_options *t)
{
    request_fini(&t->plan, &t->demand);
    options_fini(&t->options);
    free(t->text);
    free(t);
}

static void drop_unused(struct task_options_cache *cache)
{
    LIST_FOR_EACH (t, &cache->all, struct task_options, link) {
        if (t->users)
            continue;
        list_remove(&cache->all, &t->link);
        table_remove(&cache->by_text, span_of(t->text));
        task_options_free(t);
    }
    cache->unused = 0;
}

void task_options_cache_fini(struct task_options_cache *cache)
{
    drop_unused(cache);
    table_fini(&cache->by_text, NULL);
}

void task_options_put_back(struct task_options_cache *cache, struct task_options *t)
{
    cache->unused += --t->users == 0;
    if (cache->unused > UNUSED_MAX + cache->all.count / 2)
        drop_unused(cache);
}

static struct span before(struct span line, struct span rest)
{
    return span_trim((struct span){line.ptr, line.len - rest.len});
}

/* A command does not start with a dash, and no option has more than two values. */
static struct task_options *find_known(const struct task_options_cache *cache, struct span line,
                                       struct span *command)
{
    unsigned values = 2;

    for (*command = line; command->len && values <= 2; task_line_word(command)) {
        struct task_options *known;

        if (command->ptr[0] == '-')
            values = 0;
        else if ((known = table_get(&cache->by_text, before(line, *command))))
            return known;
        else
            values++;
    }
    return NULL;
}

static bool check_own(const struct options *own, struct error *err)
{
    for (const struct origin *given = own->origins; given < own->origins + own->norigins; given++)
        if (is_option_of_pool(given->name) ||
            span_among(
                given->name,
                "--report --ship --debug-rank --dry-run --doctor --status "
                "--keygen --version --help -v --stdin --report-pid --json "
                "--fold --summary "
                "--detach --attach --exec --cancel --job --ready --termination-log --local-output"))
            return fail(err, "%s is not an option for one task", given->source);
    if (own->apps.count > 1)
        return fail(err, "a task is one shell command, and not several programs");
    return own->apps.v[0].argv.count || fail(err, "there is no command after the options");
}

/* Only the parser knows which words are the options' values. OWN needs options_fini. */
static bool parse_own(struct options *own, const struct strv *env, struct span line,
                      struct span *command, struct error *err)
{
    struct strv words = {0};

    strv_add_words(&words, line);
    for (size_t i = 0; i < words.count; i++)
        if (span_is(span_of(words.v[i]), ":"))
            words.v[i][0] = '_'; /* a ":" for the shell must not start another program */

    bool valid = options_parse_line(own, words.v, env, err) && check_own(own, err);
    *command = line;
    for (size_t i = own->apps.v[0].argv.count; valid && i < words.count; i++)
        task_line_word(command);
    strv_fini(&words);
    return valid;
}

/* The hosts on the pool's command line are the pool's, and a task gets one slot of them. */
static void settle(struct options *o, const struct options *own)
{
    struct app *app = o->apps.v;

    xreplace(&app->hosts, own->apps.v[0].hosts);
    xreplace(&o->hostfile, own->hostfile);
    xreplace(&o->rankfile, own->rankfile);
    xreplace(&o->report, NULL);
    o->mapping.per_host = own->mapping.per_host;
    o->stdin_rank = NO_RANK;
    if (!app->count && !app->hosts && !o->rankfile)
        app->count = MAX(o->mapping.per_host, 1);
    strv_fini(&o->warnings);
    strv_add_all(&o->warnings, own->warnings.v);
}

static struct task_options *make(struct task_options_cache *cache, struct span text,
                                 const struct options *own, struct error *err)
{
    struct task_options *t = NEW(struct task_options);
    struct strv words = {0};

    t->text = span_dup(text);
    t->has_own_files = own->stdout_pattern || own->stderr_pattern;
    strv_add_all(&words, cache->argv + 1);
    strv_add_words(&words, text);
    strv_add_all(&words, (char *[]){"/bin/sh", "-c", NULL});

    bool valid = options_parse_as(&t->options, cache->argv[0], words.v, cache->env, err);
    strv_fini(&words);
    if (valid)
        settle(&t->options, own);
    if (!valid || !request_init(&t->plan, &t->demand, &t->options, cache->env, err)) {
        task_options_free(t);
        return NULL;
    }
    t->plan.job.is_task = t->plan.job.shares_env = true;
    list_append(&cache->all, &t->link);
    table_put(&cache->by_text, text, t);
    cache->unused++;
    return t;
}

struct task_options *task_options_get(struct task_options_cache *cache, struct span line,
                                      struct span *command, struct error *err)
{
    struct task_options *t = find_known(cache, line, command);
    struct options own;

    if (!t) {
        if (parse_own(&own, cache->env, line, command, err) &&
            !(t = table_get(&cache->by_text, before(line, *command))))
            t = make(cache, before(line, *command), &own, err);
        options_fini(&own);
    }
    if (t)
        cache->unused -= t->users++ == 0;
    return t;
}
