/* C++ names follow the Itanium ABI. Only the name itself is decoded. Types are skipped, for which
 * it is enough to know where each begins and ends. */
#include "stack/demangle.h"

#include <ctype.h>
#include <string.h>

enum { NESTING_MAX = 32 };

static char peek(const struct span *s)
{
    return *(s->len ? s->ptr : "");
}

static char next(struct span *s)
{
    char c = peek(s);

    span_take(s, 1);
    return c;
}

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* "4Work" */
static struct span identifier(struct span *s)
{
    size_t length = 0;

    while (isdigit((unsigned char)peek(s)) && length <= s->len)
        length = 10 * length + (size_t)(next(s) - '0');
    return span_take(s, length);
}

/* Skips a template argument that is a value, such as "Li4E", after its 'L'. The digits of the value
 * must not be taken for the length of an identifier. */
static void skip_value(struct span *s)
{
    bool is_nested = span_skip(s, "N");

    do {
        if (isdigit((unsigned char)peek(s)) || span_skip(s, "St"))
            identifier(s);
        else if (is_among(next(s), "ST"))
            span_cut(s, '_');
    } while (is_nested && s->len && !span_skip(s, "E"));
    span_cut(s, 'E');
}

/* Skips types and expressions, up to and including the 'E' that closes the list which they are in.
 */
static void skip_list(struct span *s)
{
    /* A bit for each open list, the innermost lowest. In a name, 'L' means static, and is no value.
     */
    uint64_t in_name = 0;

    for (size_t depth = 1; depth && s->len;) {
        if (isdigit((unsigned char)peek(s))) {
            identifier(s);
            continue;
        }

        char c = next(s);
        if (c == 'E') {
            in_name >>= 1;
            if (--depth && s->len > 1 && s->ptr[1] == '_' && isdigit((unsigned char)peek(s)))
                span_take(s, 2); /* the number of a lambda */
        } else if (is_among(c, "INXJFZ") || (c == 'L' && span_skip(s, "_Z")) ||
                   (c == 'U' && span_skip(s, "l")) ||
                   (c == 'D' && (span_skip(s, "t") || span_skip(s, "T")))) {
            in_name = in_name << 1 | is_among(c, "NZL");
            depth++;
        } else if (c == 'L' && !(in_name & 1)) {
            skip_value(s);
        } else if (is_among(c, "CD") || (c == 'S' && islower((unsigned char)peek(s)))) {
            if (next(s) == 'v')
                span_cut(s, '_'); /* the length of a vector */
        } else if (is_among(c, "STAU")) {
            span_cut(s, '_'); /* a reference to an earlier type, or the length of an array */
        }
    }
}

static void add_operator(struct span *s, struct buf *out)
{
    static const char operators[] = "cl() ix[] aS= pl+ mi- ml* dv/ pL+= mI-= mL*= dV/= eq== ne!= "
                                    "lt< gt> ls<< rs>> pp++ pt-> de*";
    struct span code = span_take(s, 2);

    buf_puts(out, "operator");
    for (struct span rest = SPAN(operators); rest.len;) {
        struct span entry = span_word(&rest);

        if (span_equal(span_take(&entry, 2), code))
            buf_add(out, entry);
    }
    buf_puts(out, span_is(code, "nw") || span_is(code, "na")   ? " new"
                  : span_is(code, "dl") || span_is(code, "da") ? " delete"
                                                               : "");
}

/* Adds one part of a name. LAST is the class, which constructors and destructors are named after.
 */
static bool add_part(struct span *s, struct span *last, struct buf *out)
{
    if (span_skip(s, "St"))
        buf_puts(out, "std::");
    span_skip(s, "L"); /* static */
    if (isdigit((unsigned char)peek(s))) {
        *last = identifier(s);
        buf_add(out, span_among(*last, "_GLOBAL__N*") ? SPAN("(anonymous namespace)") : *last);
    } else if (span_skip(s, "S")) {
        char c = next(s);

        *last = span_of(c == 's'   ? "string"
                        : c == 'o' ? "ostream"
                        : c == 'i' ? "istream"
                        : c == 'd' ? "iostream"
                        : c == 'a' ? "allocator"
                                   : "basic_string");
        buf_printf(out, "std::%.*s", SPAN_ARG(*last));
    } else if (is_among(peek(s), "CD")) {
        buf_printf(out, "%s%.*s", next(s) == 'D' ? "~" : "", SPAN_ARG(*last));
        span_take(s, 1);
    } else if (span_skip(s, "Ul")) {
        buf_puts(out, "{lambda}");
        skip_list(s);
        span_cut(s, '_');
    } else if (islower((unsigned char)peek(s))) {
        add_operator(s, out);
    } else {
        return false;
    }
    while (span_skip(s, "B")) /* an ABI tag */
        identifier(s);
    if (span_skip(s, "I"))
        skip_list(s);
    return true;
}

static bool add_name(struct span *s, unsigned nesting, struct buf *out)
{
    struct span last = NO_BYTES;

    /* What is local to a function comes after that function's name and parameters. */
    if (nesting < NESTING_MAX && span_skip(s, "Z")) {
        if (!add_name(s, nesting + 1, out))
            return false;
        skip_list(s);
        buf_puts(out, "::");
        return add_name(s, nesting + 1, out);
    }
    if (!span_skip(s, "N"))
        return add_part(s, &last, out);
    while (is_among(peek(s), "rVKRO")) /* the qualifiers of a method */
        next(s);
    while (add_part(s, &last, out)) {
        if (span_skip(s, "E"))
            return true;
        buf_puts(out, "::");
    }
    return false;
}

static bool add_cxx(struct span symbol, struct buf *out)
{
    size_t start = out->len;

    if (span_skip(&symbol, "Th")) /* a thunk, with its offset */
        span_cut(&symbol, '_');
    /* If only the start of a name was understood, that is still better than the symbol. */
    if (!add_name(&symbol, 0, out) && out->len > start)
        buf_puts(out, "...");
    return out->len > start;
}

/* Adds "module::procedure" if SYMBOL is PREFIX, a module, SEPARATOR and a procedure. */
static bool add_fortran(struct span symbol, const char *prefix, const char *separator,
                        struct buf *out)
{
    const char *middle = span_skip(&symbol, prefix)
                             ? memmem(symbol.ptr, symbol.len, separator, strlen(separator))
                             : NULL;

    if (!middle)
        return false;
    buf_add(out, span_take(&symbol, (size_t)(middle - symbol.ptr)));
    span_skip(&symbol, separator);
    buf_printf(out, "::%.*s", SPAN_ARG(symbol));
    return true;
}

void demangle(struct span symbol, struct buf *out)
{
    struct span suffix = span_cut(&symbol, '@'), name = span_cut(&suffix, '.'), cxx = name;
    bool is_intel_fortran = name.len && name.ptr[name.len - 1] == '_';

    if (!(span_skip(&cxx, "_Z") && add_cxx(cxx, out)) &&
        !add_fortran(name, "__", "_MOD_", out) /* gfortran */ &&
        !add_fortran(name, "_QM", "P", out) /* flang */ &&
        !(is_intel_fortran && add_fortran((struct span){name.ptr, name.len - 1}, "", "_mp_", out)))
        buf_add(out, name);
    if (span_has_text(suffix, "_omp_fn"))
        buf_puts(out, " (OpenMP region)");
}
