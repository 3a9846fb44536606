#include "boot/command.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"

static struct span map_self(void)
{
    int fd = process_open_self();
    void *bytes = MAP_FAILED;
    struct stat file;

    if (fd < 0)
        return NO_BYTES;
    if (fstat(fd, &file) == 0)
        bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return bytes == MAP_FAILED ? NO_BYTES : (struct span){bytes, (size_t)file.st_size};
}

void commands_init(struct commands *c, const struct setup *setup)
{
    *c = (struct commands){.setup = setup, .file = map_self()};
    c->agent = process_find(setup->agent.v[0], getenv("PATH"), NULL);
    if (!c->agent) /* on another host, the launcher's PATH may know better */
        c->agent = process_find(setup->agent.v[0], env_get(&setup->env, "PATH"), setup->directory);
    c->agent_error = errno;

    /* srun and qrsh export all of it. The others would override what we ask of srun. */
    for (char **entry = environ; *entry; entry++)
        if (!span_among(env_name(*entry),
                        "MUSTER_SECRET SLURM_NTASKS_PER_* SLURM_DISTRIBUTION SLURM_HOSTFILE "
                        "SLURM_LABELIO SLURM_STD*MODE"))
            strv_add(&c->env, *entry);
    env_set(&c->env, "SSH_ASKPASS_REQUIRE", "never");
}

void commands_fini(struct commands *c)
{
    if (c->file.len)
        munmap((void *)c->file.ptr, c->file.len);
    strv_fini(&c->env);
    free(c->agent);
}

enum method command_first_method(const struct setup *setup)
{
    if (setup->remote_path)
        return METHOD_DIRECT;
    /* One step cannot be tried again for just the hosts whose muster is of another build. */
    return setup->agent_kind == AGENT_SLURM ? METHOD_COPY : METHOD_LOOK;
}

static void add_step(const struct strv *hosts, struct strv *argv)
{
    struct buf list = {0};

    strv_add_words(argv,
                   SPAN("--overlap --mpi=none --ntasks-per-node=1 --cpu-bind=none --export=ALL "
                        "--kill-on-bad-exit=0 --wait=0 --input=all --job-name=musterd"));
    strv_add_take(argv, xformat("--nodes=%zu", hosts->count));
    strv_add_take(argv, xformat("--ntasks=%zu", hosts->count));
    buf_puts(&list, "--nodelist=");
    strv_join(hosts, ",", &list);
    strv_add(argv, buf_string(&list));
    buf_fini(&list);
}

static bool add_direct(const struct setup *setup, struct strv *argv, struct error *err)
{
    const char *path = setup->remote_path;

    if (!path && setup->own_path_is_safe && text_is_plain(setup->own_path))
        path = setup->own_path;
    if (!path) {
        fail(err,
             "%s ran no script, as if it had no stdin or no sh, and %s is not a path that is "
             "safe to run unseen",
             setup->agent.v[0], setup->own_path ? setup->own_path : "this muster's");
        return hint(err, "install muster there, and name it with --remote-path");
    }
    strv_add_all(argv, setup->daemon_wrapper.v);
    strv_add(argv, path);
    return true;
}

bool command_build(const struct commands *c, enum method method, const struct strv *hosts,
                   const struct summons *summons, struct strv *argv, struct buf *script,
                   struct error *err)
{
    const struct setup *setup = c->setup;
    struct strv words = {0};
    struct buf shown = {0};

    if (!c->agent) {
        fail(err, "cannot run %s: %s", setup->agent.v[0], explain(c->agent_error));
        return hint(err, "name the remote shell with --agent; --join needs none");
    }
    strv_add_all(argv, setup->agent.v);
    if (setup->agent_kind == AGENT_SLURM)
        add_step(hosts, argv);
    else
        strv_add(argv, hosts->v[0]);
    if (method == METHOD_DIRECT && !add_direct(setup, argv, err))
        return false;

    summons_words(summons, &words);
    if (method == METHOD_DIRECT) {
        strv_add_all(argv, words.v);
    } else {
        strv_add(argv, "sh");
        summons_script(&(struct script){&setup->daemon_wrapper, &words, setup->own_path,
                                        method == METHOD_LOOK, c->file.len},
                       script);
    }
    strv_join(argv, " ", &shown);
    trace("running %s", buf_string(&shown));
    buf_fini(&shown);
    strv_fini(&words);
    return true;
}
