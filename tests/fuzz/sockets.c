/* The table of sockets in which --job looks, where any user can put a name; and lists of ranks. */
#include "status/sockets.h"

#include <string.h>
#include <unistd.h>

#include "fuzz/targets.h"
#include "placement/rank_list.h"
#include "status/visit.h"

void run_sockets(struct span input)
{
    struct found_job *all, *wanted;
    size_t count = status_parse_jobs(input, NULL, &all);

    if (status_parse_jobs(input, "4711", &wanted) > count)
        abort();
    for (size_t i = 0; i < count; i++)
        if (!memchr(all[i].socket, '\0', SOCKET_NAME_MAX) || (all[i].joined && !all[i].local_pid))
            abort();
    if (count == 1 && !found_jobs_are_one(all, count))
        abort();
    if (rank_list_is_valid(input) && rank_list_has(input, UINT32_MAX))
        abort();
    free(all);
    free(wanted);
}

bool seed_sockets(unsigned index, struct buf *out)
{
    static const char *const names[] = {"812", "812/4711/head/0", "90", "77//n1/90"};

    for (size_t i = 0; index == 0 && i < LENGTH(names); i++)
        buf_printf(out, "0000000000000000: 00000002 00000000 00010000 0001 01 4242 @muster/%u/%s\n",
                   geteuid(), names[i]);
    if (index == 1)
        buf_puts(out, "0, 4-7,12");
    return index < 2;
}
