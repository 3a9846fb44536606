#include "rank/mpi_detect.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/path.h"

enum { WORDS_TRIED = 64, SCRIPT_READ = 8192 };

enum file_kind { FILE_OTHER, FILE_PROGRAM, FILE_MPI_PROGRAM };

static enum file_kind kind_of(const char *path)
{
    struct elf elf;
    enum file_kind kind = elf_read(path, &elf) ? FILE_PROGRAM : FILE_OTHER;

    for (size_t i = 0; i < elf.needed.count; i++)
        if (span_among(span_of(elf.needed.v[i]), "libmpi.* libmpi_* libmpich* libmpifort*"))
            kind = FILE_MPI_PROGRAM;
    elf_fini(&elf);
    return kind;
}

static bool names_mpi_program(const struct program *p, struct span text, unsigned *budget)
{
    bool found = false;

    while (!found && *budget && text.len) {
        size_t length = 0;

        while (length < text.len && !strchr(" \t\n'\"`;&|()[],=", text.ptr[length]))
            length++;

        char *word = span_dup(span_take(&text, length));
        /* A bare word is far more often an argument, and PATH is long to search. */
        char *path = length ? path_find(word, ".", p->directory) : NULL;
        *budget -= length > 0;
        found = path && kind_of(path) == FILE_MPI_PROGRAM;
        span_take(&text, 1);
        free(word);
        free(path);
    }
    return found;
}

bool program_links_mpi(const struct program *p)
{
    unsigned budget = WORDS_TRIED;
    enum file_kind kind = kind_of(p->path);
    bool found = kind == FILE_MPI_PROGRAM;
    struct buf script = {0};

    for (size_t i = 1; !found && i < p->argv.count; i++)
        found = names_mpi_program(p, span_of(p->argv.v[i]), &budget);

    int fd = found || kind != FILE_OTHER ? -1 : open(p->path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        budget = 4 * WORDS_TRIED;
        found = buf_read(&script, fd, SCRIPT_READ) > 2 && script.ptr[0] == '#' &&
                names_mpi_program(p, buf_span(&script), &budget);
        close(fd);
    }
    buf_fini(&script);
    return found;
}
