#include "cli/failures.h"

#include <regex.h>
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

static bool check_regex(const char *pattern, struct error *err)
{
    enum { PATTERN_MAX = 1024 };
    char reason[80];
    regex_t compiled;

    if (strlen(pattern) > PATTERN_MAX)
        return fail(err, "the pattern is over the limit of %d bytes", PATTERN_MAX);

    int code = regcomp(&compiled, pattern, PROGRESS_REGEX_FLAGS);

    if (code == 0) {
        regfree(&compiled);
        return true;
    }
    regerror(code, &compiled, reason, sizeof reason);
    return fail(err, "'%s' is not an extended regular expression: %s", pattern, reason);
}

bool failures_set_progress(struct options *o, char *const *values, struct error *err)
{
    static const char *const names[] = {[PROGRESS_ANY] = "any",
                                        [PROGRESS_HEARTBEAT] = "heartbeat",
                                        [PROGRESS_LINE] = "line",
                                        [PROGRESS_FILE] = "file"};
    struct span text = span_of(values[0]), name = span_trim(span_cut(&text, ':'));

    for (enum progress_kind kind = 0; kind < LENGTH(names); kind++) {
        if (!span_is_nocase(name, names[kind]) || (kind >= PROGRESS_LINE) != (text.len > 0))
            continue;
        free(o->progress.text);
        o->progress = (struct progress_rule){kind, span_dup(text)};
        return kind != PROGRESS_LINE || check_regex(o->progress.text, err);
    }
    return fail(err, "'%s' is not any, heartbeat, line:REGEX or file:PATH", values[0]);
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
    if (o->pretend_hosts && (o->join || o->connect))
        return fail(
            err, "--pretend-hosts uses no other machine, so --join and --connect have no meaning");
    if (o->pretend_hosts && !o->net) /* a laptop may have no other network, or a firewall on it */
        xreplace(&o->net, "lo");
    if (o->join && !o->nodes)
        return fail(err, "--join and --nodes go together");
    return o->join || !o->nodes || o->elastic ||
           fail(err, "--join and --nodes go together; with a list of hosts, --nodes takes a range "
                     "such as 2:4");
}
