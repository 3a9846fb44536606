#include "pool/queue.h"

struct waiter *queue_next(struct list *queue, struct slots *slots, struct portions *out)
{
    struct portions reserved = {0};
    struct waiter *next = NULL;
    const struct demand *too_large = NULL;
    size_t seen = 0;

    LIST_FOR_EACH (w, queue, struct waiter, link) {
        if (slots->free == 0 || seen++ == QUEUE_LOOKAHEAD)
            break;
        /* A sweep's tasks share their demand, so one search answers for all of them. */
        if (w->claim.demand != too_large && slots_take(slots, &w->claim, out)) {
            next = w;
            break;
        }
        if (!w->claim.shuns)
            too_large = w->claim.demand;
        if (w->passed_by >= slots->all)
            slots_reserve(slots, &w->claim, &reserved);
    }
    slots_give_back(slots, &reserved);
    if (!next)
        return NULL;
    for (struct list_link *ahead = next->link.prev; ahead; ahead = ahead->prev)
        LIST_ITEM(ahead, struct waiter, link)->passed_by += next->claim.ranks;
    list_remove(queue, &next->link);
    return next;
}
