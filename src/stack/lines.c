/* The format is in section 6.2 of DWARF 5, and versions 2 to 4 differ only in the header. Each
 * compilation unit has a program that, when run, yields a table of addresses and lines. */
#include "stack/lines.h"

#include "stack/dwarf.h"

enum { SECTION_MAX = 128 << 20 }; /* what is beyond this would take seconds to index */

enum {
    LNS_EXTENDED,
    LNS_COPY,
    LNS_ADVANCE_PC,
    LNS_ADVANCE_LINE,
    LNS_SET_FILE,
    LNS_CONST_ADD_PC = 8,
    LNS_FIXED_ADVANCE_PC
};
enum { LNE_END_SEQUENCE = 1, LNE_SET_ADDRESS };
enum { LNCT_PATH = 1 };
enum {
    FORM_DATA2 = 0x05,
    FORM_STRING = 0x08,
    FORM_DATA1 = 0x0b,
    FORM_UDATA = 0x0f,
    FORM_DATA16 = 0x1e,
    FORM_LINE_STRP
};

struct unit {
    uint64_t version, size; /* SIZE includes the length field */
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    struct span operand_counts; /* of each standard opcode */
    struct reader names;        /* the tables of directories and files */
    struct reader program;
};

struct row {
    uint64_t address, file, line;
    bool ends_sequence; /* ADDRESS is just past a run of code */
};

static struct unit read_unit(const struct image *image, uint64_t offset, struct buf *room)
{
    const struct extent *section = &image->sections[SECTION_DEBUG_LINE];
    struct reader r = reader_of(image_read(image, section->offset + offset, 4, room));
    uint64_t length = dwarf_unsigned(&r, 4);
    struct unit u = {.size = length ? 4 + length : SECTION_MAX};

    r = reader_of(
        image_read(image, section->offset + offset + 4, MIN(length, section->size - offset), room));
    u.version = dwarf_unsigned(&r, 2);
    reader_take(&r, u.version >= 5 ? 2 : 0); /* the sizes of an address and a segment */

    struct reader header = reader_of(reader_take(&r, dwarf_unsigned(&r, 4)));
    u.instruction_size = reader_u8(&header);
    reader_take(&header,
                u.version >= 4 ? 2 : 1); /* the operations per instruction; default_is_stmt */
    u.line_base = (int8_t)reader_u8(&header);
    u.line_range = reader_u8(&header);
    u.first_special = reader_u8(&header);
    u.operand_counts = reader_take(&header, (size_t)u.first_special - 1);
    reader_require(&r, !header.failed && u.line_range && u.version >= 2 && u.version <= 5);
    u.names = header;
    u.program = r;
    return u;
}

static void run_extended(struct reader *program, struct row *row)
{
    struct reader r = reader_of(reader_take(program, dwarf_uleb(program)));
    uint8_t op = reader_u8(&r);

    row->ends_sequence = op == LNE_END_SEQUENCE;
    if (op == LNE_SET_ADDRESS)
        row->address = dwarf_unsigned(&r, 8);
}

/* Runs the program until it yields a row. Start with a ROW that ends a sequence. */
static bool next_row(struct unit *u, struct row *row)
{
    struct reader *r = &u->program;

    if (row->ends_sequence)
        *row = (struct row){.file = 1, .line = 1};
    while (reader_more(r) && !row->ends_sequence) {
        unsigned op = reader_u8(r);

        if (op >= u->first_special) {
            op -= u->first_special;
            row->address += (uint64_t)(op / u->line_range) * u->instruction_size;
            row->line += (uint64_t)(u->line_base + (int)(op % u->line_range));
            return true;
        }
        switch (op) {
        case LNS_EXTENDED:
            run_extended(r, row);
            break;
        case LNS_COPY:
            return true;
        case LNS_ADVANCE_PC:
            row->address += dwarf_uleb(r) * u->instruction_size;
            break;
        case LNS_ADVANCE_LINE:
            row->line += (uint64_t)dwarf_sleb(r);
            break;
        case LNS_SET_FILE:
            row->file = dwarf_uleb(r);
            break;
        case LNS_CONST_ADD_PC:
            row->address +=
                (uint64_t)((255U - u->first_special) / u->line_range) * u->instruction_size;
            break;
        case LNS_FIXED_ADVANCE_PC:
            row->address += dwarf_unsigned(r, 2);
            break;
        default:
            for (uint8_t n = (uint8_t)u->operand_counts.ptr[op - 1]; n; n--)
                dwarf_uleb(r);
        }
    }
    return row->ends_sequence;
}

static void build_index(const struct image *image, struct line_index *index, struct buf *room)
{
    uint64_t size = MIN(image->sections[SECTION_DEBUG_LINE].size, SECTION_MAX);

    index->is_built = true;
    for (uint64_t offset = 0; offset < size;) {
        struct unit u = read_unit(image, offset, room);
        struct row row = {.ends_sequence = true};

        while (next_row(&u, &row)) {
            uint64_t start = row.address;

            while (!row.ends_sequence && next_row(&u, &row))
                continue;
            if (start) /* the linker moves the lines of code that it discards to address 0 */
                *PUSH(index->ranges, index->count) =
                    (struct line_range){.start = start, .end = row.address, .unit = offset};
        }
        offset += u.size;
    }
}

/* Reads one of DWARF 5's tables of names up to entry WANTED, and returns that entry's path. */
static struct span read_name_table(const struct image *image, struct reader *r, uint64_t wanted,
                                   struct buf *room)
{
    uint8_t nfields = reader_u8(r);
    struct reader format = *r;

    for (unsigned i = 0; i < 2U * nfields; i++)
        dwarf_uleb(r);
    for (uint64_t entry = 0, count = dwarf_uleb(r); entry < count && nfields && reader_more(r);
         entry++) {
        struct reader fields = format;

        for (unsigned i = 0; i < nfields; i++) {
            bool is_wanted = dwarf_uleb(&fields) == LNCT_PATH && entry == wanted;
            uint64_t form = dwarf_uleb(&fields);

            if (form == FORM_STRING && is_wanted)
                return dwarf_string(r);
            if (form == FORM_LINE_STRP && is_wanted)
                return image_string(image, SECTION_DEBUG_LINE_STR, dwarf_unsigned(r, 4), room);
            if (form == FORM_STRING)
                dwarf_string(r);
            else if (form == FORM_UDATA)
                dwarf_uleb(r);
            else
                reader_take(r, form == FORM_DATA1    ? 1
                               : form == FORM_DATA2  ? 2
                               : form == FORM_DATA16 ? 16
                                                     : 4);
        }
    }
    return NO_BYTES;
}

static struct span file_name(const struct image *image, struct unit *u, uint64_t file,
                             struct buf *room)
{
    struct reader *r = &u->names;
    struct span name;

    if (u->version >= 5) {
        read_name_table(image, r, UINT64_MAX, room); /* the directories */
        return read_name_table(image, r, file, room);
    }
    while (dwarf_string(r).len) /* the directories */
        continue;
    while ((name = dwarf_string(r)).len && --file)
        for (int i = 0; i < 3; i++) /* its directory, date and size */
            dwarf_uleb(r);
    return name;
}

static void find_in_unit(const struct image *image, struct unit u, uint64_t address,
                         struct buf *out)
{
    struct row row = {.ends_sequence = true};
    bool is_discarded = false;
    struct buf room = {0};

    for (struct row before = row; next_row(&u, &row); before = row) {
        if (before.ends_sequence) {
            is_discarded = row.address == 0;
        } else if (!is_discarded && before.address <= address && address < row.address) {
            struct span name = file_name(image, &u, before.file, &room);

            while (span_has(name, '/'))
                span_cut(&name, '/');
            if (name.len && before.line)
                buf_printf(out, "%.*s:%u", SPAN_ARG(name), (unsigned)before.line);
            break;
        }
    }
    buf_fini(&room);
}

void lines_find(const struct image *image, struct line_index *index, uint64_t address,
                struct buf *out)
{
    struct buf room = {0};

    if (!index->is_built)
        build_index(image, index, &room);
    for (size_t i = 0; i < index->count; i++) {
        if (index->ranges[i].start <= address && address < index->ranges[i].end) {
            find_in_unit(image, read_unit(image, index->ranges[i].unit, &room), address, out);
            break;
        }
    }
    buf_fini(&room);
}

void line_index_fini(struct line_index *index)
{
    free(index->ranges);
}
