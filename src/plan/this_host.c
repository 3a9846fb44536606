#include "plan/this_host.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "link/net.h"

/* Maps each name that has been resolved to the entry of ANSWERS that says whether the name is this
 * host's. */
static struct table resolved;
static bool answers[] = {false, true};

const char *plan_own_name(void)
{
    static char name[HOST_NAME_MAX + 1];

    if (!name[0] && (gethostname(name, sizeof name) < 0 || !text_is_plain(name) || name[0] == '-'))
        memcpy(name, "localhost", sizeof "localhost");
    return name;
}

/* Whether WHOLE is LABEL followed by a domain. */
static bool is_qualified(const char *whole, const char *label)
{
    struct span rest = span_of(whole);

    return span_has(rest, '.') && span_is_nocase(span_cut(&rest, '.'), label);
}

bool this_host_is(const char *name)
{
    const bool *answer = table_get(&resolved, span_of(name));
    struct address number;

    if (answer)
        return *answer;
    if (address_parse(span_of(name), &number))
        return net_is_own(&number);
    /* The name was not resolved, so it matches only if it is this host's name, whole or without the
     * domain. */
    return strcmp(name, "localhost") == 0 || span_is_nocase(span_of(name), plan_own_name()) ||
           is_qualified(plan_own_name(), name);
}

void this_host_look_up(const char *name)
{
    struct addresses found = {0};
    bool is_own = false;

    if ((!is_qualified(name, plan_own_name()) && !is_qualified(plan_own_name(), name)) ||
        strcmp(name, "localhost") == 0 || !net_resolve(name, &found, &(struct error){0}))
        return;
    for (size_t i = 0; i < found.count; i++)
        is_own |= net_is_own(&found.v[i]);
    table_put(&resolved, span_of(name), &answers[is_own]);
    addresses_fini(&found);
}
