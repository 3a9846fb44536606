#include "rank/site_files.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/elf.h"
#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "placement/environment.h"

enum { SITE_FILE_MAX = 1 << 20 };

struct search {
    const char *directory;
    const struct strv *env;
    struct strv libraries; /* pairs of entries: a library's name, then its path */
    struct strv *names;
};

/* The files of Open MPI, UCX and NCCL all have lines of NAME = VALUE. Open MPI's may also hold
 * "--mca NAME VALUE" and "-x NAME=VALUE", several to a line. */
void site_files_parse(struct span text, const char *prefix, struct strv *names)
{
    span_skip(&text, "\xef\xbb\xbf");
    while (text.len) {
        struct span whole = span_cut(&text, '\n'), line = span_trim(span_cut(&whole, '#'));

        if (line.len && line.ptr[0] != '-' && line.ptr[0] != ';' && span_has(line, '=')) {
            struct span name = span_trim(span_cut(&line, '='));

            strv_add_take(names, xformat("%s%.*s", prefix, SPAN_ARG(name)));
            continue;
        }
        while (line.len && line.ptr[0] == '-') {
            struct span option = span_word(&line), name = span_word(&line);
            bool is_parameter = span_among(option, "-mca --mca");

            name = span_cut(&name, '=');
            strv_add_take(names, xformat("%s%.*s", is_parameter ? prefix : "", SPAN_ARG(name)));
            if (is_parameter)
                span_word(&line);
            line = span_trim(line);
        }
    }
}

/* Reads the file whose path is PLACE followed by REST. Does nothing if PLACE is NULL. */
static void read_file(struct search *s, const char *prefix, const char *place, const char *rest)
{
    if (!place)
        return;

    char *joined = xformat("%s%s", place, rest), *path = file_resolve(s->directory, joined);
    struct buf text = {0};

    if (file_read(path, SITE_FILE_MAX, &text))
        site_files_parse(buf_span(&text), prefix, s->names);
    buf_fini(&text);
    free(joined);
    free(path);
}

/* Returns the prefix under which LIBRARY is installed, or NULL. A script or a Python program does
 * not list its libraries, so for those the environment decides: first LD_LIBRARY_PATH, and then the
 * library's TOOL, which a module or a conda environment puts first in PATH. */
static char *find_prefix(const struct search *s, const char *library, const char *tool)
{
    const char *list = env_get(s->env, "LD_LIBRARY_PATH");
    char *prefix = NULL, *path;

    for (size_t i = 0; i + 1 < s->libraries.count; i += 2)
        if (strncmp(s->libraries.v[i], library, strlen(library)) == 0)
            return path_prefix(s->libraries.v[i + 1]);
    for (struct span rest = span_of(list ? list : ""); !prefix && rest.len;) {
        struct span place = span_cut(&rest, ':');

        path = xformat("%.*s/%s", SPAN_ARG(place), library);
        prefix = path_prefix(path);
        free(path);
    }
    if (!prefix) {
        path = path_find(tool, env_get(s->env, "PATH"), s->directory);
        prefix = path_prefix(path);
        free(path);
    }
    return prefix;
}

/* Returns the directory of Open MPI's configuration files, or NULL. The caller frees it. */
static char *open_mpi_directory(const struct search *s)
{
    const char *named = env_get(s->env, "OPAL_SYSCONFDIR"), *moved = env_get(s->env, "OPAL_PREFIX");

    if (named)
        return xstrdup(named);

    char *prefix = moved ? xstrdup(moved) : find_prefix(s, "libopen-pal.so", "ompi_info");
    char *directory = !prefix                       ? NULL
                      : strcmp(prefix, "/usr") == 0 ? xstrdup("/etc/openmpi")
                                                    : xformat("%s/etc", prefix);
    free(prefix);
    return directory;
}

char *site_files_open_mpi_directory(const struct strv *libraries, const char *directory,
                                    const struct strv *env)
{
    return open_mpi_directory(
        &(struct search){.directory = directory, .env = env, .libraries = *libraries});
}

static void read_open_mpi_list(struct search *s, const char *list)
{
    for (struct span rest = span_of(list ? list : ""); rest.len;) {
        for (struct span part = span_cut(&rest, ','); part.len;) {
            char *path = span_dup(span_cut(&part, ':'));

            read_file(s, "OMPI_MCA_", path, "");
            free(path);
        }
    }
}

static void read_open_mpi(struct search *s)
{
    const char *instead = env_get(s->env, "OMPI_MCA_mca_base_param_files");
    char *directory = open_mpi_directory(s);

    if (!instead)
        instead = env_get(s->env, "OMPI_MCA_mca_param_files");
    read_open_mpi_list(s, instead);
    read_open_mpi_list(s, env_get(s->env, "OMPI_MCA_mca_base_param_file_prefix"));
    read_open_mpi_list(s, env_get(s->env, "OMPI_MCA_mca_base_envar_file_prefix"));
    if (!instead) {
        read_file(s, "OMPI_MCA_", env_get(s->env, "HOME"), "/.openmpi/mca-params.conf");
        read_file(s, "OMPI_MCA_", directory, "/openmpi-mca-params.conf");
    }
    read_file(s, "OMPI_MCA_", directory, "/openmpi-mca-params-override.conf");
    free(directory);
}

static void read_ucx(struct search *s)
{
    char *prefix = find_prefix(s, "libucs.so", "ucx_info");

    read_file(s, "", "/etc/ucx", "/ucx.conf");
    read_file(s, "", prefix, "/etc/ucx.conf");
    read_file(s, "", prefix, "/etc/ucx/ucx.conf");
    read_file(s, "", env_get(s->env, "HOME"), "/ucx.conf");
    read_file(s, "", env_get(s->env, "UCX_CONFIG_DIR"), "/ucx.conf");
    read_file(s, "", ".", "/ucx.conf");
    free(prefix);
}

/* AMD's RCCL reads the same settings as NCCL, from files named rccl.conf. */
void site_files_read_nccl(const char *directory, const struct strv *env, struct strv *names)
{
    struct search *s = &(struct search){.directory = directory, .env = env, .names = names};
    const char *named = env_get(s->env, "NCCL_CONF_FILE"), *home = env_get(s->env, "HOME");

    if (named && *named) {
        read_file(s, "", named, "");
    } else {
        read_file(s, "", home, "/.nccl.conf");
        read_file(s, "", home, "/.rccl.conf");
    }
    read_file(s, "", "/etc", "/nccl.conf");
    read_file(s, "", "/etc", "/rccl.conf");
}

void site_files_read(const char *program, const char *directory, const struct strv *env,
                     struct strv *names)
{
    struct search s = {.directory = directory, .env = env, .names = names};
    struct strv missing = {0};
    struct elf elf = {0};

    if (program && elf_read(program, &elf))
        elf_list_libraries(&elf, program, env->v, &s.libraries, &missing);
    read_open_mpi(&s);
    read_ucx(&s);
    elf_fini(&elf);
    strv_fini(&missing);
    strv_fini(&s.libraries);
}

/* Appends all that site_files_read depends on, besides the files. */
static void describe_question(const char *program, const char *directory, const struct strv *env,
                              struct buf *out)
{
    buf_text(out, program);
    buf_text(out, directory);
    environment_encode_matches(env, "HOME PATH LD_* OPAL_* OMPI_MCA_mca_* UCX_CONFIG_DIR", out);
}

void site_files_read_recent(const char *program, const char *directory, const struct strv *env,
                            struct strv *names)
{
    enum { VALID_US = 1000000 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held while a file is read */
    static struct {
        struct buf question;
        struct strv names;
        uint64_t valid_until_us;
    } last;
    struct buf question = {0};
    uint64_t now = clock_us();

    describe_question(program, directory, env, &question);
    pthread_mutex_lock(&lock);
    if (now >= last.valid_until_us || !span_equal(buf_span(&question), buf_span(&last.question))) {
        struct strv found = {0};

        pthread_mutex_unlock(&lock);
        site_files_read(program, directory, env, &found);
        pthread_mutex_lock(&lock);
        strv_fini(&last.names);
        last.names = found;
        buf_clear(&last.question);
        buf_add(&last.question, buf_span(&question));
        last.valid_until_us = now + VALID_US;
    }
    strv_add_all(names, last.names.v);
    pthread_mutex_unlock(&lock);
    buf_fini(&question);
}
