#include "placement/rank_list.h"

void rank_list_add(struct rank_list *list, uint32_t world, uint32_t rank)
{
    struct buf *text = &list->text;

    if (text->len && world == list->world && rank == list->last + 1) {
        text->len = list->run_end;
        buf_printf(text, "-%u", rank);
    } else {
        buf_puts(text, text->len ? "," : "");
        if (world)
            buf_printf(text, "%u.", world);
        buf_decimal(text, rank);
        list->run_end = text->len;
    }
    list->world = world;
    list->last = rank;
}
