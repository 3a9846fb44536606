#include "stack/dwarf.h"

#include "base/alloc.h"

uint64_t dwarf_unsigned(struct reader *r, size_t size)
{
    struct span bytes = reader_take(r, size);
    uint64_t value = 0;

    while (bytes.len)
        value = value << 8 | (uint8_t)bytes.ptr[--bytes.len];
    return value;
}

static int64_t extend_sign(uint64_t value, size_t bits)
{
    uint64_t sign = (uint64_t)1 << (MIN(bits, 64) - 1);

    return (int64_t)((value ^ sign) - sign);
}

int64_t dwarf_signed(struct reader *r, size_t size)
{
    return extend_sign(dwarf_unsigned(r, size), 8 * size);
}

static uint64_t read_leb(struct reader *r, size_t *bits)
{
    uint64_t value = 0, byte;

    do {
        byte = reader_u8(r);
        value |= *bits < 64 ? (byte & 0x7f) << *bits : 0;
        *bits += 7;
    } while (byte & 0x80);
    return value;
}

uint64_t dwarf_uleb(struct reader *r)
{
    return read_leb(r, &(size_t){0});
}

int64_t dwarf_sleb(struct reader *r)
{
    size_t bits = 0;
    uint64_t value = read_leb(r, &bits);

    return extend_sign(value, bits);
}

struct span dwarf_string(struct reader *r)
{
    return reader_more(r) ? span_cut(&r->rest, '\0') : NO_BYTES;
}
