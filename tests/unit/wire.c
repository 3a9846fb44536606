#include "unit/unit.h"

#include "unit/wire.h"

struct array {
    char *v;
    size_t count;
};

static uint64_t between(uint64_t least, uint64_t most, uint64_t *random)
{
    uint64_t how = next_random(random) % 8, any = next_random(random) << 32 ^ next_random(random);

    if (how < 2)
        return how ? most : least;
    return most - least == UINT64_MAX ? any : least + any % (most - least + 1);
}

static struct span some_bytes(uint64_t *random)
{
    static const char pool[] = "\0\xff\n some bytes, of which\0 none is special \x80\0\0\0\1";
    size_t start = between(0, sizeof pool, random);

    return (struct span){pool + start, between(0, sizeof pool - start, random)};
}

static char *some_text(uint64_t *random)
{
    return xformat("%.*s%u", (int)between(0, 6, random), "\xff \n'=\\",
                   (unsigned)next_random(random));
}

static struct address some_address(uint64_t *random)
{
    struct address a = {next_random(random) % 2 ? 4 : 16};

    a.prefix = (uint8_t)between(0, (uint64_t)8 * a.size, random);
    for (size_t i = 0; i < a.size; i++)
        a.bytes[i] = (uint8_t)next_random(random);
    return a;
}

static void assert_complete(const struct layout *l)
{
    unsigned char *left = memset(xcalloc(1, l->end), 0xff, l->end);

    l->clear_padding(left);
    for (const struct field *f = l->fields; f->kind; f++)
        memset(left + f->offset, 0, f->size);
    for (size_t at = l->start; at < l->end; at++)
        if (left[at])
            print_error("the struct with `%s` has a field at byte %zu that its list lacks\n",
                        l->fields->name, at);
    for (size_t at = l->start; at < l->end; at++)
        assert_int_equal(left[at], 0);
    free(left);
}

static void fill(const struct field *f, void *at, uint64_t *random)
{
    uint64_t number = between(f->least, f->most, random),
             count = between(MIN(f->least, 3), 3, random);
    struct array *array = at;

    switch (f->kind) {
    case FIELD_NUMBER:
        memcpy(at, &number,
               f->size); /* every processor that muster is built for is little-endian */
        break;
    case FIELD_BYTES:
        for (size_t i = 0; i < f->size; i++)
            ((char *)at)[i] = (char)next_random(random);
        break;
    case FIELD_SPAN:
        *(struct span *)at = some_bytes(random);
        break;
    case FIELD_TEXT:
    case FIELD_OPTIONAL:
        *(char **)at = count ? some_text(random) : f->kind == FIELD_TEXT ? xstrdup("") : NULL;
        break;
    case FIELD_STRV:
        while (count--)
            strv_add_take(at, next_random(random) % 4 ? some_text(random) : xstrdup(""));
        break;
    case FIELD_ADDRESS:
        *(struct address *)at = count ? some_address(random) : (struct address){0};
        break;
    case FIELD_ADDRESSES:
        for (struct addresses *list = at; count--;)
            *PUSH(list->v, list->count) = some_address(random);
        break;
    case FIELD_ARRAY:
        *array = (struct array){xcalloc(number, f->element->end), number};
        for (size_t i = 0; i < number; i++)
            wire_fill(f->element, array->v + i * f->element->end, random);
        break;
    default:
        break;
    }
}

void wire_fill(const struct layout *l, void *object, uint64_t *random)
{
    assert_complete(l);
    for (const struct field *f = l->fields; f->kind; f++)
        fill(f, (char *)object + f->offset, random);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same(const struct field *f, const void *a, const void *b)
{
    const struct array *x = a, *y = b;

    if (f->kind == FIELD_SPAN)
        return span_equal(*(const struct span *)a, *(const struct span *)b);
    if (f->kind == FIELD_TEXT || f->kind == FIELD_OPTIONAL)
        return same_text(*(char *const *)a, *(char *const *)b);
    if (f->kind != FIELD_STRV && f->kind != FIELD_ADDRESSES && f->kind != FIELD_ARRAY)
        return f->kind == FIELD_UNSENT || memcmp(a, b, f->size) == 0;

    bool equal = x->count == y->count;
    for (size_t i = 0; equal && i < x->count; i++) {
        if (f->kind == FIELD_STRV)
            equal = same_text(((const struct strv *)a)->v[i], ((const struct strv *)b)->v[i]);
        else if (f->kind == FIELD_ADDRESSES)
            equal = memcmp(x->v, y->v, x->count * sizeof(struct address)) == 0;
        else
            wire_assert_equal(f->element, x->v + i * f->element->end, y->v + i * f->element->end);
    }
    return equal;
}

void wire_assert_equal(const struct layout *l, const void *sent, const void *received)
{
    for (const struct field *f = l->fields; f->kind; f++) {
        bool equal = same(f, (const char *)sent + f->offset, (const char *)received + f->offset);

        if (!equal)
            print_error("`%s` did not come through\n", f->name);
        assert_true(equal);
    }
}
