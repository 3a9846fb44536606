#include "status/visit.h"

#include <unistd.h>

#include "placement/keywords.h"

void visit_refuse_take(int fd, const struct error *why)
{
    struct buf body = {0}, frame = {0};

    error_encode(why, &body);
    buf_u8(&frame, FRAME_REFUSAL);
    buf_bytes(&frame, buf_span(&body));
    buf_write(&frame, fd);
    buf_fini(&body);
    buf_fini(&frame);
    close(fd);
}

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
