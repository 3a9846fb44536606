#include "stack/unwind.h"

enum { SEARCHED_BYTES = 16 * 1024 };

/* On aarch64 the high bits of a return address may hold a signature. */
#define CODE_ADDRESS(word) ((word) & (((uint64_t)1 << 48) - 1))

struct walk {
    struct address_space *space;
    struct registers registers;
    uint64_t floor; /* the current frame is on the stack at or above this address */
};

static void set_register(struct registers *r, unsigned number, uint64_t value)
{
    r->values[number] = value;
    r->known |= REGISTER_BIT(number);
}

static bool evaluate(struct walk *w, struct rule rule, uint64_t cfa, uint64_t *value)
{
    bool from_cfa = rule.base == REGISTER_CFA;

    if (rule.kind < RULE_SUM || !(from_cfa || w->registers.known & REGISTER_BIT(rule.base)))
        return false;
    *value = (from_cfa ? cfa : w->registers.values[rule.base]) + (uint64_t)rule.offset;
    if (rule.kind == RULE_STORED)
        *value = memory_word(&w->space->memory, *value);
    return true;
}

static bool find_cfa(struct walk *w, const struct cfi_row *row, uint64_t *cfa)
{
    struct rule saved_fp = row->rules[REGISTER_FP];

    if (evaluate(w, row->rules[REGISTER_CFA], 0, cfa))
        return true;
    /* After a search on aarch64 only the frame pointer is known. It points to the saved one. */
    *cfa = w->registers.values[REGISTER_FP] - (uint64_t)saved_fp.offset;
    return w->registers.known == REGISTER_BIT(REGISTER_FP) && saved_fp.kind == RULE_STORED;
}

enum step { STEP_DONE, STEP_LACKS_REGISTER, STEP_IMPLAUSIBLE };

static enum step step_by_rules(struct walk *w, const struct cfi_row *row)
{
    struct registers caller = w->registers;
    uint64_t cfa, value;

    if (!find_cfa(w, row, &cfa))
        return STEP_LACKS_REGISTER;
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        if (evaluate(w, row->rules[i], cfa, &value))
            set_register(&caller, i, value);
        else if (row->rules[i].kind != RULE_UNCHANGED)
            caller.known &= ~REGISTER_BIT(i);
    }
    if (!(caller.known & REGISTER_BIT(REGISTER_RETURN)))
        return STEP_LACKS_REGISTER;
    caller.pc = CODE_ADDRESS(caller.values[REGISTER_RETURN]);
    set_register(&caller, REGISTER_SP, cfa);
    /* A signal handler may run on a stack of its own. */
    if ((cfa < w->floor && !row->is_signal_frame) || !mapping_at(w->space, caller.pc))
        return STEP_IMPLAUSIBLE;
    w->registers = caller;
    w->floor = cfa;
    return STEP_DONE;
}

static bool follows_a_call(struct memory *memory, uint64_t address)
{
    uint64_t before = memory_word(memory, address - 8);

#if defined(__x86_64__)
    /* A direct call is 0xe8 and four bytes. An indirect one is 0xff, a ModRM byte with /2, and up
     * to five more. */
    for (unsigned length = 2; length <= 7; length++)
        if ((before >> (64 - 8 * length) & 0x38ff) == 0x10ff)
            return true;
    return (before >> 24 & 0xff) == 0xe8;
#else
    return before >> 58 == 0x25 /* bl */ || (before >> 32 & 0xfefff000) == 0xd63f0000; /* blr */
#endif
}

/* Only an address from which the walk can go on by rules is of use. */
static bool is_return_address(struct address_space *space, uint64_t address)
{
    const struct mapping *m = mapping_at(space, address);
    const struct site *site = m && m->module && follows_a_call(&space->memory, address)
                                  ? site_at(space, address - 1)
                                  : NULL;

    return site && site->has_row;
}

/* USES_FP says that the current function is known to keep a frame pointer, which it has then saved
 * just below its return address. */
static bool step_by_search(struct walk *w, bool uses_fp)
{
    const struct mapping *stack = mapping_from(w->space, w->floor);
    struct registers *r = &w->registers;

    for (uint64_t at = w->floor; stack && at < MIN(stack->end, w->floor + SEARCHED_BYTES);
         at += 8) {
        uint64_t pc = CODE_ADDRESS(memory_word(&w->space->memory, at));

        if (!is_return_address(w->space, pc))
            continue;
        r->pc = pc;
        w->floor = at + 8;
#if defined(__x86_64__)
        set_register(r, REGISTER_SP, at + 8);
#else
        r->known = 0; /* a frame record can be anywhere in its frame */
        uses_fp = true;
#endif
        if (uses_fp)
            set_register(r, REGISTER_FP, memory_word(&w->space->memory, at - 8));
        return true;
    }
    return false;
}

/* On aarch64, a function that calls no other leaves its return address in a register. */
static bool step_from_leaf(struct walk *w)
{
    struct registers *r = &w->registers;
    uint64_t pc = CODE_ADDRESS(r->values[REGISTER_RETURN]);

    if (!(r->known & REGISTER_BIT(REGISTER_RETURN)) || !is_return_address(w->space, pc))
        return false;
    r->pc = pc;
    r->known &= REGISTER_BIT(REGISTER_FP);
    return true;
}

void unwind(struct address_space *space, struct registers registers, struct native_stack *out)
{
    struct walk w = {
        .space = space, .registers = registers, .floor = registers.values[REGISTER_SP]};
    bool made_call = false, goes_on = true;

    out->count = 0;
    out->is_complete = out->lacked_registers = false;
    while (goes_on && out->count < FRAMES_MAX) {
        /* A return address may be just past its function, and is on the line after the call. */
        struct site *site = site_at(space, w.registers.pc - made_call);
        const struct cfi_row *row = site && site->has_row ? &site->row : NULL;

        out->is_complete = row && row->rules[REGISTER_RETURN].kind == RULE_UNDEFINED;

        enum step step = row && !out->is_complete ? step_by_rules(&w, row) : STEP_IMPLAUSIBLE;
        out->lacked_registers |= step == STEP_LACKS_REGISTER;
        goes_on = !out->is_complete &&
                  (step == STEP_DONE || (!out->count && step_from_leaf(&w)) ||
                   step_by_search(&w, row && row->rules[REGISTER_CFA].base == REGISTER_FP));
        out->frames[out->count++] = (struct native_frame){.site = site, .end = w.floor};
        made_call = !(row && row->is_signal_frame);
    }
}
