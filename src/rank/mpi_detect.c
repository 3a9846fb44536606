#include "rank/mpi_detect.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/env.h"
#include "base/file.h"
#include "base/path.h"

enum { WORDS_TRIED = 256, PATH_SEARCHES = 8, SCRIPTS_READ = 4, SCRIPT_BYTES = 8192 };

static const char mpi_libraries[] = "libmpi.* libmpi_* libmpich* libmpifort*";
/* The number of libmpi.so is 20 in Open MPI 2, and 40 from 3 to 5. IBM's is derived from it. */
static const char open_mpi_libraries[] = "libmpi.so.20 libmpi.so.40 libmpi_mpifh* libmpi_usempi* "
                                         "libmpi_cxx.* libmpi_ibm* libopen-pal.* liboshmem.*";
/* Cray MPICH names its library after the compiler, as in libmpi_gnu_123.so.12. */
static const char cray_libraries[] = "libmpi_cray* libmpi_gnu* libmpi_intel* libmpi_nvidia* "
                                     "libmpi_aocc* libmpi_amd* libmpich_cray* libmpich_gnu*";
/* These programs run a command that follows them. Only such a command is looked up in PATH. */
static const char runners[] = "exec env nice time timeout numactl taskset stdbuf valgrind perf";
/* These programs take a file as an argument without running it. */
static const char file_tools[] = "ls stat file cat cp du ldd grep md5sum sha256sum";

struct search {
    struct program *program;
    unsigned words, path_searches; /* how many more of each may be tried */
    struct strv scripts;           /* files that may be scripts, to be read later */
    enum mpi_library found;
    char *file; /* the program that links the library found */
};

static void examine(struct search *s, const char *path)
{
    struct elf elf;

    if (!elf_read(path, &elf) && s->scripts.count < SCRIPTS_READ)
        strv_add(&s->scripts, path);
    for (size_t i = 0; i < elf.needed.count; i++) {
        struct span name = span_of(elf.needed.v[i]);

        if (span_among(name, open_mpi_libraries))
            s->found = MPI_OPEN_MPI;
        else if (span_among(name, cray_libraries))
            s->found = MPI_CRAY;
        else if (!s->found && span_among(name, mpi_libraries))
            s->found = MPI_OTHER;
    }
    if (s->found && !s->file)
        s->file = xstrdup(path);
    elf_fini(&elf);
}

/* Replaces a leading $NAME or ${NAME} with the rank's value. The caller frees the result. */
static char *expand(const struct search *s, struct span word)
{
    struct span rest = word;
    size_t length = 0;

    if (!span_skip(&rest, "${") && !span_skip(&rest, "$"))
        return span_dup(word);
    while (length < rest.len &&
           (isalnum((unsigned char)rest.ptr[length]) || rest.ptr[length] == '_'))
        length++;

    char *name = span_dup(span_take(&rest, length));
    const char *value = env_get(&s->program->env.env, name);
    span_skip(&rest, "}");
    free(name);
    return xformat("%s%.*s", value ? value : "", SPAN_ARG(rest));
}

/* Examines the program that WORD names, if any. BESIDE is NULL, or the directory of the script in
 * which WORD stands. */
static void try_word(struct search *s, struct span word, bool may_be_in_path, const char *beside)
{
    const struct program *p = s->program;
    bool searches = may_be_in_path && s->path_searches && isalpha((unsigned char)word.ptr[0]);
    char *name = expand(s, word);
    char *path = name[0] ? path_find(name, searches ? p->search_path : ".", p->directory) : NULL;

    if (!path && beside && name[0] == '/') /* what is left of $(dirname $0)/solver */
        path = path_find(name + 1, ".", beside);
    if (path)
        examine(s, path);
    s->words--;
    s->path_searches -= searches;
    free(name);
    free(path);
}

/* *AFTER_RUNNER says whether the command so far has one of the runners. */
static void try_words(struct search *s, struct span text, bool *after_runner, const char *beside)
{
    /* GROMACS refuses to run if OMP_NUM_THREADS differs from its own option. */
    s->program->sets_threads |= memmem(text.ptr, text.len, "-ntomp", strlen("-ntomp")) != NULL;
    while (!s->found && s->words && text.len) {
        size_t length = 0;

        while (length < text.len && !strchr(" \t\r\n'\"`;&|()[],=", text.ptr[length]))
            length++;

        struct span word = span_take(&text, length);
        if (span_among(word, runners))
            *after_runner = true;
        else if (word.len && word.ptr[0] != '-')
            try_word(s, word, *after_runner, beside);
        span_take(&text, 1);
    }
}

static void read_script(struct search *s, const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *copy = xstrdup(path);
    const char *directory = dirname(copy);
    struct buf script = {0};

    if (fd >= 0 && buf_read(&script, fd, SCRIPT_BYTES) > 2 && script.ptr[0] == '#') {
        for (struct span rest = buf_span(&script); rest.len;) {
            struct span line = span_trim(span_cut(&rest, '\n'));

            if (!span_skip(&line, "#"))
                try_words(s, line, &(bool){false}, directory);
        }
    }
    if (fd >= 0)
        close(fd);
    buf_fini(&script);
    free(copy);
}

static struct search search(struct program *p)
{
    struct search s = {p, WORDS_TRIED / 4, PATH_SEARCHES};
    struct span name = span_of(file_base_name(p->path));
    bool after_runner = span_among(name, runners);

    if (!span_among(span_of(p->path), "/bin/sh /bin/bash")) /* most tasks run these */
        examine(&s, p->path);
    for (size_t i = 1; !span_among(name, file_tools) && i < p->argv.count; i++)
        try_words(&s, span_of(p->argv.v[i]), &after_runner, NULL);
    s.words = WORDS_TRIED;
    for (size_t i = 0; !s.found && i < s.scripts.count; i++)
        read_script(&s, s.scripts.v[i]);
    strv_fini(&s.scripts);
    return s;
}

enum mpi_library program_mpi_library(struct program *p)
{
    struct search s = search(p);

    free(s.file);
    return s.found;
}

char *program_mpi_file(struct program *p)
{
    return search(p).file;
}
