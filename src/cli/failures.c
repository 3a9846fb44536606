#include "cli/failures.h"

#include <signal.h>
#include <string.h>

#include "placement/keywords.h"

static bool number_in(struct span text, uint32_t least, uint32_t most, uint32_t *value,
                      struct error *err)
{
    char *copy = span_dup(text);
    bool valid = option_number(copy, least, most, value, err);

    free(copy);
    return valid;
}

bool failures_set_nodes(struct options *o, char *const *values, struct error *err)
{
    struct span most = span_of(values[0]);

    o->elastic = span_has(most, ':');
    if (!number_in(o->elastic ? span_cut(&most, ':') : most, 1, MAX_HOSTS, &o->least_nodes, err))
        return false;
    return number_in(most, o->least_nodes, MAX_HOSTS, &o->nodes, err);
}

bool failures_set_warn_signal(struct options *o, char *const *values, struct error *err)
{
    static const int signals[] = {SIGUSR1, SIGUSR2, SIGTERM, SIGINT,
                                  SIGHUP,  SIGALRM, SIGURG,  SIGXCPU};
    const char *at = strchr(values[0], '@');
    struct span rest = span_of(values[0]), name = span_trim(span_cut(&rest, '@'));
    uint32_t number = 0;

    span_u32(name, UINT8_MAX, &number);
    o->warn_signal = 0;
    for (size_t i = 0; i < LENGTH(signals); i++) {
        const char *full = signal_name(signals[i]);

        if (span_is_nocase(name, full) || span_is_nocase(name, full + strlen("SIG")) ||
            number == (uint32_t)signals[i])
            o->warn_signal = signals[i];
    }
    if (!o->warn_signal || !at)
        return fail(err, "'%s' is not a signal and a time, such as USR1@120", values[0]);
    return option_duration(at + 1, &o->warn_ms, err);
}

bool failures_set_final_statuses(struct options *o, char *const *values, struct error *err)
{
    struct span rest = span_of(values[0]);
    struct number_range range;

    do {
        if (!number_range_parse(span_trim(span_cut(&rest, ',')), '-', UINT8_MAX, &range) ||
            range.first == 0)
            return fail(err, "'%s' is not a list of statuses from 1 to 255, such as 2,64-78",
                        values[0]);
        for (uint32_t status = range.first; status <= range.last; status++)
            o->is_final_status[status] = true;
    } while (rest.len);
    return true;
}

bool failures_settle(struct options *o, struct error *err)
{
    if (o->survive)
        strv_add(&o->env, "OMPI_MCA_mpi_ft_enable=1");
    if (o->join && !o->nodes)
        return fail(err, "--join and --nodes go together");
    return o->join || !o->nodes || o->elastic ||
           fail(err, "--join and --nodes go together; with a list of hosts, --nodes takes a range "
                     "such as 2:4");
}
