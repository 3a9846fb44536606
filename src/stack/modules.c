#include "stack/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "stack/demangle.h"

static enum frame_kind classify(const char *path)
{
    struct span whole = span_of(path), name = span_of(file_base_name(path));

    if (span_among(name, "libc.* libc-* ld-* libpthread* libdl.* librt.* libm.* libstdc++* libc++* "
                         "libgcc_s* [vdso]"))
        return FRAME_SYSTEM;
    if (span_among(name, "libgomp* libomp* libiomp*"))
        return FRAME_OPENMP;
    if (span_among(name, "libmpi.* libmpi_* libmpich* libmpifort*"))
        return FRAME_MPI;
    if (span_among(name, "python* libpython*") || span_has_text(whole, "/lib-dynload/"))
        return FRAME_INTERPRETER;
    if (span_has_text(name, ".so") &&
        (span_has_text(whole, "/lib/") || span_has_text(whole, "/lib64/")))
        return FRAME_LIBRARY;
    return FRAME_OWN;
}

static void site_free(void *ctx)
{
    struct site *site = ctx;

    buf_fini(&site->frame);
    free(site);
}

static void module_free(void *ctx)
{
    struct module *module = ctx;

    if (module->is_open)
        image_fini(&module->image);
    line_index_fini(&module->lines);
    table_fini(&module->sites, site_free);
    free(module->path);
    free(module);
}

void modules_fini(struct table *modules)
{
    table_fini(modules, module_free);
}

/* IDENTITY is the end of a line of /proc/PID/maps: the device, the inode and the path. */
static struct module *find_module(struct table *modules, struct span identity)
{
    struct module *module = table_get(modules, identity);
    struct span path = identity;

    span_word(&path);
    span_word(&path);
    path = span_trim(path);
    if (module || !span_among(path, "/* [vdso]"))
        return module;
    module = NEW(struct module);
    module->path = span_dup(path);
    module->kind = classify(module->path);
    table_put(modules, identity, module);
    return module;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void read_mappings(struct address_space *space, struct table *modules)
{
    struct span last_file = NO_BYTES;
    struct buf text = {0};
    uint64_t file_start = 0;

    file_read_at(&text, "/proc/%d/maps", space->pid);
    for (struct span lines = span_of(buf_string(&text)); lines.len;) {
        struct span line = span_cut(&lines, '\n'), range = span_word(&line),
                    permissions = span_word(&line);
        uint64_t offset = strtoull(span_word(&line).ptr, NULL, 16);
        struct mapping *m = PUSH(space->mappings, space->count);

        m->start = strtoull(span_cut(&range, '-').ptr, NULL, 16);
        m->end = strtoull(range.ptr, NULL, 16);
        /* Several segments of a small file can start in its first page. */
        if (offset == 0 && (span_has(line, '/') || span_has(line, '[')) &&
            !span_equal(line, last_file)) {
            file_start = m->start;
            last_file = line;
        }
        m->file_start = span_equal(line, last_file) ? file_start : m->start - offset;
        m->module = span_has(permissions, 'x') ? find_module(modules, line) : NULL;
    }
    buf_fini(&text);
}

bool address_space_open(struct address_space *space, pid_t pid, struct table *modules)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    *space = (struct address_space){.pid = pid, .memory.fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (space->memory.fd >= 0)
        read_mappings(space, modules);
    return space->memory.fd >= 0;
}

void address_space_fini(struct address_space *space)
{
    memory_fini(&space->memory);
    free(space->mappings);
}

const struct mapping *mapping_from(const struct address_space *space, uint64_t address)
{
    size_t low = 0;

    for (size_t high = space->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (address < space->mappings[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    return low < space->count ? &space->mappings[low] : NULL;
}

const struct mapping *mapping_at(const struct address_space *space, uint64_t address)
{
    const struct mapping *m = mapping_from(space, address);

    return m && m->start <= address ? m : NULL;
}

/* Opens PATH if it is the file that is mapped. The first bytes hold the headers and the build id.
 */
static int open_if_same(const struct address_space *space, const struct mapping *m,
                        const char *path)
{
    char on_disk[1024], mapped[sizeof on_disk];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 ||
        (pread(fd, on_disk, sizeof on_disk, 0) == sizeof on_disk &&
         pread(space->memory.fd, mapped, sizeof mapped, (off_t)m->file_start) == sizeof mapped &&
         memcmp(on_disk, mapped, sizeof mapped) == 0))
        return fd;
    close(fd);
    return -1;
}

/* The path is the container's for a process in a mount namespace, and ours after a plain chroot. A
 * program that has been deleted or rebuilt is still at /proc/PID/exe. For the vDSO, and a library
 * that has been replaced, there is only what is mapped: unwinding works, but a library's names are
 * lost. */
static struct image *open_image(const struct address_space *space, const struct mapping *m)
{
    struct module *module = m->module;

    if (module->is_open)
        return &module->image;

    char *paths[] = {xformat("/proc/%d/root%s", space->pid, module->path), xstrdup(module->path),
                     xformat("/proc/%d/exe", space->pid)};
    int fd = -1;
    for (size_t i = 0; i < LENGTH(paths); i++) {
        if (fd < 0 && module->path[0] == '/')
            fd = open_if_same(space, m, paths[i]);
        free(paths[i]);
    }
    if (fd >= 0)
        image_init_take(&module->image, fd, 0);
    else
        image_init_take(&module->image, fcntl(space->memory.fd, F_DUPFD_CLOEXEC, 0), m->file_start);
    module->is_open = true;
    return &module->image;
}

/* What the loader has added to the addresses in the file. */
static uint64_t load_bias(const struct address_space *space, const struct mapping *m)
{
    const struct extent *first = open_image(space, m)->loaded;

    return m->file_start - (first->address - first->offset);
}

uint64_t mapping_symbol(struct address_space *space, const struct mapping *mapping,
                        const char *name)
{
    uint64_t address = image_exported(open_image(space, mapping), name);

    return address ? address + load_bias(space, mapping) : 0;
}

struct site *site_at(struct address_space *space, uint64_t address)
{
    const struct mapping *m = mapping_at(space, address);

    if (!m || !m->module)
        return NULL;
    address -= load_bias(space, m);

    struct site *site = table_get(&m->module->sites, BYTES_OF(address));
    if (!site) {
        site = NEW(struct site);
        site->module = m->module;
        site->address = address;
        site->has_row = cfi_find(&m->module->image, address, &site->row);
        table_put(&m->module->sites, BYTES_OF(address), site);
    }
    return site;
}

struct span site_frame(struct site *site)
{
    struct module *module = site->module;
    struct buf room = {0}, name = {0}, source = {0};

    if (site->frame.len)
        return buf_span(&site->frame);
    demangle(image_function(&module->image, site->address, &room), &name);
    if (!name.len)
        buf_printf(&name, "%s+0x%" PRIx64, file_base_name(module->path), site->address);
    if (module->kind == FRAME_OWN || module->kind == FRAME_LIBRARY) /* no other line is shown */
        lines_find(&module->image, &module->lines, site->address, &source);
    frame_add(&site->frame, module->kind, buf_span(&name), buf_span(&source));
    buf_fini(&room);
    buf_fini(&name);
    buf_fini(&source);
    return buf_span(&site->frame);
}
