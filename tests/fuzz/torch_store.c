/* The requests of PyTorch's store. */
#include "pmi/torch_store.h"
#include "fuzz/targets.h"

#define N(byte) byte "\0\0\0\0\0\0\0" /* a small number */
#define HELLO "\0\xce\xf7\x85\x3c"
#define A N("\1") "a"
#define B N("\1") "b"

static void woken(void *ctx)
{
    if (!((struct torch_client *)ctx)->replies.len)
        abort();
}

/* Two clients take turns, with a '|' between their pieces. Once the clients have gone and the store
 * holds no key, it must count no memory. */
void run_torch_store(struct span input)
{
    struct torch_store store = {.memory_max = 1 << 14, .woken = woken};
    struct torch_client clients[] = {{.store = &store, .ctx = &clients[0]},
                                     {.store = &store, .ctx = &clients[1]}};

    for (size_t turn = 0; input.len; turn++) {
        struct torch_client *c = &clients[turn % 2];

        if (torch_client_feed(c, span_cut(&input, '|'), &(struct error){0})) {
            torch_client_sent(c, c->replies.len / 2);
        } else {
            torch_client_fini(c);
            *c = (struct torch_client){.store = &store, .ctx = c};
        }
    }
    torch_client_fini(&clients[0]);
    torch_client_fini(&clients[1]);
    if (!store.entries.count != !store.memory_used || store.values.count > store.entries.count)
        abort();
    torch_store_fini(&store);
}

bool seed_torch_store(unsigned index, struct buf *out)
{
    const struct span seeds[] = {
        SPAN("\5" N("\2") A B "|\0" A B "\3" B N("\7") "|\2" A "\1" A B A "\10" A "|\4" N("\1") B
             "\6\7" B),
        SPAN(HELLO "\15abcd\6" N("\2") A B "|" HELLO "\13" N("\2") A B B A "\11" A B "|\12" N("\2")
                 A B "\21\10" A "\10" B "\6" N("\1") A "\14"),
        SPAN(HELLO "\22" B N("\2") "|" HELLO "\22" B N("\2") "|\6" N("\1") A "|\16" A B "\20" A
                                                                             "|\17" A "\17" A),
    };

    if (index < LENGTH(seeds))
        buf_add(out, seeds[index]);
    return index < LENGTH(seeds);
}
