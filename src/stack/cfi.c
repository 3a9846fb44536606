/* The format is in section 6.4 of DWARF 5, with the changes of the Linux Standard Base. A
 * function's rules are a small program in its FDE, which continues a program in a CIE that many
 * share. */
#include "stack/cfi.h"

#include "stack/dwarf.h"

enum { ENTRY_MAX = 1 << 20, REMEMBERED_MAX = 8 };

enum { /* pointer encodings */
       PE_SIZE = 0x07,
       PE_SIGNED = 0x08,
       PE_PC_RELATIVE = 0x10,
       PE_SORTED_TABLE = 0x3b
};

enum { /* instructions; the first three carry an operand in their low six bits */
       CFA_ADVANCE = 0x40,
       CFA_OFFSET = 0x80,
       CFA_RESTORE = 0xc0,
       CFA_NOP = 0x00,
       CFA_ADVANCE_1 = 0x02,
       CFA_ADVANCE_2,
       CFA_ADVANCE_4,
       CFA_OFFSET_EXTENDED,
       CFA_RESTORE_EXTENDED,
       CFA_UNDEFINED,
       CFA_SAME_VALUE,
       CFA_REGISTER,
       CFA_REMEMBER_STATE,
       CFA_RESTORE_STATE,
       CFA_DEF_CFA,
       CFA_DEF_CFA_REGISTER,
       CFA_DEF_CFA_OFFSET,
       CFA_DEF_CFA_EXPRESSION,
       CFA_EXPRESSION,
       CFA_OFFSET_EXTENDED_SF,
       CFA_NEGATE_RA_STATE = 0x2d,
       CFA_ARGS_SIZE
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 };

struct cie {
    uint64_t code_factor, data_factor;
    uint8_t pointer_encoding;
    bool has_augmentation_data, is_signal_frame;
    struct span program;
};

/* Reads the length of the CIE or FDE at ADDRESS, and then all that follows the length. */
static struct reader read_entry(const struct image *image, uint64_t address, struct buf *room)
{
    struct reader length = reader_of(image_read_address(image, address, 4, room));
    uint64_t size = dwarf_unsigned(&length, 4);

    return reader_of(image_read_address(image, address + 4, MIN(size, ENTRY_MAX), room));
}

static uint64_t read_pointer(struct reader *r, uint8_t encoding)
{
    static const uint8_t sizes[PE_SIZE + 1] = {8, 0, 2, 4, 8};
    size_t size = sizes[encoding & PE_SIZE];

    reader_require(r, size);
    return size && encoding & PE_SIGNED ? (uint64_t)dwarf_signed(r, size) : dwarf_unsigned(r, size);
}

static bool parse_cie(struct reader r, struct cie *out)
{
    reader_require(&r, dwarf_unsigned(&r, 4) == 0);
    reader_u8(&r); /* the version */

    struct span augmentation = dwarf_string(&r);
    *out = (struct cie){.has_augmentation_data = span_skip(&augmentation, "z"),
                        .is_signal_frame = span_has(augmentation, 'S')};
    out->code_factor = dwarf_uleb(&r);
    out->data_factor = (uint64_t)dwarf_sleb(&r);
    reader_require(&r, dwarf_uleb(&r) == REGISTER_RETURN);

    struct reader data =
        reader_of(reader_take(&r, out->has_augmentation_data ? dwarf_uleb(&r) : 0));
    for (size_t i = 0; i < augmentation.len; i++) {
        if (augmentation.ptr[i] == 'R')
            out->pointer_encoding = reader_u8(&data);
        else if (augmentation.ptr[i] == 'L')
            reader_u8(&data);
        else if (augmentation.ptr[i] == 'P')
            read_pointer(&data, reader_u8(&data));
    }
    out->program = r.rest;
    return !r.failed && !data.failed;
}

static struct rule make_rule(enum rule_kind kind, uint64_t base, uint64_t offset)
{
    return (struct rule){.kind = base > REGISTER_CFA ? RULE_UNSUPPORTED : (uint8_t)kind,
                         .base = (uint8_t)base,
                         .offset = (int32_t)offset};
}

/* Signal frames and functions that realign the stack use expressions, all of the form "register
 * plus offset", perhaps with a load. No other form is supported. */
static struct rule read_expression(struct reader *program, bool is_address)
{
    struct reader r = reader_of(reader_take(program, dwarf_uleb(program)));
    uint64_t base = (uint64_t)reader_u8(&r) - OP_BREG0, offset = (uint64_t)dwarf_sleb(&r);
    bool loads = !is_address && r.rest.len == 1 && reader_u8(&r) == OP_DEREF;

    return make_rule(!reader_done(&r)      ? RULE_UNSUPPORTED
                     : loads || is_address ? RULE_STORED
                                           : RULE_SUM,
                     base, offset);
}

/* Vector registers have rules too, which go to IGNORED. */
static struct rule *rule_for(struct cfi_row *row, uint64_t number, struct rule *ignored)
{
    return number < REGISTER_COUNT ? &row->rules[number] : ignored;
}

/* Runs PROGRAM on ROW until it has passed the instruction that is DISTANCE bytes into the function.
 */
static bool run(struct span program, const struct cie *cie, uint64_t distance, struct cfi_row *row)
{
    struct cfi_row initial = *row, remembered[REMEMBERED_MAX];
    struct rule *cfa = &row->rules[REGISTER_CFA], *rule, ignored = {0};
    struct reader r = reader_of(program);
    size_t depth = 0;

    for (uint64_t at = 0; at <= distance && reader_more(&r);) {
        uint8_t byte = reader_u8(&r), op = byte & 0xc0 ? byte & 0xc0 : byte;
        bool names_register = (op >= CFA_OFFSET_EXTENDED && op <= CFA_REGISTER) ||
                              op == CFA_EXPRESSION || op == CFA_OFFSET_EXTENDED_SF;
        uint64_t operand = names_register ? dwarf_uleb(&r) : byte & 0x3f;

        rule = rule_for(row, operand, &ignored);
        switch (op) {
        case CFA_ADVANCE:
            at += operand * cie->code_factor;
            break;
        case CFA_ADVANCE_1:
        case CFA_ADVANCE_2:
        case CFA_ADVANCE_4:
            at += dwarf_unsigned(&r, 1U << (op - CFA_ADVANCE_1)) * cie->code_factor;
            break;
        case CFA_OFFSET:
        case CFA_OFFSET_EXTENDED:
            *rule = make_rule(RULE_STORED, REGISTER_CFA, dwarf_uleb(&r) * cie->data_factor);
            break;
        case CFA_OFFSET_EXTENDED_SF:
            *rule =
                make_rule(RULE_STORED, REGISTER_CFA, (uint64_t)dwarf_sleb(&r) * cie->data_factor);
            break;
        case CFA_RESTORE:
        case CFA_RESTORE_EXTENDED:
            *rule = *rule_for(&initial, operand, &ignored);
            break;
        case CFA_UNDEFINED:
            rule->kind = RULE_UNDEFINED;
            break;
        case CFA_SAME_VALUE:
            rule->kind = RULE_UNCHANGED;
            break;
        case CFA_REGISTER:
            *rule = make_rule(RULE_SUM, dwarf_uleb(&r), 0);
            break;
        case CFA_EXPRESSION:
            *rule = read_expression(&r, true);
            break;
        case CFA_REMEMBER_STATE:
            if (depth == REMEMBERED_MAX)
                return false;
            remembered[depth++] = *row;
            break;
        case CFA_RESTORE_STATE:
            if (depth == 0)
                return false;
            *row = remembered[--depth];
            break;
        case CFA_DEF_CFA:
        case CFA_DEF_CFA_REGISTER:
            *cfa = make_rule(RULE_SUM, dwarf_uleb(&r), (uint64_t)cfa->offset);
            if (op == CFA_DEF_CFA)
                cfa->offset = (int32_t)dwarf_uleb(&r);
            break;
        case CFA_DEF_CFA_OFFSET:
            cfa->offset = (int32_t)dwarf_uleb(&r);
            break;
        case CFA_DEF_CFA_EXPRESSION:
            *cfa = read_expression(&r, false);
            break;
        case CFA_ARGS_SIZE:
            dwarf_uleb(&r);
            break;
        case CFA_NOP:
        case CFA_NEGATE_RA_STATE: /* the unwinder strips every return address of its signature */
            break;
        default:
            return false;
        }
    }
    return !r.failed;
}

/* False unless the entry at FDE is an FDE, and covers ADDRESS. Sets *NEXT to the entry that
 * follows. */
static bool try_entry(const struct image *image, uint64_t fde, uint64_t address,
                      struct cfi_row *out, uint64_t *next)
{
    struct buf fde_room = {0}, cie_room = {0};
    struct reader r = read_entry(image, fde, &fde_room);
    bool found = false;
    struct cie cie;

    *next = r.rest.len ? fde + 4 + r.rest.len : UINT64_MAX;

    uint64_t back_to_cie = dwarf_unsigned(&r, 4);
    if (back_to_cie && parse_cie(read_entry(image, fde + 4 - back_to_cie, &cie_room), &cie)) {
        uint64_t start = read_pointer(&r, cie.pointer_encoding) +
                         (cie.pointer_encoding & PE_PC_RELATIVE ? fde + 8 : 0);
        uint64_t size = read_pointer(&r, cie.pointer_encoding);

        reader_take(&r, cie.has_augmentation_data ? dwarf_uleb(&r) : 0);
        *out = (struct cfi_row){.is_signal_frame = cie.is_signal_frame};
        found = !r.failed && address - start < size && run(cie.program, &cie, 0, out) &&
                run(r.rest, &cie, address - start, out);
    }
    buf_fini(&fde_room);
    buf_fini(&cie_room);
    return found;
}

/* Searches .eh_frame_hdr for the last FDE that starts at or before ADDRESS. Returns 0 if there is
 * none. Its rows are a function's address and its FDE's, both relative to the index. */
static uint64_t search_index(const struct image *image, uint64_t address)
{
    enum { HEADER_SIZE = 12, ROW_SIZE = 8 };
    const struct extent *index = &image->eh_frame_hdr;
    struct buf room = {0};
    struct reader r =
        reader_of(image_read(image, index->offset, MIN(index->size, HEADER_SIZE), &room));
    uint64_t fde = 0;

    reader_take(&r, 3); /* the version, and the encodings of the next two fields */
    reader_require(&r, reader_u8(&r) == PE_SORTED_TABLE);
    reader_take(&r, 4); /* the address of .eh_frame */
    for (uint64_t low = 0, high = dwarf_unsigned(&r, 4); low < high;) {
        uint64_t middle = (low + high) / 2;

        r = reader_of(
            image_read(image, index->offset + HEADER_SIZE + middle * ROW_SIZE, ROW_SIZE, &room));
        if (index->address + (uint64_t)dwarf_signed(&r, 4) <= address) {
            fde = index->address + (uint64_t)dwarf_signed(&r, 4);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    buf_fini(&room);
    return fde;
}

bool cfi_find(const struct image *image, uint64_t address, struct cfi_row *out)
{
    const struct extent *all = &image->sections[SECTION_EH_FRAME];
    uint64_t fde = search_index(image, address);

    if (image->eh_frame_hdr.size)
        return fde && try_entry(image, fde, address, out, &fde);
    /* A static program may have no index. */
    for (fde = all->address; fde - all->address < all->size && fde != UINT64_MAX;)
        if (try_entry(image, fde, address, out, &fde))
            return true;
    return false;
}
