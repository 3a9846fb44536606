#include "boot/agent/failure.h"

#include <string.h>

#include "base/file.h"
#include "base/version.h"
#include "link/key.h"

enum { FIRST_PAUSE_MS = 100, DOUBLINGS = 4 };

void failure_of_agent(const struct tree_config *config, const char *host, const char *what,
                      const char *words, const char *advice, struct error *why)
{
    const char *agent = file_base_name(config->agent.v[0]);

    fail(why, "%s %s%s%s", agent, what, *words ? ": " : "", words);
    if (failure_is_hang_up(words))
        hint(why,
             "%ssshd there hung up at once: it has too many logins under way (MaxStartups), "
             "or does not serve this host",
             advice);
    else if (config->agent_kind == AGENT_SLURM)
        hint(why, "%s`srun --overlap true` must work in this allocation", advice);
    else if (config->agent_kind == AGENT_PBS)
        hint(why, "%s`%s %s %s --version` must work in this job; the job's own output may say more",
             advice, agent, host, config->remote_path ? config->remote_path : config->own_path);
    else
        hint(why, "%s`%s %s true` must work without a password; --join needs no %s", advice,
             config->agent.v[0], host, agent);
}

void failure_without_key(const struct tree_config *config, struct error *why)
{
    fail(why, "the daemon called back, but %s did not pass its output on, which holds its key",
         file_base_name(config->agent.v[0]));
    hint(why, "make a key file that all hosts can read, with `muster --keygen FILE`, and pass "
              "--key FILE");
}

void failure_of_machine(struct span machine, struct error *why)
{
    fail(why, "it is %.*s, and this muster is built for %s", SPAN_ARG(machine), muster_machine);
    hint(why, "put the %.*s file of the same release there, and name it with --remote-path",
         SPAN_ARG(machine));
}

void failure_of_build(struct span build, struct error *why)
{
    fail(why, "the muster there is build %.*s, and this one is %s", SPAN_ARG(build), muster_build);
    hint(why, "use the same muster file on every host");
}

void failure_to_copy(struct error *why)
{
    fail(why, "none of $TMPDIR, /tmp, /var/tmp, /dev/shm and $HOME there can hold and run muster");
    hint(why, "install muster there, and name it with --remote-path");
}

void failure_of_refusal(const char *words, bool is_certain, struct error *why)
{
    fail(why, "sshd there %s: %s", is_certain ? "refused the login" : "hung up again and again",
         words);
    hint(why,
         "%sPAM may not admit this account: pam_slurm_adopt, for one, admits only users who "
         "have a job on the host",
         is_certain ? "" : "it may be busy (MaxStartups), or ");
}

/* OpenSSH names the function that failed, which was ssh_exchange_identification before 8.0. */
bool failure_is_before_greeting(const char *words)
{
    return strstr(words, "_exchange_identification: ");
}

/* Recent releases of OpenSSH print nothing but "Connection closed by ADDRESS port N". */
bool failure_is_hang_up(const char *words)
{
    struct span rest = span_of(words);

    return failure_is_before_greeting(words) || span_skip(&rest, "Connection closed by ") ||
           span_skip(&rest, "Connection reset by ");
}

uint32_t failure_pause_ms(unsigned retries)
{
    uint32_t most = (uint32_t)FIRST_PAUSE_MS << MIN(retries, DOUBLINGS), random;

    random_fill(&random, sizeof random);
    return most / 2 + random % (most / 2);
}
