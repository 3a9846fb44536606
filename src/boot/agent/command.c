#include "boot/agent/command.h"

#include <errno.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "boot/agent/step_environment.h"

static struct span map_self(void)
{
    int fd = path_open_self();
    void *bytes = MAP_FAILED;
    struct stat file;

    if (fd < 0)
        return NO_BYTES;
    if (fstat(fd, &file) == 0)
        bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return bytes == MAP_FAILED ? NO_BYTES : (struct span){bytes, (size_t)file.st_size};
}

void commands_init(struct commands *c, const struct tree_config *config)
{
    *c = (struct commands){.config = config, .file = map_self()};
    c->agent = path_find(config->agent.v[0], getenv("PATH"), NULL);
    if (!c->agent) /* a daemon's PATH may lack a directory that the launcher's has */
        c->agent =
            path_find(config->agent.v[0], config->agent_search_path, config->agent_directory);
    c->agent_error = errno;

    /* A batch system's agent passes its whole environment on to the other host. */
    strv_add_all(&c->env, environ);
    env_unset(&c->env, "MUSTER_SECRET");
    env_set(&c->env, "SSH_ASKPASS_REQUIRE", "never");
    if (config->agent_kind == AGENT_SLURM)
        step_environment_prepare(&c->env);
}

void commands_fini(struct commands *c)
{
    if (c->file.len)
        munmap((void *)c->file.ptr, c->file.len);
    strv_fini(&c->env);
    free(c->agent);
}

enum method command_first_method(const struct tree_config *config)
{
    if (config->remote_path || config->agent_kind == AGENT_PBS)
        return METHOD_DIRECT;
    /* A step's hosts all start in one way, and an installed muster may be missing from some. */
    if (config->agent_kind == AGENT_SLURM)
        return METHOD_COPY;
    /* ssh and rsh are known to pass their command to a shell. */
    return span_among(span_of(basename(config->agent.v[0])), "ssh rsh") &&
                   !config->daemon_wrapper.count &&
                   (!config->own_path || text_is_plain(config->own_path))
               ? METHOD_INLINE
               : METHOD_LOOK;
}

static bool add_direct(const struct tree_config *config, const struct contact *contact,
                       struct strv *argv, struct error *err)
{
    const char *path = config->remote_path;

    if (!path && config->own_path_is_safe && text_is_plain(config->own_path))
        path = config->own_path;
    if (!path) {
        fail(err, "%s %s, and %s is not a path that is safe to run unseen", config->agent.v[0],
             config->agent_kind == AGENT_PBS ? "has no stdin to copy muster through"
                                             : "ran no script, as if it had no stdin or no sh",
             config->own_path ? config->own_path : "this muster's");
        return hint(err, "install muster there, and name it with --remote-path");
    }
    if (contact->kind != CONTACT_CONFIRM)
        strv_add_all(argv, config->daemon_wrapper.v);
    strv_add(argv, path);
    return true;
}

void command_begin(const struct commands *c, bool debugging, struct strv *argv)
{
    char *const *agent = c->config->agent.v;

    strv_add(argv, agent[0]);
    if (debugging && span_is(span_of(file_base_name(agent[0])), "ssh"))
        strv_add(argv, "-oLogLevel=DEBUG1"); /* ssh takes the first value that it is given */
    strv_add_all(argv, agent + 1);
}

bool command_build(const struct commands *c, enum method method, const struct strv *hosts,
                   const struct slurm_step *step, const struct contact *contact, struct strv *argv,
                   struct buf *script, struct error *err)
{
    const struct tree_config *config = c->config;
    struct strv words = {0};
    struct buf shown = {0};

    if (!c->agent) {
        fail(err, "cannot run %s: %s", config->agent.v[0], explain(c->agent_error));
        return hint(err, "name the remote shell with --agent; --join needs none");
    }
    if (config->agent_kind == AGENT_SLURM)
        slurm_step_arguments(step, hosts, argv);
    else
        strv_add(argv, hosts->v[0]);
    if (method == METHOD_DIRECT && !add_direct(config, contact, argv, err))
        return false;

    contact_words(contact, &words);
    if (method == METHOD_DIRECT) {
        strv_add_all(argv, words.v);
    } else {
        script_write(&(struct script){.wrapper = &config->daemon_wrapper,
                                      .words = &words,
                                      .installed = config->own_path,
                                      .careful = method == METHOD_COPY,
                                      .file_size = c->file.len},
                     script);
        if (method == METHOD_LOOK || method == METHOD_COPY)
            strv_add(argv, "sh");
    }
    strv_join(argv, " ", &shown);
    trace("running %s%s", buf_string(&shown), method == METHOD_INLINE ? " with a script" : "");
    if (method == METHOD_INLINE)
        strv_add_take(argv, script_for_login_shell(buf_string(script)));
    if (script->len)
        buf_u8(script, '\n');
    buf_fini(&shown);
    strv_fini(&words);
    return true;
}
