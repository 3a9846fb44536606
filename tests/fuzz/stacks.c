/* What stacks are made from: a rank's files and memory, and what a daemon sends the launcher. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz/targets.h"
#include "stack/demangle.h"
#include "stack/python.h"
#include "stack/unwind.h"
#include "status/stack.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static int file_of(struct span bytes)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    require(file_write_all(fd, bytes));
    return fd;
}

static void require_one_frame(struct span line)
{
    require(!span_has(line, '\033'));
    frame_next(&line);
    require(!line.len);
}

void run_stack(struct span input)
{
    struct buf out = {0};

    stack_call(input, &out);
    stack_place(input, &out);
    stack_whereabouts(input, &out);
    stack_function(input, &out);
    require(!span_has(buf_span(&out), '\n'));
    stack_describe(input, &out);
    stack_names(input, &out);
    buf_fini(&out);
}

bool seed_stack(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "tmain thread\nspoll\nmPMPI_Recv\nmmpi_recv_f08_\nnf\ta.c:3\nnmain\ta.c:9\nn_start\n",
        "tchild\tpython\nkdo_wait\n!a "
        "note\nsread\nlc10d::Work::wait\nyall_reduce\tdistributed_c10d.py:7\n"
        "ptrain\ttrain.py:5\ntthread\tw\nolibgomp.so+0x1\n"};

    if (index < LENGTH(seeds))
        buf_puts(out, seeds[index]);
    return index < LENGTH(seeds);
}

/* The input is an ELF file, and also the memory of a process that has it mapped at address 0. */
enum { FUNCTION = 0x100, FUNCTION_SIZE = 0x40, INSIDE = FUNCTION + 0x10, STACK = 0x200 };

static void unwind_file(struct span input, struct buf *frames)
{
    struct module *module = NEW(struct module);
    struct mapping *whole = NEW(struct mapping);
    struct address_space space = {.memory.fd = file_of(input), .mappings = whole, .count = 1};
    struct registers registers = {
        .pc = INSIDE, .values[REGISTER_SP] = STACK, .known = REGISTER_BIT(REGISTER_SP)};
    struct table modules = {0};
    struct native_stack stack;

    *module = (struct module){.path = xstrdup("/solver"), .kind = FRAME_OWN, .is_open = true};
    *whole = (struct mapping){.end = input.len, .module = module};
    table_put(&modules, SPAN("solver"), module);
    image_init_take(&module->image, dup(space.memory.fd), 0);
    image_exported(&module->image, "solve");
    unwind(&space, registers, &stack);
    for (size_t i = 0; i < stack.count; i++) {
        struct span line = stack.frames[i].site ? site_frame(stack.frames[i].site) : NO_BYTES;

        require_one_frame(line);
        buf_add(frames, line);
    }
    address_space_fini(&space);
    modules_fini(&modules);
}

void run_image(struct span input)
{
    struct buf frames = {0};

    unwind_file(input, &frames);
    buf_fini(&frames);
}

#define LE32(value)                                                                                \
    (uint8_t)(value), (uint8_t)((uint32_t)(value) >> 8), (uint8_t)((uint32_t)(value) >> 16),       \
        (uint8_t)((uint32_t)(value) >> 24)
#define AT(field) offsetof(struct program, field)
#define SECTION(name, field)                                                                       \
    {                                                                                              \
        .sh_name = (name), .sh_addr = AT(field), .sh_offset = AT(field), .sh_size = sizeof p.field \
    }

/* One function that has called itself. Seed 0 has an index of .eh_frame and DWARF 5; seed 1 has no
 * index and DWARF 3. */
bool seed_image(unsigned index, struct buf *out)
{
    /* clang-format off */
    struct program {
        Elf64_Ehdr header;
        Elf64_Phdr segments[2];
        char before_stack[STACK - sizeof(Elf64_Ehdr) - 2 * sizeof(Elf64_Phdr)];
        uint64_t stack[4];
        uint8_t index[20], frames[52], lines[64];
        Elf64_Sym symbols[1];
        Elf64_Shdr sections[4];
        char names[48];
    } p = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64}, .e_phoff = AT(segments), .e_phnum = index ? 1 : 2,
                   .e_shoff = AT(sections), .e_shnum = 4},
        .segments = {{.p_type = PT_LOAD, .p_filesz = sizeof p},
                     {.p_type = PT_GNU_EH_FRAME, .p_vaddr = AT(index), .p_offset = AT(index), .p_filesz = 20}},
        .stack = {0, FUNCTION + 0x21, 0, STACK},
        .index = {1, 0x1b, 3, 0x3b, LE32(0), LE32(1), LE32(FUNCTION - AT(index)), LE32(AT(frames) + 24 - AT(index))},
        .frames = {/* CIE */ LE32(20), LE32(0), 1, 'z', 'R', 0, 1, 0x78, REGISTER_RETURN, 1, 0x1b,
                   0x0c, REGISTER_SP, 8, 0x80 | REGISTER_RETURN, 1, 0, 0,
                   /* FDE */ LE32(20), LE32(28), LE32(FUNCTION - AT(frames) - 32), LE32(FUNCTION_SIZE), 0,
                   0x41, 0x0e, 16, 0x0a, 0x48, 0x0b, 0},
        .lines = {LE32(60), 5, 0, 8, 0, LE32(30), 1, 1, 1, 0xfb, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1,
                  1, 1, 8, 0, 1, 1, 8, 2, 'x', 0, 'a', '.', 'c', 0, 0,
                  0, 9, 2, LE32(FUNCTION), LE32(0), 21, 2, 0x20, 3, 5, 1, 2, 0x20, 0, 1, 1},
        .symbols = {{.st_name = 38, .st_info = STT_FUNC, .st_value = FUNCTION, .st_size = FUNCTION_SIZE}},
        .sections = {SECTION(0, names), SECTION(8, symbols), SECTION(16, frames), SECTION(26, lines)},
        .names = ".strtab\0.symtab\0.eh_frame\0.debug_line\0solve",
    };
    static const uint8_t older[] = {LE32(60), 3, 0, LE32(32), 1, 1, 0xfb, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1,
                                    'd', 0, 0, '/', 'a', '.', 'c', 0, 0, 0, 0, 0};
    /* clang-format on */
    struct buf frames = {0};

    if (index == 1)
        memcpy(p.lines, older, sizeof older);
    buf_add(out, BYTES_OF(p));
    unwind_file(BYTES_OF(p), &frames);
    require(span_among(buf_span(&frames), "nsolve\ta.c:7\nnsolve\ta.c:12\n*"));
    buf_fini(&frames);
    return index < 2;
}

/* The input is a process's memory. Its first byte picks the version, and _PyRuntime follows. */
enum { RUNTIME = 8 };

static void read_python(struct span input, struct buf *frames)
{
    struct memory memory = {.fd = file_of(input)};
    struct python_stack stack;
    struct python py;

    if (python_init(&py, &memory, RUNTIME, input.len ? 9 + (uint8_t)input.ptr[0] % 8U : 0)) {
        python_copy_stack(&py, 0, UINT64_MAX, &stack);
        for (size_t i = 0; i < stack.count; i++) {
            require_one_frame(python_describe(&py, &stack.frames[i]));
            buf_add(frames, python_describe(&py, &stack.frames[i]));
        }
    }
    python_fini(&py);
    memory_fini(&memory);
}

void run_python(struct span input)
{
    struct buf frames = {0};

    read_python(input, &frames);
    buf_fini(&frames);
}

/* Python 3.12, with one frame. The structs overlap, so that most bytes matter. */
bool seed_python(unsigned index, struct buf *out)
{
    enum {
        INTERPRETER = 56,
        THREAD = 80,
        C_FRAME = 144,
        FRAME = 152,
        DUMMY = 224,
        CODE = 232,
        NAME = 376,
        TABLE = 424
    };
    static const uint64_t words[60] = {
        [0] = 12 - 9,
        [(RUNTIME + 40) / 8] = INTERPRETER,
        [(INTERPRETER + 72) / 8] = THREAD,
        [(THREAD + 56) / 8] = C_FRAME,
        [C_FRAME / 8] = FRAME,
        [FRAME / 8] = CODE,
        [(FRAME + 8) / 8] = DUMMY,
        [(FRAME + 56) / 8] = CODE + 192 + 2,
        [(DUMMY + 64) / 8] = 3ULL << 48,
        [(CODE + 64) / 8] = 40ULL << 32,
        [(CODE + 112) / 8] = NAME,
        [(CODE + 120) / 8] = NAME,
        [(CODE + 136) / 8] = TABLE,
        [(NAME + 16) / 8] = 2,
        [(NAME + 32) / 8] = 0x64,
        [(NAME + 40) / 8] = 'g' | 'o' << 8,
        [(TABLE + 16) / 8] = 5,
        [(TABLE + 32) / 8] = 0x04e80000d8, /* one line on; then two more */
    };
    struct buf frames = {0};

    buf_add(out, BYTES_OF(words));
    read_python(BYTES_OF(words), &frames);
    require(span_is(buf_span(&frames), "pgo\tgo:43\n"));
    buf_fini(&frames);
    return index == 0;
}

void run_demangle(struct span input)
{
    struct buf name = {0};

    demangle(input, &name);
    require(name.len <= 64 + input.len * input.len + 16 * input.len);
    buf_fini(&name);
}

bool seed_demangle(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "_ZNSt6vectorIN3c106IValueESaIS1_EE9push_backILi4ELNS0_4KindE2EEEvOS1_.cold",
        "_ZZN4gloo3Foo3runB5cxx11EvENKUlRKiE0_clES2_", "__grid_MOD_step._omp_fn.0@@V1"};

    if (index < LENGTH(seeds))
        buf_puts(out, seeds[index]);
    return index < LENGTH(seeds);
}
