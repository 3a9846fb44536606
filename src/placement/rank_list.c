#include "placement/rank_list.h"

#include "placement/keywords.h"
#include "placement/world.h"

static bool next_range(struct span *list, struct number_range *range)
{
    return number_range_parse(span_trim(span_cut(list, ',')), '-', INT32_MAX, range);
}

bool rank_list_has(struct span list, uint32_t rank)
{
    for (struct number_range range; next_range(&list, &range);)
        if (range.first <= rank && rank <= range.last)
            return true;
    return false;
}

bool rank_list_is_valid(struct span list)
{
    for (struct number_range range; next_range(&list, &range);)
        if (!list.len)
            return true;
    return false;
}

void rank_list_add(struct rank_list *list, uint32_t world, uint32_t rank)
{
    struct buf *text = &list->text;

    if (text->len && world == list->world && rank == list->last + 1) {
        text->len = list->run_end;
        buf_printf(text, "-%u", rank);
    } else {
        buf_puts(text, text->len ? "," : "");
        if (world)
            buf_printf(text, "%s.", world_label(world));
        buf_decimal(text, rank);
        list->run_end = text->len;
    }
    list->world = world;
    list->last = rank;
}
