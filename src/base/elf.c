#include "base/elf.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/spawn.h"

enum { SEGMENTS_MAX = 64, DYNAMIC_MAX = 512, STRINGS_MAX = 4 << 20 };

static char *string_at(int fd, uint64_t offset)
{
    char text[PATH_MAX] = "";

    return xstrdup(pread(fd, text, sizeof text - 1, (off_t)offset) > 0 ? text : "");
}

static size_t read_array(int fd, uint64_t offset, void *array, size_t count, size_t size)
{
    ssize_t got = pread(fd, array, count * size, (off_t)offset);

    return got > 0 ? (size_t)got / size : 0;
}

static void read_dynamic(int fd, const Elf64_Phdr *dynamic, const Elf64_Phdr *segments,
                         size_t count, struct elf *out)
{
    Elf64_Dyn entries[DYNAMIC_MAX];
    size_t nentries =
        read_array(fd, dynamic->p_offset, entries,
                   MIN(dynamic->p_filesz / sizeof *entries, DYNAMIC_MAX), sizeof *entries);

    for (size_t i = 0; i < nentries; i++) {
        if (entries[i].d_tag == DT_STRSZ)
            out->strings_size = entries[i].d_un.d_val;
        for (const Elf64_Phdr *s = segments; s < segments + count; s++)
            if (entries[i].d_tag == DT_STRTAB && s->p_type == PT_LOAD &&
                entries[i].d_un.d_ptr - s->p_vaddr < s->p_filesz)
                out->strings = entries[i].d_un.d_ptr - s->p_vaddr + s->p_offset;
    }
    for (size_t i = 0; out->loader && out->strings && i < nentries; i++)
        if (entries[i].d_tag == DT_NEEDED)
            strv_add_take(&out->needed, string_at(fd, out->strings + entries[i].d_un.d_val));
}

bool elf_read(const char *path, struct elf *out)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    Elf64_Phdr segments[SEGMENTS_MAX];
    Elf64_Ehdr header;

    *out = (struct elf){0};
    if (fd < 0)
        return false;

    bool valid = read_array(fd, 0, &header, 1, sizeof header) &&
                 memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                 header.e_ident[EI_CLASS] == ELFCLASS64;
    size_t count = valid ? read_array(fd, header.e_phoff, segments,
                                      MIN(header.e_phnum, SEGMENTS_MAX), sizeof *segments)
                         : 0;
    for (const Elf64_Phdr *s = segments; s < segments + count; s++) {
        if (s->p_type == PT_INTERP && !out->loader)
            out->loader = string_at(fd, s->p_offset);
        if (s->p_type == PT_DYNAMIC)
            read_dynamic(fd, s, segments, count, out);
    }
    close(fd);
    return valid;
}

void elf_fini(struct elf *elf)
{
    free(elf->loader);
    strv_fini(&elf->needed);
}

bool elf_has_symbol_starting(const char *path, const char *start)
{
    struct elf elf;
    int fd = elf_read(path, &elf) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    size_t size = MIN(elf.strings_size, STRINGS_MAX);
    char *names = xcalloc(size + 1, 1);
    bool found = false;

    if (fd >= 0) {
        read_array(fd, elf.strings, names, size, 1);
        close(fd);
    }
    for (const char *name = names; !found && name < names + size; name += strlen(name) + 1)
        found = strncmp(name, start, strlen(start)) == 0;
    free(names);
    elf_fini(&elf);
    return found;
}

void elf_list_libraries(const struct elf *elf, const char *path, char *const *envp,
                        struct strv *found, struct strv *missing)
{
    struct strv env = {0};
    struct buf text = {0};

    if (!elf->loader)
        return;
    /* glibc's --list stops at the first missing library; this variable makes it name them all. */
    bool musl = strstr(elf->loader, "musl");
    strv_add_all(&env, envp);
    env_set(&env, "LD_TRACE_LOADED_OBJECTS", "1");
    process_capture(musl ? (char *[]){elf->loader, "--list", (char *)path, NULL}
                         : (char *[]){elf->loader, (char *)path, NULL},
                    env.v, &text);

    /* Lines are "NAME => PATH (ADDRESS)" or "NAME => not found". */
    for (struct span rest = buf_span(&text); rest.len;) {
        struct span line = span_cut(&rest, '\n'), name = span_word(&line);

        if (!span_is(span_word(&line), "=>"))
            continue;

        const char *address = memrchr(line.ptr, '(', line.len);
        strv_add_take(address ? found : missing, span_dup(name));
        if (address)
            strv_add_take(found,
                          span_dup(span_trim(span_take(&line, (size_t)(address - line.ptr)))));
    }
    buf_fini(&text);
    strv_fini(&env);
}
