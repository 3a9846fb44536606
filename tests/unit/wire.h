/* Round trips of structs, from a list of their fields. The list must account for every byte of the
 * struct but its padding, so a field that is added to the struct and not to the list fails. */
#pragma once

#include "base/address.h"
#include "base/strv.h"

enum field_kind {
    FIELD_END,
    FIELD_NUMBER,
    FIELD_BYTES, /* an array of numbers */
    FIELD_SPAN,
    FIELD_TEXT,
    FIELD_OPTIONAL, /* text, or NULL */
    FIELD_STRV,
    FIELD_ADDRESS,
    FIELD_ADDRESSES,
    FIELD_ARRAY, /* a pointer to structs, and then their count */
    FIELD_UNSENT,
};

struct field {
    enum field_kind kind;
    const char *name;
    size_t offset, size;
    uint64_t least, most; /* of a number, or of a count */
    const struct layout *element;
};

struct layout {
    size_t start, end;               /* the part of the struct that the fields account for */
    void (*clear_padding)(void *of); /* of the whole struct */
    const struct field *fields;
};

/* These describe a member of STRUCT, which the user defines. */
#define MEMBER(member) ((STRUCT *)0)->member
#define AS(kind, member, ...)                                                                      \
    {                                                                                              \
        kind, #member, offsetof(STRUCT, member), sizeof(__typeof__(MEMBER(member))), __VA_ARGS__   \
    }
/* clang-format off */
#define ANY(member)                                                                                \
    AS(_Generic(MEMBER(member), bool: FIELD_NUMBER, char: FIELD_NUMBER, uint8_t: FIELD_NUMBER,     \
                uint16_t: FIELD_NUMBER, uint32_t: FIELD_NUMBER, uint64_t: FIELD_NUMBER,            \
                uint8_t *: FIELD_BYTES, uint32_t *: FIELD_BYTES, uint64_t *: FIELD_BYTES,          \
                struct span: FIELD_SPAN, char *: FIELD_OPTIONAL, struct strv: FIELD_STRV,          \
                struct address: FIELD_ADDRESS, struct addresses: FIELD_ADDRESSES),                 \
       member, 0, _Generic(MEMBER(member), bool: 1, default: UINT64_MAX))
/* clang-format on */
#define RANGE(member, least, most) AS(FIELD_NUMBER, member, least, most)
#define TEXT(member) AS(FIELD_TEXT, member, 0)
#define UNSENT(member) AS(FIELD_UNSENT, member, 0)
#define ARRAY(pointer, least, most, element)                                                       \
    {                                                                                              \
        FIELD_ARRAY, #pointer, offsetof(STRUCT, pointer), sizeof(void *) + sizeof(size_t), least,  \
            most, &(element)                                                                       \
    }

#if __has_builtin(__builtin_clear_padding)
#define CLEAR_PADDING(pointer) __builtin_clear_padding(pointer)
#else /* for the linter; the tests are built by gcc */
#define CLEAR_PADDING(pointer) (void)(pointer)
#endif

#define LAYOUT_OF(name, type, start, end, padded, ...)                                             \
    static void clear_##name(void *of)                                                             \
    {                                                                                              \
        CLEAR_PADDING((type *)(padded));                                                           \
    }                                                                                              \
    static const struct layout name = {start, end, clear_##name,                                   \
                                       (const struct field[]){__VA_ARGS__, {0}}}
#define LAYOUT(name, ...) LAYOUT_OF(name, STRUCT, 0, sizeof(STRUCT), of, __VA_ARGS__)

/* OBJECT is all zeros. Its spans are static, and the rest is for the struct's own fini to free. */
void wire_fill(const struct layout *l, void *object, uint64_t *random);
void wire_assert_equal(const struct layout *l, const void *sent, const void *received);
